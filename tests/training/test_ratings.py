"""Files of ratings, and whole runs on them."""

import json
import shutil

import pytest

import seqcritic
from seqcritic.errors import InputError
from seqcritic.formats.ratings import read_ratings
from seqcritic.io.images import photos_under
from seqcritic.runs.folder import RunFolder
from task_data import recipe, write_task

EXPECTED = {"a.jpg": {"a dog": 0.75, "NA": 0.0}, "b.jpg": {"a cat, wet": 1.0}}
ROWS = 'a.jpg,a dog,{2},x\na.jpg,a dog,{1},y\na.jpg,NA,{0},x\nb.jpg,"a cat, wet",{2},x\n'


def read(tmp_path, text, name="r.csv", scale=None):
    (tmp_path / name).write_text(text, "utf-8")
    rated, note = read_ratings(tmp_path / name, True, scale)
    return {one.name: one.ratings for one in rated}, " ".join(note)


@pytest.mark.parametrize(
    ("values", "scale", "said"),
    [
        ((1, 3, 5), None, "as 1 (worst) to 5 (best)"),
        ((0, 50, 100), None, "as 0 (worst) to 100"),
        ((0, '"0,5"', 1), None, "as 0 (worst) to 1 "),
        ((1, 2, 3), "1-3", "as 1 (worst) to 3"),
        ((6, 3.5, 1), "6..1", "as 6 (worst) to 1 (best)"),
        ((-2, 0, 2), "-2..2", "as -2 (worst) to 2"),
    ],
)
def test_scales_are_named_and_a_pairs_ratings_are_averaged(tmp_path, values, scale, said):
    found, note = read(tmp_path, "Image,Caption,Rating,rater\n" + ROWS.format(*values), scale=scale)
    assert found == EXPECTED
    assert said in note
    assert "4 rating(s) of 3 output(s) for 2 input(s)" in note


def test_yes_and_no_lists_and_a_column_for_each_rater(tmp_path):
    rows = [("a.jpg", "a dog", [True, "Yes", "y", "no"]), ("a.jpg", "NA", False)]
    rows += [("b.jpg", "a cat, wet", "good")]
    lines = [json.dumps({"image": i, "caption": c, "rating": r}) for i, c, r in rows]
    found, note = read(tmp_path, "\n".join(lines), "r.jsonl")
    assert (found, "as yes or no" in note) == (EXPECTED, True)
    table = "image;caption;rating 1;rating 2\na.jpg;a dog;3;5\na.jpg;NA;1;\nb.jpg;a cat, wet;5;5"
    assert read(tmp_path, table)[0] == EXPECTED


@pytest.mark.parametrize(
    ("values", "scale", "message"),
    [
        ((1, 2, 4), None, "from 1 to 4, which fits several scales"),
        ((2, 3, 5), None, "from 2 to 5"),
        ((1, 1, 1), None, "from 1 to 1"),
        ((1, 3, 7), "1..5", r"r\.csv:2: rating 7 is outside"),
        ((1, "nan", 5), None, r"r\.csv:3: 'nan' is not a rating"),
        ((1, "yes", 5), None, r"r\.csv:3: this rating is on another scale"),
        (("", 3, 5), None, r"r\.csv:4: the input or the rating is empty"),
        (("no", "no", "yes"), "1..5", "has its own scale"),
        ((1, 3, 5), "five", "is not a scale"),
    ],
)
def test_doubtful_ratings_are_refused(tmp_path, values, scale, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "image,caption,rating,rater\n" + ROWS.format(*values), scale=scale)


def test_flickr8ks_own_files(tmp_path):
    (tmp_path / "Flickr8k.token.txt").write_text("c.jpg#0\tA dog .\nd.jpg#2\tA cat .\n")
    found, note = read(tmp_path, "a.jpg\tc.jpg#0\t1\t1\t4\na.jpg\td.jpg#2\t4\t4\t4\n", "e.txt")
    assert (found, "expert" in note) == ({"a.jpg": {"A dog .": 1 / 3, "A cat .": 1}}, True)
    found, note = read(tmp_path, "a.jpg\tc.jpg#0\t1\t3\t0\nb.jpg\td.jpg#2\t0.25\t1\t3\n", "c.txt")
    assert (found, "crowd" in note) == ({"a.jpg": {"A dog .": 1}, "b.jpg": {"A cat .": 0.25}}, True)
    assert read_ratings(tmp_path / "c.txt", True)[0][1].owners == {"d.jpg"}


