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
    found = TextMeasures(references, TrainingText(["cats sleep"]))(outputs)
    shares = [count / 16 for count in (6, 2, 2, 2, 2, 1, 1)]
    assert found["outputs"] == {
        "dangling": 50,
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
            "20% of outputs break off, as in “… with a”",
        ),
        ([f"{t} {t}" for t in GOOD], {}, "100% repeat a phrase"),
        ([f"{t} now and again" for t in GOOD], {}, "they average 7.0 words"),
        (GOOD[:10] * 10, {}, "only 10% are distinct"),
        (GOOD[:10] * 10, {}, "they use 21 different words"),
        ([f"there is one tree{i}" for i in range(100)], {}, "100% open with “there is one”"),
        (GOOD, {"bleu-4": 20}, "bleu-4 fell from 25.0 to 20.0"),
    ],
)
def test_each_kind_of_damage_is_named_when_the_reward_rose(texts, scores, sign):
    found = findings(result(texts, {"cider-d": 70, **scores}))
    assert found.startswith("cider-d rose from 60.0 to 70.0")
    assert sign in found
    assert findings(result(texts, {"cider-d": 50, **scores})) is None


def test_an_honest_gain_and_mere_noise_raise_no_alarm():
    assert findings(result(GOOD, {"cider-d": 70})) is None
    assert findings(result([f"{t} with a" for t in GOOD[:3]] + GOOD[3:], {"cider-d": 70})) is None


def test_runs_stand_side_by_side_with_their_warnings(cli, run, tmp_path):
    hacked = RunFolder(shutil.copytree(run, tmp_path / "hacked"))
    stage = hacked.results()["self-critical"]
    damage = result([f"{text} with a" for text in GOOD], {"cider-d": 70})
    stage["splits"]["validation"] |= damage.pop("splits")["validation"]
    hacked.add_result("self-critical", stage | damage | {"chosen_step": 6})
    code, out, _ = cli("report", hacked.path, run)
    assert (code, out.strip()) == (0, str(hacked.path / "comparison.html"))
    page = (hacked.path / "comparison.html").read_text("utf-8")
    assert "100% of outputs break off" in page
    assert "tiny: self-critical" in page
    assert "cannot be compared" not in page

    header = hacked.manifest().as_json()
    hacked.manifest_file.write_text(json.dumps(header | {"splits": {"validation": "other"}}))
    assert "cannot be compared" in seqcritic.report(hacked.path, run).read_text("utf-8")
