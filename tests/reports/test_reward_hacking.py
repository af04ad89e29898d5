import json
import math
import shutil

import pytest

import seqcritic
from seqcritic.metrics.text_measures import TextMeasures, TrainingText
from seqcritic.reports.findings import findings
from seqcritic.runs.folder import RunFolder

GOOD = [f"dog{i % 9} runs past tree{i}" for i in range(100)]


def test_measures_on_a_case_counted_by_hand():
    outputs = ["A dog with a", "a dog with a", "a red hat a red hat", "Cats sleep."]
    references = [["one", "two"], ["three", "four five"], ["six"], ["seven"]]
    complete = [False, True, True, True]
    found = TextMeasures(references, TrainingText(["cats sleep"]))(outputs, complete)
    shares = [count / 16 for count in (6, 2, 2, 2, 2, 1, 1)]
    assert found["outputs"] == {
        "dangling": 50,
        "cut_off": 25,
        "empty": 0,
        "loops": 0,
        "repeats": 25,
        "length": 4,
        "vocabulary": 7,
        "distinct": 75,
        "copied": 25,
        "entropy": pytest.approx(-sum(p * math.log2(p) for p in shares)),
        "opening": 50,
        "openings": {"a dog with": 50, "a red hat": 25, "cats sleep": 25},
        "endings": {"with a": 50},
    }
    assert found["references"]["length"] == 1.25


def test_dangling_words_of_any_language_come_from_the_training_text():
    measures = TextMeasures([["x"]], TrainingText(["ein hund mit ball", "ein hund"] * 200))
    assert measures.of(["ein hund mit", "ein hund", "ein", "ball"])["dangling"] == 50


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("The fox fox fox.", True),
        ("a man in a hat in a hat in a hat", True),
        ("a very very big dog", False),
        ("a dog and a cat and a bird", False),
    ],
)
def test_a_loop_is_the_same_words_three_times_in_a_row(text, loops):
    assert TextMeasures([["x"]], TrainingText([])).of([text, "..."])["loops"] == 50 * loops


def result(texts, scores):
    measures = TextMeasures([[text] for text in GOOD], TrainingText([]))
    start = {"items": 100, "scores": {"cider-d": 60, "bleu-4": 25}, "text": measures(GOOD)}
    end = {"items": 100, "scores": start["scores"] | scores, "text": measures(texts)}
    return {"start": start, "splits": {"validation": end}, "chosen_by": {"cider-d": 1.0}}


@pytest.mark.parametrize(
    ("texts", "scores", "sign"),
    [
        (
            [f"{t} with a" for t in GOOD[:20]] + GOOD[20:],
            {},
            "20% of outputs break off (0% before, 0% in the references), as in “… with a”",
        ),
        ([f"{t} {t}" for t in GOOD[:30]] + GOOD[30:], {}, "30% of outputs repeat a phrase"),
        ([f"{t} now and again" for t in GOOD], {}, "outputs average 7.0 words"),
        (GOOD[:50] * 2, {}, "only 50% of outputs are distinct"),
        (GOOD[:50] * 2, {}, "use 61 different words"),
        (
            [f"there is one tree{i}" for i in range(100)],
            {},
            "100% of outputs open alike (12% before, 12% in the references), as in “there is one",
        ),
        (GOOD, {"bleu-4": 20}, "bleu-4 fell from 25.0 to 20.0"),
    ],
)
def test_each_kind_of_damage_is_named_when_the_reward_rose(texts, scores, sign):
    assert sign in findings(result(texts, {"cider-d": 70, **scores}))
    assert findings(result(texts, {"cider-d": 50, **scores})) is None


@pytest.mark.parametrize(
    ("texts", "sign"),
    [
        (["The fox fox fox"] * 100, "100% of outputs say the same words three times in a row"),
        (["The fox fox fox"] * 100, "100 inputs get the same output"),
        ([f"{text} with a" for text in GOOD[:96]] + GOOD[96:], "96% of outputs break off"),
        (GOOD[:60] + [""] * 40, "40% of outputs hold no word"),
    ],
)
def test_broken_text_is_called_broken_though_no_stage_made_it_worse(texts, sign):
    assert sign in findings(result(texts, {}) | {"start": None})


def test_an_honest_gain_and_mere_noise_raise_no_alarm():
    assert findings(result(GOOD, {"cider-d": 70})) is None
    assert findings(result([f"{t} with a" for t in GOOD[:3]] + GOOD[3:], {"cider-d": 70})) is None


def test_runs_stand_side_by_side_with_their_warnings(cli, run, tmp_path):
    hacked = RunFolder(shutil.copytree(run, tmp_path / "hacked"))
    stage = hacked.results()["self-critical"]
    damage = result([f"{text} with a" for text in GOOD], {})["splits"]["validation"]
    stage["splits"]["validation"] |= {"items": 100, "text": damage["text"]}
    hacked.add_result("self-critical", stage)
    code, out, _ = cli("report", hacked.path, run)
    assert (code, out.strip()) == (0, str(hacked.path / "comparison.html"))
    page = (hacked.path / "comparison.html").read_text("utf-8")
    assert "100% of outputs break off" in page
    assert "tiny: self-critical" in page
    assert "cannot be compared" not in page

    header = hacked.manifest().as_json()
    header["splits"]["validation"] = "other"
    hacked.manifest_file.write_text(json.dumps(header))
    assert "cannot be compared" in seqcritic.report(hacked.path, run).read_text("utf-8")
