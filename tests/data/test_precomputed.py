"""Features that users bring, in each layout that they come in."""

import json
import pickle

import h5py
import numpy as np
import pytest
from safetensors.torch import load_file

import seqcritic
from seqcritic.errors import InputError
from seqcritic.io.arrays import ArrayFinder, ArrayReader
from toy import VOCABULARY

THINGS = VOCABULARY.words
SETS = ["model.layers=1", "model.width=32", "cross-entropy.learning_rate=0.01"]


def regions(number):
    """One of one to six regions shows the thing."""
    array = np.random.default_rng(number).random((1 + number % 6, 12), np.float32) / 4
    array[number % len(array), number // 7 % 3] += 3
    return array


def write(layout, folder, numbers=range(1, 121)):
    arrays = {str(number): regions(number) for number in numbers}
    stack = np.stack([np.pad(a, ((0, 6 - len(a)), (0, 0))) for a in arrays.values()])
    path = folder / {"npz": "all.npz", "stack": "ALL.NPZ", "h5": "all.h5"}.get(
        layout.split()[0], "f"
    )
    if "folder" in layout:
        path.mkdir()
        (path / "._1.npy").write_bytes(b"junk")
        for key, array in arrays.items():
            if "npy" in layout:
                np.save(path / f"COCO_{key:0>6}.npy", array)
            else:
                np.savez_compressed(path / f"{key}.npz", feat=array, bbox=np.ones((len(array), 4)))
    elif "h5" not in layout:
        with path.open("wb") as file:
            np.savez(file, **(arrays if layout == "npz" else {"features": stack, "ids": numbers}))
    else:
        with h5py.File(path, "w") as file:
            if layout == "h5 stack":
                file["image_features"], file["image_ids"] = stack + (stack == 0), list(arrays)
                file["num_boxes"] = list(map(len, arrays.values()))
            for key, array in arrays.items() if layout != "h5 stack" else ():
                file[layout.split()[1].format(key)] = array
                if layout != "h5 {}":
                    file[layout.split()[1].format(key).replace("features", "boxes")] = array[:, :4]
    return path


@pytest.fixture(scope="module")
def captions(tmp_path_factory):
    numbers, path = range(1, 121), tmp_path_factory.mktemp("coco") / "captions.json"
    images = [{"id": n, "file_name": f"COCO_{n:06}.jpg"} for n in numbers]
    rows = [{"image_id": n, "caption": f"a {THINGS[n // 7 % 3]}"} for n in numbers]
    path.write_text(json.dumps({"images": images, "annotations": rows}))
    return path


def train(captions, out, features, sets=()):
    options = {"features": features, "recipe": "cross-entropy", "overrides": [*SETS, *sets]}
    seqcritic.train(captions, out, **options)
    return load_file(out / "stages/cross-entropy/weights.safetensors")


def test_every_layout_trains_the_same_weights(captions, tmp_path):
    layouts = ["folder of npy", "folder of npz", "npz", "stack", "h5 {}", "h5 {}_features"]
    found = []
    for number, layout in enumerate([*layouts, "h5 {}/features", "h5 stack"]):
        (folder := tmp_path / str(number)).mkdir()
        path = write(layout, folder)
        weights = train(
            captions, folder / "run", path, ["cross-entropy.max_steps=2", "model.dropout=0.0"]
        )
        found.append(weights["output.weight"])
        np.testing.assert_allclose(found[-1], found[0], atol=2e-2 * (layout == "stack"))
        rows = seqcritic.load(folder / "run").outputs(path).rows
        assert sorted(row["image_id"] for row in rows) == list(range(1, 121))


@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_it_learns_from_sets_of_regions_and_ignores_padding(kind, captions, tmp_path, cli):
    path, run = write("folder of npz", tmp_path), tmp_path / "run"
    train(captions, run, path, [f"model.kind={kind}", "cross-entropy.epochs=20"])
    model = seqcritic.load(run)
    assert model.evaluate().scores["bleu-1"] > 90  # Chance is 67.
    examples = model.dataset().splits["train"][:6]
    model.prepare(examples)
    seqcritic.check_policy(model.policy, examples)

    moved = path.rename(tmp_path / "moved")
    (tmp_path / "list.txt").write_text("7\n14.jpg\n")
    shown = cli("generate", run, tmp_path / "list.txt", "--features", moved)[1]
    assert shown == "7\ta dog\n14\ta owl\n"
    assert seqcritic.generate(run, moved / "7.npz") == ["a dog"]
    assert cli("evaluate", run, "--features", moved)[0] == 0
    assert "reads features" in cli("evaluate", run, "--images", moved)[2]


def test_bad_features_are_listed_at_once_and_no_pickle_runs(captions, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    path = write("folder of npy", tmp_path)
    np.save(path / "COCO_000011.npy", np.ones((3, 5)))
    np.save(path / "COCO_000012.npy", np.full((3, 12), np.nan))
    np.save(path / "COCO_000013.npy", np.array([Trap()]))
    (path / "COCO_000014.npy").write_bytes(pickle.dumps(Trap()))
    (path / "COCO_000015.npy").write_bytes((path / "COCO_000015.npy").read_bytes()[:-9])
    (path / "COCO_000016.npy").write_bytes(b"")
    np.save(path / "COCO_000017.npy", np.ones((0, 12)))
    with pytest.raises(InputError, match=r"Unreadable features \(7\)") as raised:
        train(captions, tmp_path / "run", path)
    assert "has 5 numbers a region, not 12" in str(raised.value)
    assert not (tmp_path / "ran").exists()

    np.save(tmp_path / "stack.npy", np.ones((120, 6, 12)))
    with pytest.raises(InputError, match="which image each row is"):
        ArrayFinder(tmp_path / "stack.npy")


def test_a_convolutional_map_is_read_either_way_round(tmp_path):
    grid = np.random.default_rng(0).random((3, 3, 8), np.float32)
    for array in (grid, grid.transpose(2, 0, 1)):
        np.save(tmp_path / "1.npy", array)
        np.testing.assert_array_equal(ArrayReader().read(tmp_path / "1.npy"), grid.reshape(9, 8))
