"""pycocoevalcap's scorers, which need no Java, are the oracle."""

import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

import seqcritic
from seqcritic.formats.example import Example
from seqcritic.metrics.registry import for_statistics
from seqcritic.metrics.scoring import Scorer
from seqcritic.metrics.sentences import Sentences
from seqcritic.metrics.tokenizer import tokenize, tokenize_lines
from seqcritic.rewards.base import Output
from seqcritic.rewards.metric import MetricReward
from toy import example
from word_metrics import WORD_METRICS

WORDS = ["a", "dog", "cat", "runs", "on", "the", "grass"]


def sentences(min_size):
    return st.lists(st.sampled_from(WORDS), min_size=min_size, max_size=14).map(" ".join)


corpora = st.lists(
    st.tuples(sentences(0), st.lists(sentences(1), min_size=1, max_size=5)), min_size=2, max_size=8
)


def assert_equals_coco(outputs, references):
    gts, res = dict(enumerate(references)), {i: [text] for i, text in enumerate(outputs)}
    bleu = Bleu(4).compute_score(gts, res, verbose=0)
    expected = {f"bleu-{n + 1}": (bleu[0][n], bleu[1][n]) for n in range(4)}
    expected["cider-d"] = Cider().compute_score(gts, res)
    expected["rouge-l"] = Rouge().compute_score(gts, res)
    found = seqcritic.score(outputs, references)
    assert found.scores.keys() == expected.keys()
    for name, (corpus, per_item) in expected.items():
        assert found.scores[name] == pytest.approx(100 * corpus, abs=1e-7)
        np.testing.assert_allclose(found.per_item[name], 100 * np.array(per_item), 0, 1e-7)


@given(corpora)
def test_small_corpora_equal_coco(corpus):
    assert_equals_coco(*zip(*corpus, strict=True))


def test_a_large_corpus_with_long_outputs_equals_coco():
    rng = random.Random(0)

    def sentence(length):
        return " ".join(f"w{int(rng.paretovariate(0.6))}" for _ in range(length))

    references = [[sentence(rng.randint(1, 25)) for _ in range(5)] for _ in range(400)]
    outputs = [sentence(rng.choice([3, 10, 12, 20, 300])) for _ in references]
    assert_equals_coco(outputs, references)


def test_known_cider_values():
    texts = ["one two three four", "five six seven", "eight"]
    found = seqcritic.score([*texts[:2], ""], texts)
    assert found.per_item["cider-d"].tolist() == pytest.approx([1000, 750, 0])
    assert all(scores[2] == 0 for scores in found.per_item.values())


@given(corpora, st.data())
def test_the_reward_is_coco_cider_with_an_end_token_and_training_frequencies(corpus, data):
    ended = data.draw(st.lists(st.booleans(), min_size=len(corpus), max_size=len(corpus)))
    examples = [example(i, references=refs) for i, (_, refs) in enumerate(corpus)]
    outputs = [Output(text, end) for (text, _), end in zip(corpus, ended, strict=True)]
    gts = {e.id: [f"{text} END" for text in e.references] for e in examples}
    res = {i: [text + " END" * end] for i, (text, end) in enumerate(outputs)}
    expected = Cider().compute_score(gts, res)[1]
    reward = MetricReward(examples, {"cider-d": 1.0})
    # One at a time: frequencies must not come from the batch.
    found = [reward([output], [e])[0] for output, e in zip(outputs, examples, strict=True)]
    np.testing.assert_allclose(found, expected, 0, 1e-9)


def test_a_mixed_reward_weighs_smoothed_bleu_and_rouge():
    item = example(0, references=["a dog runs on the grass"])
    reward = MetricReward([item], {"bleu-4": 2.0, "rouge-l": 0.5}, eos=False)
    bleu = (3 / 4 * 2 / 4 * 1 / 3 * 1 / 2) ** 0.25 * math.exp(1 - 6 / 4)
    rouge = Rouge().calc_score(["a cat runs on"], item.references)
    assert reward([Output("a cat runs on", True)], [item])[0] == pytest.approx(2 * bleu + rouge / 2)


@pytest.mark.parametrize("stand_in", ["<unk>", "UNK", ""])
def test_an_unknown_word_token_earns_nothing_against_a_rare_word(stand_in):
    examples = [example(0, references=["ocelot"]), example(1, references=["a dog"])]
    reward = MetricReward(examples, {"cider-d": 1.0, "bleu-1": 1.0, "rouge-l": 1.0})
    found = reward([Output(stand_in, False), Output("ocelot", False)], [examples[0]] * 2)
    assert found[0] < 1e-9 < found[1]


@given(
    st.lists(st.lists(st.sampled_from([*WORDS, "cannot", "Dog's", "\n", "", "é"])).map(" ".join))
)
def test_the_shortcut_for_plain_lines_changes_no_token(texts):
    assert [line.split() for line in tokenize_lines(texts)] == [tokenize(text) for text in texts]


def test_ngram_hashes_are_the_ones_that_stored_runs_hold():
    assert Sentences(["café 狗"]).ngrams.keys.tolist() == [
        3153580132029323664,
        8089940444625108945,
        1490183913333780520,
    ]


def test_a_large_corpus_gives_the_same_rewards_batch_by_batch(monkeypatch):
    texts = ["a dog runs", "two cats sleep", "a dog and two cats", "owls"]
    examples = [Example(n, "", (text, texts[n - 1])) for n, text in enumerate(texts)]
    outputs = [Output(text, "a" in text) for text in ("a dog", "owls", "two cats", "cats sleep")]
    weights = dict.fromkeys(["cider-d", "sacrebleu", "chrf", "rouge-l", "summary-rouge-2"], 1.0)
    reward, asked = MetricReward(examples, weights), [examples[n] for n in (3, 0, 3, 1)]
    whole = reward(outputs, asked)
    monkeypatch.setattr("seqcritic.rewards.metric.MOST_PREPARED", 0)
    assert reward(outputs, asked).tolist() == whole.tolist()


@pytest.mark.parametrize("name", WORD_METRICS)
def test_stored_statistics_give_the_score_without_the_references(name):
    outputs = ["a dog runs on the grass", "two men talk", "a red car"]
    refs = [["a dog runs on the wet grass"], ["two men are talking", "men talk"], ["a car"]]
    scorer = Scorer([Example(n, "", tuple(r)) for n, r in enumerate(refs)], [name])
    statistics, expected = scorer.statistics(outputs)[name], scorer(outputs)
    metric = for_statistics(name)
    assert 100 * metric.score(statistics.sum(0)) == pytest.approx(expected.scores[name])
    assert 100 * metric.item_scores(statistics) == pytest.approx(expected.per_item[name])