def dislikes(text):
    return "red" in text.split()


@pytest.fixture(scope="module")
def rated(run, tmp_path_factory):
    """Simulated ratings of samples for the training photos and for some held-out ones."""
    model, file = seqcritic.load(run, "cross-entropy"), tmp_path_factory.mktemp("r") / "r.jsonl"
    splits = model.dataset().splits
    photos = [e.source for e in splits["train"] + splits["validation"][:9] + splits["test"][:4]]
    rows = model.outputs(photos, sample=True, n_best=6, seed=0).rows
    file.write_text(
        "".join(json.dumps({**r, "rating": not dislikes(r["caption"])}) + "\n" for r in rows)
    )
    return file


def photos_of(shapes):
    return list(photos_under(shapes if shapes.is_dir() else shapes.parent))


def disliked_share(run, shapes, stage=None):
    texts = seqcritic.generate(run, photos_of(shapes), stage, sample=True, n_best=8, seed=1)
    return sum(map(dislikes, texts)) / len(texts)


def train(cli, out, run, rated, *more, objective="ratings-off-policy"):
    keys = "--set", f"{objective}.learning_rate=0.003", "--set", f"{objective}.epochs=12"
    start = "--from", f"{run}:cross-entropy", "--ratings", rated
    code, printed, said = cli("train", "--out", out, *start, *keys, *more)
    assert code == 0, said
    return printed, said


@pytest.mark.parametrize("captions", [True, False])
def test_off_policy_learns_the_taste(cli, run, rated, shapes, tmp_path, captions):
    data = [shapes] if captions else []
    printed, said = train(cli, tmp_path, run, rated, *data, "--recipe", "ratings")
    assert disliked_share(tmp_path, shapes) < 0.5 * disliked_share(run, shapes, "cross-entropy")
    assert "as yes or no" in said
    assert "the weighted held-out rating went from" in printed
    record = RunFolder(tmp_path).log()[0]
    assert 1 <= record["effective_samples"] <= record["samples"]
    assert ("cross_entropy" in record, "kl" in record) == (captions, not captions)
    assert RunFolder(tmp_path).results()["ratings-off-policy"]["chosen_by"] == {"rating": 1}
    assert "finished already" in train(cli, tmp_path, run, rated, *data, "--recipe", "ratings")[1]
    if not captions:
        assert "ratings alone" in cli("evaluate", tmp_path)[2]
        assert cli("evaluate", tmp_path, "--data", shapes)[0] == 0


def test_rated_photos_that_train_leave_the_held_out_splits(cli, run, rated, shapes, tmp_path):
    stop = "--set", "ratings-off-policy.max_steps=1"
    train(cli, tmp_path / "a", run, rated, shapes, *stop)
    before, after = (seqcritic.load(r).dataset().splits for r in (run, tmp_path / "a"))
    gone = {n: {e.id for e in before[n]} - {e.id for e in after[n]} for n in before}
    assert not gone["train"]
    assert gone["test"] and gone["test"] <= {example.id for example in before["test"][:4]}
    note = f"{len(gone['validation'])} validation and {len(gone['test'])} test image(s) left"
    assert note in RunFolder(tmp_path / "a").report_file.read_text("utf-8")
    assert seqcritic.evaluate(tmp_path / "a").items == len(after["test"])

    # Nor may a later run be scored on them.
    keys = ["cross-entropy.max_steps=1"]
    seqcritic.train(
        shapes, tmp_path / "b", recipe="cross-entropy", start_from=tmp_path / "a", overrides=keys
    )
    assert seqcritic.evaluate(tmp_path / "b").items == len(after["test"])

    changed = tmp_path / "r.jsonl"
    changed.write_text(rated.read_text().replace("true", "false", 1))
    with pytest.raises(AssertionError, match="the ratings are not the same"):
        train(cli, tmp_path / "a", run, changed, shapes, *stop)


