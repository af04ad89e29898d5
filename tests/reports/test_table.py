"""The table of several runs, and `compare` on runs."""

import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

import seqcritic
from common import TESTS, TINY
from seqcritic.errors import InputError
from seqcritic.metrics.registry import METRICS
from seqcritic.reports.table_formats import blocks, write_table
from seqcritic.runs.folder import RunFolder

RATES = {"good": 0.003, "ruinous": 0.5}
STAGES = {name: f"self-critical (learning_rate={rate})" for name, rate in RATES.items()}
LABELS = ["=SUM(A1)", "[a]_b_ 5% | *c* $d$ #e &amp; {f} \\g ^~ <b>h</b> [i](j) --k `l`", "m\nn"]


@pytest.fixture(scope="module")
def sweep(shapes, tmp_path_factory):
    out = tmp_path_factory.mktemp("table") / "sweep"
    sets = [*TINY, "seed=0,1,2", "decoding.beam_size=1", "self-critical.epochs=1"]
    sets += [f"self-critical.learning_rate={','.join(map(str, RATES.values()))}"]
    seqcritic.train(shapes, out, recipe="demo", overrides=sets)
    return out


def variant(sweep, kind, seed):
    return sweep / f"learning_rate={RATES[kind]},seed={seed}"


def by_label(table):
    rows = {row.label: row for row in table.rows}
    return rows, {(each.label, each.against): each for each in table.differences}


def test_rows_hold_the_mean_and_spread_of_what_each_seed_really_scored(sweep):
    rows, differences = by_label(seqcritic.table(sweep))
    assert list(rows) == ["cross-entropy", *STAGES.values()]
    assert rows[STAGES["ruinous"]].lost == [0, 1, 2]
    scored = {}
    for label, stage in {
        "cross-entropy": "cross-entropy",
        STAGES["ruinous"]: "self-critical@last",
    }.items():
        runs = [variant(sweep, "ruinous", seed) for seed in range(3)]
        scored[label] = [seqcritic.evaluate(run, stage=stage).scores["bleu-2"] for run in runs]
        spread = rows[label].scores["bleu-2"]
        assert spread.values == pytest.approx(scored[label])
        assert spread.mean == pytest.approx(np.mean(scored[label]))
        assert spread.deviation == pytest.approx(np.std(scored[label], ddof=1))
    change = differences[STAGES["ruinous"], "cross-entropy"].scores["bleu-2"]
    assert change.difference == pytest.approx(np.diff(list(scored.values()), axis=0).mean())
    assert change.interval[0] < change.difference < min(change.interval[1], 0)
    assert (STAGES["ruinous"], STAGES["good"]) in differences and len(differences) == 3


def test_runs_made_apart_are_grouped_as_a_sweeps_are(sweep, tmp_path):
    runs = [
        shutil.copytree(variant(sweep, kind, seed), tmp_path / f"{kind}{seed}")
        for kind in RATES
        for seed in (2, 0, 1)
    ]
    assert seqcritic.table(*runs) == seqcritic.table(sweep)
    (uneven,) = seqcritic.table(*(f"{run}:self-critical" for run in runs[:5])).differences[2:]
    assert (uneven.against, uneven.seeds) == (STAGES["good"], 2)


def test_one_seed_gives_compares_interval_and_says_what_it_cannot_show(sweep):
    run = variant(sweep, "ruinous", 0)
    table = seqcritic.table(run, split="val", metrics="cider,bleu-4")
    found = seqcritic.compare(f"{run}:cross-entropy", f"{run}:self-critical@last", split="val")
    assert table.metrics == ["cider-d", "bleu-4"]
    for name, change in table.differences[0].scores.items():
        assert change.interval == pytest.approx(found.scores[name].interval)
    assert any("another seed would reverse" in note for note in table.notes)
    with pytest.raises(InputError, match="hold no chrf scores"):
        seqcritic.table(run, metrics="chrf")


def test_a_named_stage_is_shown_alone(sweep):
    (row,) = seqcritic.table(f"{sweep}:cross-entropy").rows
    assert (row.label, row.seeds) == ("cross-entropy", [0, 1, 2])
    with pytest.raises(InputError, match="no finished stage 'mixer'"):
        seqcritic.table(f"{sweep}:mixer")


def test_released_runs_have_a_table_and_other_data_is_not_compared(sweep):
    table = seqcritic.table(TESTS / "fixtures/stored/run-3-study-1/captions", sweep)
    assert len(table.rows) == 5 and len({row.label for row in table.rows}) == 5
    assert sum(not each.scores["cider-d"].interval for each in table.differences) == 1
    assert "cannot be compared" in " ".join(table.notes)
    assert (STAGES["ruinous"], STAGES["good"]) in by_label(table)[1]


def test_a_metric_that_is_better_when_lower_is_marked(sweep, monkeypatch):
    monkeypatch.setitem(METRICS, "rouge-l", replace(METRICS["rouge-l"], higher_is_better=False))
    scores = blocks(seqcritic.table(sweep, metrics="rouge-l"))[0]
    assert scores.head[-1] == "rouge-l ↓" and "Lower is better" in scores.caption


@pytest.fixture(scope="module")
def labelled(sweep):
    table = seqcritic.table(sweep)
    rows = [replace(row, label=text, lost=[]) for row, text in zip(table.rows, LABELS, strict=True)]
    return replace(table, rows=rows, notes=[LABELS[1]])


