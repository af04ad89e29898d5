import json
import random

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu

import seqcritic


def corpus(seed, items=40, errors=(0.5, 0.3)):
    rng = random.Random(seed)
    golds = [[f"w{rng.randrange(30)}" for _ in range(rng.randint(5, 12))] for _ in range(items)]
    systems = [
        [" ".join("x" if rng.random() < rate else word for word in gold) for gold in golds]
        for rate in errors
    ]
    return *systems, [[" ".join(gold)] for gold in golds]


def test_the_interval_equals_rescoring_each_resample_with_coco():
    a, b, references = corpus(0)
    differences = []
    for items in np.random.default_rng(5).integers(40, size=(100, 40)):
        gts = {n: references[i] for n, i in enumerate(items)}
        first, second = (
            Bleu(4).compute_score(gts, {n: [system[i]] for n, i in enumerate(items)}, 0)[0][3]
            for system in (a, b)
        )
        differences.append(100 * (second - first))
    found = seqcritic.compare(a, b, references, "bleu-4", resamples=100, seed=5).scores["bleu-4"]
    assert found.interval == pytest.approx(np.percentile(differences, [2.5, 97.5]), abs=1e-6)
    assert found.p_value < 0.02


def test_against_itself_nothing_moves_and_swapping_negates():
    a, b, references = corpus(1)
    same = seqcritic.compare(a, a, references, resamples=200)
    assert {(d.difference, d.interval, d.p_value) for d in same.scores.values()} == {(0, (0, 0), 1)}
    assert same.moved == []
    there, back = (seqcritic.compare(*pair, references, resamples=200) for pair in ((a, b), (b, a)))
    for name, d in there.scores.items():
        assert back.scores[name].interval == pytest.approx((-d.interval[1], -d.interval[0]))
        assert back.scores[name].p_value == d.p_value


def test_equally_good_systems_differ_at_the_stated_rate():
    p_values = [
        seqcritic.compare(*corpus(seed, 60, (0.3, 0.3)), "rouge-l", resamples=200)
        .scores["rouge-l"]
        .p_value
        for seed in range(200)
    ]
    assert 0.02 <= np.mean(np.array(p_values) < 0.05) <= 0.1
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.06)


def test_files_are_paired_by_id_and_the_largest_moves_are_shown(cli, tmp_path):
    a, b, references = corpus(2)
    files = {
        "a": list(enumerate(a)),
        "b": list(enumerate(b))[::-1],
        "short": list(enumerate(b))[1:],
    }
    files["refs"] = [(i, texts[0]) for i, texts in enumerate(references)]
    for name, rows in files.items():
        records = [{"image_id": i, "caption": text} for i, text in rows]
        (tmp_path / f"{name}.json").write_text(json.dumps(records))
    line = ["compare", tmp_path / "a.json", "--refs", tmp_path / "refs.json"]
    found = json.loads(cli(*line, tmp_path / "b.json", "--json")[1])
    before, after = (seqcritic.score(system, references) for system in (a, b))
    assert found["scores"]["cider-d"]["b"] == pytest.approx(after.scores["cider-d"])
    changes = after.per_item["cider-d"] - before.per_item["cider-d"]
    assert [found["moved"][i]["id"] for i in (0, 5)] == [changes.argmax(), changes.argmin()]
    assert b[changes.argmax()] in cli(*line, tmp_path / "b.json")[1]
    assert "one system only: 0" in cli(*line, tmp_path / "short.json")[2]
