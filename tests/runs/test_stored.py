"""Runs, sweeps and studies of each released format must open in every later release.

Never make these fixtures again. For a new format, add a folder beside them.
"""

import csv
import json
import shutil
import zipfile
from pathlib import Path

import pytest

import seqcritic
from common import TESTS
from seqcritic.errors import InputError
from seqcritic.formats.study import SCHEMA_VERSION
from seqcritic.runs import sweep
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.migrations import FORMAT

STORED = TESTS / "fixtures/stored"


@pytest.fixture(params=sorted(STORED.glob("run-*")), ids=lambda path: path.name)
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return json.loads(Path("expected.json").read_text())


def test_todays_formats_have_a_fixture():
    assert (STORED / f"run-{FORMAT}-study-{SCHEMA_VERSION}").is_dir()
    assert (STORED / f"sweep-{sweep.FORMAT}").is_dir()


@pytest.mark.parametrize("stored", sorted(STORED.glob("sweep-*")), ids=lambda path: path.name)
def test_a_sweep_keeps_its_table_and_takes_another_seed(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    (row,) = seqcritic.table("sweep").rows
    known = {
        r["metric"]: r
        for r in csv.DictReader(Path("table.csv").read_text("utf-8-sig").splitlines())
    }
    for name, spread in row.scores.items():
        assert [spread.mean, spread.deviation] == pytest.approx(
            [float(known[name][key]) for key in ("mean", "deviation")]
        )
    data = {"source": "de", "target": "en", "recipe": "text.toml"}
    seqcritic.train("pairs", "sweep", overrides=["seed=0,1,2"], **data)
    assert seqcritic.table("sweep").rows[0].scores["chrf"].values[:2] == row.scores["chrf"].values
    assert seqcritic.table("sweep").rows[0].seeds == [0, 1, 2]


def test_a_finished_run_generates_and_reports(expected):
    rows = seqcritic.load("captions").outputs(sorted(Path().glob("*.png")), n_best=2).rows
    for row, known in zip(rows, expected["captions"], strict=True):
        assert row == pytest.approx(known, abs=0.01)
    assert seqcritic.generate("captions", "0000.png", mbr="cider-d", beam=2)
    assert "self-critical" in seqcritic.report("captions").read_text("utf-8")


def test_an_unfinished_run_resumes(expected):
    seqcritic.train("pairs", "unfinished", source="de", target="en", recipe="text.toml")
    log = RunFolder("unfinished").log()
    assert log[20]["resumed_at_step"] == 20
    losses = [record["loss"] for record in log if "loss" in record]
    assert losses == pytest.approx(expected["losses"], rel=1e-3)


def test_a_stored_run_is_scored_on_its_own_items_and_goes_on(expected):
    """Rows with one source were separate items in format 3, and are one since."""
    seqcritic.train("pairs", "unfinished", source="de", target="en", recipe="text.toml")
    (result,) = RunFolder("unfinished").results().values()
    assert result["splits"]["test"]["items"] == expected.get("items", 12)
    assert seqcritic.evaluate("unfinished").scores == result["splits"]["test"]["scores"]
    sets = ["self-critical.max_steps=1"]
    seqcritic.train(None, "next", start_from="unfinished", recipe="self-critical", overrides=sets)
    assert RunFolder("next").manifest().splits == RunFolder("unfinished").manifest().splits


def test_a_study_keeps_its_answers(expected):
    found = json.loads(json.dumps(seqcritic.summarize_study("study.db")))
    assert found == expected["summary"]
    assert seqcritic.export_study("study.db", "ratings.csv") == 3


def test_a_newer_run_is_refused_by_its_format(expected):
    header = json.loads(Path("captions/run.json").read_text())
    Path("captions/run.json").write_text(json.dumps(header | {"format": FORMAT + 1}))
    for verb in (seqcritic.load, seqcritic.report, lambda run: seqcritic.train(None, run)):
        with pytest.raises(InputError, match=f"has run format {FORMAT + 1}.* Upgrade seqcritic"):
            verb("captions")


def test_nothing_in_a_run_is_a_pickle(run):
    for path in filter(Path.is_file, run.rglob("*.*")):
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                assert not any(b"'|O'" in archive.read(name)[:64] for name in archive.namelist())
        elif path.suffix != ".safetensors":
            path.read_text("utf-8")
