"""Kills, full disks, damaged files and commands that collide."""

import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import seqcritic
from common import TESTS, TINY
from seqcritic.data import digests
from seqcritic.data.shapes import write_shapes
from seqcritic.errors import InputError
from seqcritic.io.writing import write_text
from seqcritic.objectives.cross_entropy import CrossEntropy
from seqcritic.runs.folder import RunFolder
from seqcritic.training.updater import Updater

SHORT = [*TINY, "cross-entropy.max_steps=4", "self-critical.max_steps=2"]
SHORT += ["cross-entropy.checkpoint_every=2"]


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("few"), 20)


@pytest.fixture
def train(few, monkeypatch):
    """Gives the last stage's weights and log."""
    monkeypatch.setattr("seqcritic.api.training.report", lambda path: None)

    def call(out, *sets, data=few):
        seqcritic.train(data, out, recipe="demo", overrides=[*SHORT, *sets])
        steps = [record for record in RunFolder(out).log() if "loss" in record]
        return RunFolder(out).weights_file("self-critical").read_bytes(), steps

    return call


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_kills_at_random_moments_change_no_bit(tmp_path):
    command = [sys.executable, TESTS / "helpers" / "kills.py", tmp_path, "15"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "resuming at step" in (tmp_path / "killed-0.log").read_text()


def test_a_disk_that_fills_at_any_write_loses_nothing(train, tmp_path, monkeypatch):
    real, left = os.fsync, [10**6]

    def fsync(descriptor):
        left[0] -= 1
        if left[0] == -1:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setenv("SEQCRITIC_CACHE", str(tmp_path / "cache"))
    expected = train(tmp_path / "calm")
    for number in range(writes := 10**6 - left[0]):
        monkeypatch.setenv("SEQCRITIC_CACHE", str(tmp_path / f"cache-{number}"))
        left[0] = number
        with pytest.raises(InputError, match=r"No space left.* Free some space"):
            train(tmp_path / str(number))
        assert train(tmp_path / str(number)) == expected
    assert writes > 20


@pytest.mark.skipif(sys.platform != "linux", reason="it limits files' size as Linux does")
def test_a_write_that_the_system_cuts_short_keeps_the_last_checkpoint(train, tmp_path):
    import resource

    expected, usual = train(tmp_path / "calm"), resource.getrlimit(resource.RLIMIT_FSIZE)
    size = RunFolder(tmp_path / "calm").weights_file("cross-entropy").stat().st_size
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 * size, usual[1]))  # No room for Adam's moments.
    try:
        with pytest.raises(InputError, match=r"Cannot write .*checkpoint.* Free some space"):
            train(tmp_path / "run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert train(tmp_path / "run") == expected
    assert RunFolder(tmp_path / "run").log()[0]["resumed_at_step"] == 0


def test_the_disk_is_checked_before_the_cache_is_filled(train, tmp_path, monkeypatch):
    monkeypatch.setenv("SEQCRITIC_CACHE", str(tmp_path / "cache"))
    usage = shutil.disk_usage(tmp_path)._replace(free=30_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match="the features need"):
        train(tmp_path / "run")
    assert not list(tmp_path.rglob("rows.bin"))


@pytest.mark.parametrize("damage", ["cut", "emptied", "deleted"])
def test_a_damaged_file_gives_the_right_answer_or_names_itself(damage, run, shapes, cli, tmp_path):
    photo, copy = next(shapes.parent.glob("images/*")), tmp_path / "run"
    commands = [
        ["generate", copy, photo, "--mbr", "cider-d", "--beam", "3"],
        ["evaluate", copy, "--data", shapes, "--split", "train", "--beam", "1"],
        ["rate", "create", tmp_path / "s.db", copy, "--inputs", "1"],
    ]
    shutil.copytree(run, copy)
    expected = [cli(*command)[:2] for command in commands]
    for file in filter(Path.is_file, RunFolder(copy).files()):
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2 * (damage == "cut")])
        if damage == "deleted":
            file.unlink()
        for command, right in zip(commands, expected, strict=True):
            (tmp_path / "s.db").unlink(missing_ok=True)
            code, shown, message = cli(*command)
            assert (code, shown) == right or (code == 2 and str(copy) in message), (file, message)
        file.write_bytes(whole)


def test_a_cut_off_checkpoint_keeps_the_finished_stage(train, tmp_path, monkeypatch):
    expected, real = train(tmp_path / "calm"), Updater.__call__

    def crashing(self, *arguments):
        if self.stage.name == "self-critical":
            raise KeyboardInterrupt
        return real(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Updater, "__call__", crashing)
        train(tmp_path / "run")
    checkpoint = RunFolder(tmp_path / "run").checkpoint_file("self-critical")
    os.truncate(checkpoint, checkpoint.stat().st_size - 9)
    with pytest.raises(InputError, match=r"damaged.* Delete it to start this stage again"):
        train(tmp_path / "run")
    checkpoint.unlink()
    assert train(tmp_path / "run") == expected

    (tmp_path / "run/results.json").unlink()
    with pytest.raises(InputError, match="does not list its stage"):
        train(tmp_path / "run")


