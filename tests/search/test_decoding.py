import json
import math

import pytest
import torch
from pycocoevalcap.rouge.rouge import Rouge

import seqcritic
from brute_force import EXAMPLES, outputs
from common import TINY
from seqcritic.search.beam import beam_search
from seqcritic.search.constraints import NoRepeat
from seqcritic.search.decoding import Decoding
from seqcritic.search.ensemble import Ensemble
from seqcritic.search.outputs import decode
from seqcritic.search.sampling import sample
from toy import EOS, VOCABULARY, WORDS, all_outputs, plain_log_probs, plain_steps, toy_model


def repeats(output, size):
    ngrams = [output[i : i + size] for i in range(len(output) - size + 1)]
    return len(set(ngrams)) < len(ngrams)


@pytest.mark.parametrize("block", [0, 1, 2])
@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_n_best_equals_brute_force_within_the_limits(penalty, block):
    model = toy_model(3)
    settings = {"beam_size": 108, "length_penalty": penalty, "min_length": 2, "no_repeat": block}
    found = decode(model, EXAMPLES, Decoding(max_length=4, **settings), n_best=5)
    allowed = [y for y in all_outputs(4) if len(y) > 2 and not (block and repeats(y, block))]
    for item, candidates in zip(EXAMPLES, found, strict=True):
        lengths = torch.tensor([len(y) for y in allowed])
        scores, best = (plain_log_probs(model, item, allowed) / lengths**penalty).topk(5)
        assert [c.text for c in candidates] == [VOCABULARY.decode(allowed[i]) for i in best]
        assert [c.score for c in candidates] == pytest.approx(scores.tolist())


def test_samples_obey_blocking_and_end_when_nothing_is_left():
    model = toy_model(1, sharpness=1)
    batch = model.collate(EXAMPLES)
    assert any(repeats(y, 2) for y in outputs(sample(model, batch, 9, samples=20, seed=[0])))
    blocked = sample(model, batch, 9, samples=20, seed=[0], constraints=[NoRepeat(2)])
    assert not any(repeats(y, 2) for y in outputs(blocked))
    for search in ({"sample": True}, {"beam_size": 4, "groups": 2}):
        cornered = Decoding(min_length=6, max_length=9, no_repeat=1, **search)
        for (candidate,) in decode(model, EXAMPLES, cornered):
            assert sorted(candidate.text.split()) == VOCABULARY.words


def slow_groups(model, item, groups, size, price, max_length):
    live, finished = [[((), 0.0)] for _ in range(groups)], [[] for _ in range(groups)]
    for _ in range(max_length):
        taken = []
        for group in range(groups):
            steps = plain_steps(model, item, [(*prefix, EOS) for prefix, _ in live[group]])[:, -1]
            ranked = [
                ((*prefix, token), score + step[token].item())
                for (prefix, score), step in zip(live[group], steps, strict=True)
                for token in (EOS, *WORDS)
            ]
            ranked.sort(key=lambda pair: price * taken.count(pair[0][-1]) - pair[1])
            finished[group] += [pair for pair in ranked[:size] if pair[0][-1] == EOS]
            live[group] = [pair for pair in ranked if pair[0][-1] != EOS][:size]
            taken += [prefix[-1] for prefix, _ in live[group]]
    pools = map(list.__add__, finished, live, strict=True)
    return [max(pool, key=lambda pair: pair[1] / len(pair[0]))[0] for pool in pools]


@pytest.mark.parametrize(("groups", "size", "price"), [(3, 1, 0.8), (2, 2, 2.0), (3, 2, 0.0)])
def test_diverse_groups_equal_a_slow_version(groups, size, price):
    model = toy_model(1, sharpness=2)
    options = {"groups": groups, "n_best": groups, "diversity": price, "length_penalty": 1.0}
    found = beam_search(model, model.collate(EXAMPLES), 5, beam_size=groups * size, **options)
    expected = [slow_groups(model, item, groups, size, price, 5) for item in EXAMPLES]
    assert outputs(found) == [output for each in expected for output in each]
    assert any(len(set(each)) > 1 for each in expected) == bool(price)


