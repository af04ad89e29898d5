import json
import re
import shutil
import subprocess
import sys

import pytest

import seqcritic
from common import TINY
from reading import load_dataset
from seqcritic.runs.folder import RunFolder


def test_demo_prints_scores_captions_and_the_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("seqcritic.api.demo.PICTURES", 40)
    code, out, _ = cli("demo", "--out", tmp_path, *(f"--set={key}" for key in TINY))
    assert code == 0
    for name, result in RunFolder(tmp_path).results().items():
        assert re.search(rf"{name} +{result['splits']['test']['scores']['cider-d']:.1f}", out)
    assert "a reference" in out
    assert "synthetic" in out
    assert str(tmp_path / "report.html") in out


def test_generate_then_score_equals_evaluate_and_the_runs_results(cli, run, shapes, tmp_path):
    photos = [example.source for example in load_dataset(shapes).splits["test"]]
    assert cli("generate", run, *photos[::-1], "--out", tmp_path / "x.json")[:2] == (0, "")
    code, out, err = cli("score", tmp_path / "x.json", "--refs", shapes, "--json")
    assert (code, "cover 12 of the 120 items" in err) == (0, True)
    stored = RunFolder(run).results()["self-critical"]["splits"]["test"]
    assert json.loads(cli("evaluate", run, "--json")[1]) == stored
    assert json.loads(out)["scores"] == pytest.approx(stored["scores"], abs=1e-9)


def test_generate_keeps_input_order_for_photos_folders_and_lists(cli, run, shapes, tmp_path):
    folder = shapes.parent / "images"
    model = seqcritic.load(run)
    sampled = {"sample": True, "seed": 1}
    every = model.generate(folder, **sampled)
    assert len(every) == 120 > len(set(model.generate(folder, beam=1))) > 0
    assert len(set(every)) > 100
    (tmp_path / "list.txt").write_text("0007.png\n0002.png\n")
    line = ["generate", run, tmp_path / "list.txt", folder / "0005.png", "--images", folder]
    assert cli(*line, "--sample", "--seed", 1, "--out", tmp_path / "out.txt")[0] == 0
    assert (tmp_path / "out.txt").read_text().splitlines() == [every[7], every[2], every[5]]
    assert cli(*line, "--out", tmp_path / "list.txt")[0] == 2
    assert cli(*line, "--out", run / "results.json")[0] == 2


def test_a_moved_run_generates_and_reports_without_its_data(run, shapes, tmp_path, monkeypatch):
    photo = shutil.copy(shapes.parent / "images" / "0003.png", tmp_path)
    expected = seqcritic.generate(run, photo)
    moved = RunFolder(shutil.copytree(run, tmp_path / "moved"))
    header = moved.manifest().as_json()
    header["data"]["path"] = str(tmp_path / "gone")
    moved.manifest_file.write_text(json.dumps(header))
    monkeypatch.setenv("SEQCRITIC_CACHE", str(tmp_path / "new cache"))
    assert seqcritic.generate(moved.path, photo) == expected
    moved.report_file.unlink()
    assert expected[0] and seqcritic.report(moved.path).stat().st_size > 50_000
    with pytest.raises(seqcritic.InputError, match="no longer at"):
        seqcritic.evaluate(moved.path)
    assert seqcritic.evaluate(moved.path, data=shapes).scores == seqcritic.evaluate(run).scores

    moved.manifest_file.write_text(json.dumps({**header, "format": 99}))
    with pytest.raises(seqcritic.InputError, match="format 99"):
        seqcritic.load(moved.path)


def test_the_report_is_self_contained_and_captions_stay_text(run, tmp_path):
    copy = RunFolder(shutil.copytree(run, tmp_path / "copy"))
    gallery = json.loads(copy.gallery_file.read_text())
    gallery[0]["references"][0] = "<script>alert(1)</script>"
    copy.gallery_file.write_text(json.dumps(gallery))
    page = seqcritic.report(copy.path).read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    sources = re.findall(r'(?:src|href)="(.{10})', page)
    assert set(sources) == {"data:image"} and len(sources) >= len(gallery)
    for stage, result in copy.results().items():
        assert f">{result['splits']['test']['scores']['cider-d']:.1f}</td>" in page
        assert json.loads(copy.outputs_file(stage, "validation").read_text())[0]["caption"] in page


def test_help_and_score_never_import_torch(tmp_path):
    (tmp_path / "a.txt").write_text("a dog\na cat\n")
    for line in (["--help"], ["score", tmp_path / "a.txt", "--refs", tmp_path / "a.txt"]):
        command = [sys.executable, "-X", "importtime", "-m", "seqcritic", *line]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "typer" in done.stderr
        assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


def test_training_ends_with_its_report_and_no_noise_from_libraries(shapes, tmp_path):
    sets = ["--set=cross-entropy.max_steps=1", "--set=self-critical.max_steps=1"]
    line = [sys.executable, "-m", "seqcritic", "train", shapes, "--recipe=demo", *sets]
    done = subprocess.run(
        [*line, "--out", tmp_path], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True
    )
    assert done.stdout.splitlines()[-1].startswith(b"Report: ")