def test_csv_holds_unrounded_numbers_and_no_formula(labelled, tmp_path):
    write_table(file := tmp_path / "t.csv", labelled)
    records = list(csv.DictReader(file.open(encoding="utf-8-sig", newline="")))
    assert list(dict.fromkeys(r["system"] for r in records))[:3] == ["'=SUM(A1)", *LABELS[1:]]
    assert float(records[0]["mean"]) == labelled.rows[0].scores["cider-d"].mean
    last = labelled.differences[-1].scores["rouge-l"]
    assert (float(records[-1]["low"]), float(records[-1]["high"])) == last.interval
    assert last.interval[0] < 0


def test_markdown_renders_each_label_as_its_text(labelled, tmp_path):
    write_table(file := tmp_path / "t.md", labelled)
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(file.read_text("utf-8"))
    parts = [token.children for token in tokens if token.children]
    assert {child.type for part in parts for child in part} == {"text"}
    texts = ["".join(child.content for child in part) for part in parts]
    assert (texts.count(LABELS[0]), texts.count(LABELS[1]), texts.count("m\\nn")) == (1, 2, 1)
    assert sum(token.type == "tr_open" for token in tokens) == 1 + 3 + 1 + 2 * 3


@pytest.mark.skipif(not all(map(shutil.which, ["pdflatex", "pdftotext"])), reason="needs TeX")
def test_latex_compiles_and_prints_each_label(labelled, tmp_path):
    write_table(tmp_path / "t.tex", labelled)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{t}\end{document}"
    )
    for line in (["pdflatex", "-halt-on-error", "paper"], ["pdftotext", "-layout", "paper.pdf"]):
        subprocess.run(line, cwd=tmp_path, check=True, capture_output=True)
    text = re.sub(r"\s", "", (tmp_path / "paper.txt").read_text("utf-8"))
    for part in ("=SUM(A1)", "[a]", "5%|", "$d$#e&amp;{f}\\g", "<b>h</b>[i](j)--k", "m\\nn"):
        assert part in text


def test_only_its_own_table_is_written_over(sweep, cli, tmp_path):
    for name in ("t.md", "t.csv", "t.tex"):
        for _ in range(2):
            assert cli("report", sweep, "--out", tmp_path / name, "--metrics", "cider-d")[0] == 0
        (tmp_path / name).write_text("my paper")
        assert "is not as seqcritic wrote it" in cli("report", sweep, "--out", tmp_path / name)[2]
        assert (tmp_path / name).read_text() == "my paper"
    assert ".html or .md or .csv or .tex" in cli("report", sweep, "--out", tmp_path / "t.pdf")[2]


def test_report_and_compare_on_runs_never_import_torch(sweep, tmp_path):
    runs = [variant(sweep, "good", seed) for seed in (0, 1)]
    for line in (["report", sweep, "--out", tmp_path / "t.html"], ["compare", *runs]):
        command = [sys.executable, "-X", "importtime", "-m", "seqcritic", *line]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize("metrics", [None, "chrf,cider-d"], ids=["stored", "scored anew"])
def test_runs_compare_as_their_files_do(sweep, shapes, metrics):
    runs = [variant(sweep, "good", seed) for seed in range(3)]
    files = [RunFolder(run).outputs_file("self-critical", "test") for run in runs]
    found = seqcritic.compare(*runs[:2], metrics=metrics, others=runs[2:], resamples=200)
    for each, file, run in zip([found, *found.others], files[1:], runs[1:], strict=True):
        expected = seqcritic.compare(files[0], file, shapes, metrics, resamples=200)
        assert (each.scores, each.moved) == (expected.scores, expected.moved)
        assert (
            seqcritic.compare(files[0], run, shapes, metrics, resamples=200).scores == each.scores
        )


def test_compare_names_its_systems_and_refuses_what_it_cannot_pair(sweep, cli, shapes):
    runs = [variant(sweep, "ruinous", seed) for seed in range(3)]
    code, out, err = cli("compare", *runs)
    assert (code, f"C  {runs[2]}" in out, "C - A" in out) == (0, True, True)
    assert f"Its trained ones are {runs[0]}:self-critical@last" in err
    assert len(json.loads(cli("compare", *runs, "--json")[1])["others"]) == 1
    assert "others" not in json.loads(cli("compare", *runs[:2], "--json")[1])
    released = TESTS / "fixtures/stored/run-3-study-1/captions"
    for line, message in {
        (runs[0],): "two or more",
        (sweep, runs[0]): "is a sweep",
        (runs[0], shapes): "give their references",
        (runs[0], released): "have different",
        (*runs, "--split", "train"): "Use test or validation",
        (*runs, "--target", "x"): "--target has no effect",
        (*runs, "--metrics", "las"): "scores CoNLL-U trees",
    }.items():
        assert message in cli("compare", *line)[2]


def test_scores_that_were_computed_in_other_ways_are_not_subtracted(pairs, tmp_path):
    sets = ["model.width=32", "model.layers=1", "cross-entropy.max_steps=2", "tokenize=13a,char"]
    seqcritic.train(pairs, tmp_path, source="de", target="en", overrides=sets)
    table = seqcritic.table(tmp_path)
    assert [list(row.scores) for row in table.rows] == [["sacrebleu", "chrf"]] * 2
    assert [list(each.scores) for each in table.differences] == [["chrf"]]
    assert "sacrebleu was not computed in one way" in " ".join(table.notes)
    page = seqcritic.report(*sorted(tmp_path.glob("tokenize=*"))).read_text("utf-8")
    assert "sacrebleu was not computed in one way" in page
    assert not re.search(r"sacrebleu\s+(rose|fell|stayed)", page)
