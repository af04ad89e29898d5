"""What a reader wants from the report, tried in Chromium and in Firefox."""

import json
import random
import re
import shutil

import numpy as np
import pytest

import seqcritic
from common import TESTS, TINY
from resuming import go_on
from seqcritic.runs.folder import RunFolder

LONG = "a_run_with_a_name_that_goes_on-" * 3 + "w" * 60
HEBREW = ["כלב", "חתול", "ינשוף", "שועל", "דוב", "זאב"]
SMALL = ["model.width=32", "model.layers=1", "cross-entropy.learning_rate=0.02"]


def brevity(outputs, examples):
    return [1 / (1 + len(output.text.split())) for output in outputs]


@pytest.fixture(scope="module")
def runs(run, shapes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    go_on(run, folder / "helped", learning_rate=0.003, epochs=6, select_by="last")
    go_on(run, folder / "diverged", learning_rate=0.5, epochs=1)
    overrides = {"self-critical.epochs": 4, "self-critical.learning_rate": 0.003}
    seqcritic.train(
        None,
        folder / LONG,
        recipe="self-critical",
        start_from=f"{run}:cross-entropy",
        reward=brevity,
        overrides=overrides | {"decoding.beam_size": 1},
    )
    short = [*TINY, "decoding.max_length=3", "self-critical.max_steps=1"]
    seqcritic.train(shapes, folder / "cut", recipe="demo", overrides=short)
    return folder


@pytest.fixture(scope="module")
def hebrew(tmp_path_factory):
    """9 of its 12 test inputs are in training. Each reference opens with a Latin name."""
    folder, own = tmp_path_factory.mktemp("hebrew"), random.Random(0)
    sources = [f"{' '.join(own.sample(HEBREW, 3))} {n}" for n in range(111)]
    splits = {"train": sources[:96], "dev": sources[96:108], "test": sources[108:] + sources[:9]}
    for split, lines in splits.items():
        (folder / f"{split}.src").write_text("\n".join(lines), "utf-8")
        targets = [f"Tom {line.rpartition(' ')[0]}." for line in lines]
        (folder / f"{split}.he").write_text("\n".join(targets), "utf-8")
    out = tmp_path_factory.mktemp("run") / "hebrew"
    sets = [*SMALL, "cross-entropy.epochs=20", "cross-entropy.validate_every=30"]
    seqcritic.train(folder, out, source="src", target="he", overrides=sets)
    return RunFolder(out).report_file


def top(browser, selector):
    return browser.each(selector, "e.getBoundingClientRect().top")[0]


def numbers(text):
    return [float(each) for each in re.findall(r"-?\d+\.\d+", text.replace("−", "-"))]


def test_the_gain_and_its_interval_come_first_for_a_run_from_another(browser, run, runs, shapes):
    browser.open(runs / "helped/report.html")
    files = [
        RunFolder(run).outputs_file("cross-entropy", "test"),
        RunFolder(runs / "helped").outputs_file("self-critical", "test"),
    ]
    known = seqcritic.compare(*files, shapes).scores["cider-d"]
    expected = [abs(known.difference), known.a, known.b, *known.interval]
    assert numbers(browser.text(".verdict")) == pytest.approx(expected, abs=0.051)
    low, high = known.interval
    word = "helped" if low > 0 else "hurt" if high < 0 else "no clear difference"
    assert word in browser.text(".verdict")
    assert top(browser, ".verdict") < min(200, top(browser, "table"))


def test_the_largest_gains_and_losses_are_shown_with_their_photos(browser, run, runs, tmp_path):
    examples = seqcritic.load(run).dataset().splits["validation"]
    references = [list(example.references) for example in examples]
    before, after = (
        seqcritic.score(list(RunFolder(path).outputs(stage).values()), references).per_item
        for path, stage in [(run, "cross-entropy"), (runs / "helped", "self-critical")]
    )
    gains = (after["cider-d"] - before["cider-d"]).round(6)
    # Neither the gallery nor the data holds these photos any more.
    moved = RunFolder(shutil.copytree(runs / "helped", tmp_path / "moved"))
    moved.gallery_file.write_text("[]")
    moved.inputs_file.unlink()
    browser.open(seqcritic.report(moved.path))
    better, worse = (gains > 0).sum(), (gains < 0).sum()
    assert better and worse
    assert f"{better} got better, {worse} got worse" in browser.text(".changes")
    for kind, signed in [("gains", gains), ("losses", -gains)]:
        places = [n for n in np.argsort(-signed, kind="stable")[:5] if signed[n] > 0]
        shown = browser.each(f".{kind} img", "e.naturalWidth && e.alt")
        assert shown == [examples[n].id for n in places]


def test_a_diverged_stage_does_not_read_like_a_stalled_one(browser, run, runs, tmp_path):
    browser.open(runs / "diverged/report.html")
    assert "Training diverged" in browser.each("#warnings h3")
    assert "--set self-critical.learning_rate=0.05" in browser.each("#warnings code")
    assert "last weights" in browser.text("#answer")

    stalled = RunFolder(shutil.copytree(runs / "diverged", tmp_path / "stalled"))
    start = stalled.results()["self-critical"]["start"]["scores"]
    nearly = {"validation": {name: 0.99 * score for name, score in start.items()}}
    log = [record | nearly if "validation" in record else record for record in stalled.log()]
    stalled.log_file.write_text("".join(json.dumps(record) + "\n" for record in log))
    browser.open(seqcritic.report(stalled.path))
    assert {"Training diverged", "Training stalled"} & set(browser.each("#warnings h3")) == {
        "Training stalled"
    }


def test_cut_off_outputs_are_reported_and_the_advice_works(browser, runs, shapes, tmp_path):
    browser.open(runs / "cut/report.html")
    assert "Outputs are cut off" in browser.each("#warnings h3")
    advice = {each.removeprefix("--set ") for each in browser.each("#warnings code")}
    assert "decoding.max_length=6" in advice
    assert all(browser.each("#warnings .panel", "e.querySelector('h3 + p').innerText.length > 50"))
    short = [*TINY, "cross-entropy.max_steps=1", "self-critical.max_steps=1"]
    seqcritic.train(shapes, tmp_path / "again", recipe="demo", overrides=[*short, *advice])


def test_a_leak_stands_beside_the_scores_that_it_spoils(browser, hebrew):
    browser.open(hebrew)
    for place in ("#answer", "#test"):
        assert "9 test input(s) are also in train" in browser.text(f"{place} .leak")
    assert not browser.each("#validation .leak")


def test_runs_side_by_side_open_with_what_differs(browser, runs, tmp_path):
    browser.open(seqcritic.report(runs / "helped", runs / LONG, out=tmp_path / "both.html"))
    assert browser.each("h2")[0] == "What differs"
    rows = browser.each("#differences tr", "[...e.cells].map(cell => cell.innerText)")
    differing = {key: values for key, *values in rows}
    assert differing["decoding.beam_size"] == ["3", "1"]
    assert "self-critical.learning_rate" not in differing

    charts = browser.each(
        ".chart",
        """[e.querySelector('b').innerText, e.querySelectorAll('.legend li').length,
            [...e.querySelectorAll('polyline')].map(l => l.getAttribute('stroke-dasharray'))]""",
    )
    assert [lines for title, lines, _ in charts if title.startswith("Reward")] == [1, 1]
    assert all(lines == len(set(dashes)) for _, lines, dashes in charts)
    assert max(lines for _, lines, _ in charts) == 2


def test_the_ring_is_on_the_metric_that_chose_and_at_the_tables_step(browser, runs):
    browser.open(runs / LONG / "report.html")
    (result,) = RunFolder(runs / LONG).results().values()
    (title,) = browser.each(".chart:has(.ring) b")
    assert title.startswith("Validation") and title.endswith(":brevity")
    assert f"{result['chosen_step']} of {result['steps']}" in browser.text("#steps")
    ticks = browser.each(".chart:has(.ring) text.x", "[e.x.baseVal[0].value, +e.textContent]")
    (x,) = browser.each(".ring", "e.cx.baseVal.value")
    assert result["chosen_step"] > 0
    assert np.polyval(np.polyfit(*zip(*ticks, strict=True), 1), x) == pytest.approx(
        result["chosen_step"], abs=0.05
    )


def test_a_sweep_lists_its_values_and_its_controls_advice_works(browser, run, tmp_path):
    def train(out, *sets):
        overrides = ["self-critical.epochs=1", "self-critical.samples=2,3", *sets]
        start = {"recipe": "self-critical", "start_from": run}
        seqcritic.train(None, out, overrides=overrides, control=True, **start)

    train(tmp_path / "a", "control.learning_rate=0.5")
    browser.open(tmp_path / "a/report.html")
    assert "self-critical.samples 2, 3" in browser.text("#differences")
    assert browser.each("#answer .seeds")
    browser.open(tmp_path / "a/control,seed=0/report.html")
    advice = {each.removeprefix("--set ") for each in browser.each("#warnings code")}
    assert "control.learning_rate=0.05" in advice
    train(tmp_path / "b", *advice)


def test_a_stage_can_be_named(browser, run, runs, tmp_path):
    page = seqcritic.report(f"{run}:cross-entropy", runs / "helped", out=tmp_path / "a.html")
    browser.open(page)
    assert "tiny: cross-entropy" in browser.text("#test")
    assert "tiny: self-critical" not in browser.text()


def test_on_a_phone_nothing_overflows_and_the_figures_can_be_read(browser, runs, tmp_path):
    pages = [
        runs / LONG / "report.html",
        seqcritic.report(runs / LONG, runs / "helped", out=tmp_path / "two.html"),
        seqcritic.report(*sorted(runs.iterdir()), out=tmp_path / "all.html"),
    ]
    for page in pages:
        browser.open(page, width=390)
        browser.evaluate("document.querySelectorAll('details').forEach(e => e.open = true)")
        assert browser.evaluate("document.documentElement.scrollWidth") <= 390
        # Each row shows a whole figure without scrolling, at a size that can be read.
        first = "#text tr > td:nth-child(2)"
        assert max(browser.each(first, "e.getBoundingClientRect().right")) <= 390
        assert min(browser.each(first, "parseFloat(getComputedStyle(e).fontSize)")) >= 12
        assert min(browser.each(".plot", "e.getBoundingClientRect().width")) >= 330


def luminance(colour):
    parts = np.array(re.findall(r"\d+", colour)[:3], float) / 255
    linear = np.where(parts <= 0.04045, parts / 12.92, ((parts + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("dark", [False, True])
def test_all_text_has_the_contrast_that_wcag_asks_for(browser, runs, tmp_path, dark):
    page = seqcritic.report(*sorted(runs.iterdir())[1:], out=tmp_path / "three.html")
    browser.open(page, dark=dark)
    (background,) = browser.each("body", "getComputedStyle(e).backgroundColor")
    assert (luminance(background) < 0.1) == dark
    pairs = browser.each(
        "h1, p, td, th, b, bdi, li, summary, .plot text",
        """[getComputedStyle(e)[e.matches('text') ? 'fill' : 'color'],
            getComputedStyle(e.closest('.panel, body')).backgroundColor]""",
    )
    for pair in set(map(tuple, pairs)):
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


def test_hebrew_runs_from_right_to_left_even_after_a_latin_name(browser, hebrew):
    browser.open(hebrew, width=390)
    texts = browser.each("#outputs .text", "[e.innerText, getComputedStyle(e).direction]")
    assert sum(text.startswith("Tom ") for text, _ in texts) > 12  # Outputs too.
    assert {direction for _, direction in texts} == {"rtl"}
    assert browser.each("h2", "getComputedStyle(e).direction")[0] == "ltr"


def test_a_run_of_format_3_has_its_gain_in_words(browser, tmp_path):
    old = TESTS / "fixtures/stored/run-3-study-1/captions"
    browser.open(seqcritic.report(old, out=tmp_path / "old.html"))
    scores = [r["splits"]["test"]["scores"]["cider-d"] for r in RunFolder(old).results().values()]
    assert numbers(browser.text(".verdict"))[-1] == pytest.approx(scores[-1], abs=0.05)
    assert "There is no interval" in browser.text("#answer")