def test_an_ensemble_searches_the_mean_of_its_members_probabilities():
    members, every = [toy_model(0), toy_model(1, layers=1)], all_outputs(4)
    ensemble = Ensemble(members)
    found = beam_search(ensemble, ensemble.collate(EXAMPLES), 4, beam_size=108)
    for i, item in enumerate(EXAMPLES):
        mean = sum(plain_steps(member, item, every).exp() for member in members) / 2
        totals = torch.stack(
            [mean[n, range(len(y)), list(y)].log().sum() for n, y in enumerate(every)]
        )
        assert outputs(found)[i] == every[totals.argmax()]
        assert found.log_probs[i].item() == pytest.approx(totals.max().item())


@pytest.mark.parametrize("search", [{"sample": True}, {"beam_size": 12}])
def test_minimum_bayes_risk_equals_a_double_loop(search):
    model = toy_model(1, sharpness=1)
    search = {**search, "temperature": 1.0} if "sample" in search else search
    pools = decode(model, EXAMPLES, Decoding(max_length=6, **search), seed=0, n_best=12)
    settings = Decoding(
        max_length=6, mbr="rouge-l", **search, samples=12 if "sample" in search else None
    )
    for pool, (chosen,) in zip(pools, decode(model, EXAMPLES, settings, seed=0), strict=True):
        weights = [1 if "sample" in search else math.exp(c.log_prob) for c in pool]
        expected = {
            c.text: sum(
                w * Rouge().calc_score([c.text], [o.text])
                for o, w in zip(pool, weights, strict=True)
            )
            for c in pool
        }
        assert expected[chosen.text] == pytest.approx(max(expected.values()))
        assert chosen.score == pytest.approx(100 * expected[chosen.text] / sum(weights))


def test_the_command_line_reaches_each_decoder(cli, run, shapes, tmp_path):
    line = ["generate", run, shapes.parent / "images" / "0001.png"]
    assert cli(*line, "--n-best", 6, "--min-length", 5, "--out", tmp_path / "n.json")[0] == 0
    rows = json.loads((tmp_path / "n.json").read_text())
    assert [row["rank"] for row in rows] == [1, 2, 3, 4, 5, 6]
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    assert len({row["caption"] for row in rows if len(row["caption"].split()) >= 5}) == 6
    diverse = cli(*line, "--beam", 3, "--groups", 3, "--diversity", 99, "--n-best", 3)[1]
    assert len({row.split("\t")[2].split()[0] for row in diverse.splitlines()}) == 3
    assert cli(*line, "--ensemble", run)[1] == cli(*line)[1]
    assert cli(*line, "--mbr", "cider-d", "--seed", 0, "--n-best", 2)[1].count("\n") == 2
    assert "A wider beam" in cli(*line, "--beam", 2, "--n-best", 3)[2]
    assert "no effect" in cli(*line, "--samples", 8)[2]
    found = json.loads(cli("evaluate", run, "--max-length", 2, "--mbr", "chrf", "--json")[1])
    assert found["text"]["outputs"]["length"] <= 2


def test_chinese_trains_and_generates_without_spaces(run, shapes, tmp_path):
    rows = [json.loads(line) for line in shapes.read_text().splitlines()]
    lines = [
        f"{row['file_name']}#zhc#0 一个{'红' if 'red' in row['captions'][0] else '蓝'}色的形状。\n"
        for row in rows
    ]
    (data := tmp_path / "zh.txt").write_text("".join(lines), "utf-8")
    out = tmp_path / "zh"
    results = seqcritic.train(data, out, images=shapes.parent, recipe="demo", overrides=TINY)
    assert results["self-critical"]["splits"]["test"]["scores"]["bleu-4"] > 50
    assert set(seqcritic.generate(out, shapes.parent / "images")) <= {
        "一个红色的形状",
        "一个蓝色的形状",
    }
    with pytest.raises(seqcritic.InputError, match="different vocabularies"):
        seqcritic.load(run, ensemble=[out])