@pytest.mark.parametrize(
    "objective",
    ["cross-entropy", "scheduled-sampling", "self-critical", "mixer", "beam-optimization"],
)
@pytest.mark.parametrize("validate_every", [1, 9])
def test_weights_that_blow_up_stop_the_run(objective, validate_every, run, tmp_path):
    sets = {"learning_rate": 1e30, "max_steps": 4, "validate_every": validate_every}
    sets = {f"{objective}.{key}": value for key, value in sets.items()}
    with pytest.raises(InputError, match="no longer finite"):
        seqcritic.train(None, tmp_path, start_from=run, recipe=objective, overrides=sets)

    kept = load_file(RunFolder(tmp_path).checkpoint_file(objective))
    assert all(tensor.isfinite().all() for tensor in kept.values())


def test_out_of_memory_names_a_remedy_that_resumes(train, tmp_path, monkeypatch):
    real = CrossEntropy.chunk

    def hungry(self, policy, batch, progress):
        if len(batch) > 4 and progress.fraction > 0.5:
            torch.empty(2**60, dtype=torch.uint8)
        return real(self, policy, batch, progress)

    monkeypatch.setattr(CrossEntropy, "chunk", hungry)
    with pytest.raises(InputError, match=r"Out of memory.*cross-entropy\.micro_batch=N"):
        train(tmp_path)
    assert len(train(tmp_path, "cross-entropy.micro_batch=4")[1]) == 6
    assert RunFolder(tmp_path).log()[2]["resumed_at_step"] == 2


def test_commands_that_collide_corrupt_nothing(few, train, tmp_path):
    sets = [part for text in SHORT for part in ("--set", text)]
    line = [sys.executable, "-m", "seqcritic", "train", few, "--recipe", "demo", *sets, "--out"]
    options = {"env": os.environ | {"SEQCRITIC_CACHE": str(tmp_path / "cache")}, "text": True}
    with ThreadPoolExecutor(3) as pool:
        outs = [tmp_path / name for name in "aab"]
        done = list(
            pool.map(lambda o: subprocess.run([*line, o], capture_output=True, **options), outs)
        )
    assert all(each.returncode == 0 or "Another command" in each.stderr for each in done)
    assert train(tmp_path / "a") == train(tmp_path / "b") == train(tmp_path / "calm")

    texts = [letter * 200_000 for letter in "abcd"] * 5
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: write_text(tmp_path / "one.txt", text), texts))
    assert (tmp_path / "one.txt").read_text() in texts


def test_no_command_writes_over_a_run_a_study_or_an_input(run, shapes, cli, tmp_path):
    other, study = Path(shutil.copytree(run, tmp_path / "other")), tmp_path / "study.csv"
    seqcritic.create_study(study, [run], inputs=2)
    outputs, photo = run / "stages/self-critical/test.json", next(shapes.parent.glob("images/*"))
    before = {path: path.read_bytes() for path in [*other.rglob("*.*"), study, shapes]}
    for command in [
        ["generate", run, photo, "--out", other / "results.json"],
        ["generate", run, photo, "--out", other / "stages/self-critical/test.json"],
        ["generate", run, photo, "--out", shapes],
        ["generate", run, photo, "--out", study],
        ["generate", run, photo, "--out", shapes / "below-a-file.json"],
        ["evaluate", run, "--per-item", other / "log.jsonl"],
        ["score", outputs, "--refs", shapes, "--per-item", other / "log.jsonl"],
        ["score", outputs, "--refs", shapes, "--per-item", shapes],
        ["rate", "create", study, run],
        ["rate", "export", study, "--out", study],
        ["train", shapes, "--out", other],
        ["train", shapes, "--out", shapes.parent],
        ["train", shapes, "--out", study],
    ]:
        assert cli(*command)[0] == 2, command
    assert before == {path: path.read_bytes() for path in before}


def test_data_that_changes_is_noticed(few, train, pretrained, tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_SECONDS", -9)
    monkeypatch.setattr("seqcritic.data.photos.CHUNK", 4)
    data = Path(shutil.copytree(few.parent, tmp_path / "data")) / few.name
    train(tmp_path / "run", data=data)
    rows = [json.loads(line) for line in data.read_text().splitlines()]
    data.write_text("\n".join(json.dumps(row | {"note": 1}) for row in rows))
    with pytest.raises(InputError, match="other inputs or references"):
        train(tmp_path / "run", data=data)
    shutil.copy(few, data)

    # As a copy that keeps the old file's time does it.
    photo, other = sorted(data.parent.glob("images/*"))[:2]
    times = photo.stat().st_atime_ns, photo.stat().st_mtime_ns
    photo.write_bytes(other.read_bytes())
    os.utime(photo, ns=times)
    with pytest.raises(InputError, match="other inputs or references"):
        train(tmp_path / "run", data=data)

    def meddling(outputs, examples):  # This model reads its photos at every step.
        for path in data.parent.glob("images/*"):
            path.write_bytes(other.read_bytes() + b" ")
        return [0] * len(outputs)

    options = {"start_from": pretrained("blip"), "recipe": "self-critical", "reward": meddling}
    with pytest.raises(InputError, match="has changed since this command began"):
        seqcritic.train(data, tmp_path / "live", **options)