def test_rated_photos_may_be_in_a_folder_of_their_own(cli, run, shapes, tmp_path):
    (tmp_path / "new").mkdir()
    for number, photo in enumerate(photos_of(shapes)[:12]):
        (tmp_path / "new" / f"new{number}.png").write_bytes(photo.read_bytes() + b"\0")
    rows = [f"new{n}.png,a {c} circle,{v}" for n in range(12) for c, v in [("red", 1), ("blue", 5)]]
    (tmp_path / "sub").mkdir()
    (file := tmp_path / "sub" / "r.csv").write_text("\n".join(["image,caption,rating", *rows]))
    stop = "--set", "ratings-off-policy.max_steps=1"
    with pytest.raises(AssertionError, match=r"12 rated photo\(s\) are neither"):
        train(cli, tmp_path / "run", run, file, shapes, *stop)
    train(cli, tmp_path / "run", run, file, shapes, *stop, "--images", tmp_path / "new")
    assert seqcritic.evaluate(tmp_path / "run").items == seqcritic.evaluate(run).items


def test_the_estimator_is_a_reward_a_metric_and_a_reranker(cli, run, rated, shapes, tmp_path):
    name = "ratings-on-policy"
    more = shapes, "--recipe", name, "--set", f"{name}.image_text=false"
    printed, _ = train(cli, tmp_path / "a", run, rated, *more, objective=name)
    moved = shutil.move(tmp_path / "a", tmp_path / "moved")
    assert "Kendall's tau-c" in printed
    assert RunFolder(moved).results()[name]["estimator"]["pearson"] > 0.9
    assert disliked_share(moved, shapes) < 0.6 * disliked_share(run, shapes, "cross-entropy")

    model, example = seqcritic.load(moved), seqcritic.load(run).dataset().splits["test"][0]
    model.prepare([example])
    good, bad = model.estimator().predict([example] * 2, ["a blue circle", "a red circle"])
    assert bad < 0.3 < 0.7 < good
    options = {"sample": True, "temperature": 2.0, "metrics": "quality"}
    plain, reranked = model.evaluate(**options), model.evaluate(mbr="quality", **options)
    assert plain.scores["quality"] < reranked.scores["quality"]
    assert "has none" in cli("evaluate", run, "--metrics", "quality")[2]


@pytest.mark.parametrize("references", [True, False])
def test_the_control_adds_well_rated_outputs(cli, run, rated, shapes, tmp_path, references):
    more = (
        *[shapes] * references,
        "--recipe",
        "ratings-control",
        "--set",
        "ratings-control.batch_size=999",
    )
    train(cli, tmp_path, run, rated, *more, objective="ratings-control")
    assert disliked_share(tmp_path, shapes) < disliked_share(run, shapes, "cross-entropy")


@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_every_ratings_objective_runs_on_text_after_cross_entropy(tmp_path, kind):
    options, names = write_task("text", tmp_path), ["off-policy", "on-policy", "control"]
    sources = set((tmp_path / "train.de").read_text("utf-8").splitlines())
    sources -= {
        line
        for n in ("dev", "test")
        for line in (tmp_path / f"{n}.de").read_text("utf-8").splitlines()[:3]
    }
    rows = [
        f"{s}\tThe {word}.\t{v}" for s in sources for word, v in [("dog", "no"), ("cat", "yes")]
    ]
    (tmp_path / "r.tsv").write_text("\n".join(["source\toutput\trating", *rows]), "utf-8")
    file = recipe(tmp_path, kind, ["cross-entropy", *(f"ratings-{name}" for name in names)])
    results = seqcritic.train(
        tmp_path, tmp_path / "run", recipe=file, ratings=tmp_path / "r.tsv", **options
    )
    assert results["ratings-off-policy"]["splits"]["validation"]["scores"]["rating"] > 50
    assert results["ratings-on-policy"]["estimator"]["pearson"] > 0.9
    assert results["ratings-control"]["steps"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "ratings", "ratings": None}, "needs ratings"),
        ({"recipe": "self-critical"}, "No stage of this recipe reads --ratings"),
        ({"ratings": None, "rating_scale": "1..5"}, "no effect without --ratings"),
        ({"overrides": ["ratings-off-policy.cross_entropy=1"]}, "needs references"),
        (
            {"overrides": ["ratings-off-policy.weights=exact", "ratings-off-policy.beta=1"]},
            "beta has no",
        ),
    ],
)
def test_what_cannot_work_is_refused(run, rated, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        seqcritic.train(None, tmp_path, start_from=run, **{"ratings": rated, **options})
