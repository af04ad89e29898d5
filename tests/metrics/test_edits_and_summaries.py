"""WER and CER beside jiwer, TER beside sacrebleu, ROUGE-Lsum and the mean beside rouge-score."""

import random

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import TER

import seqcritic
from seqcritic.metrics.registry import metric_names
from seqcritic.rewards.base import Output

WORDS = ["a", "A", "the", "dog", "dogs", "runs", "café", "it's", "3", "home,"]


def corpora(pieces, references):
    text = st.lists(st.sampled_from(pieces), max_size=16).map(" ".join)
    group = st.lists(text, min_size=references, max_size=references)
    rows = st.lists(st.tuples(text, group), min_size=1, max_size=4)
    return rows.map(lambda found: list(zip(*found, strict=True)))


@given(corpora([*WORDS, ""], 1))
def test_wer_and_cer_equal_jiwer(corpus):
    outputs, references = list(corpus[0]), [text for (text,) in corpus[1]]
    found = seqcritic.score(*corpus, "wer,cer")
    for name, theirs in {"wer": jiwer.wer, "cer": jiwer.cer}.items():
        assert found.scores[name] == pytest.approx(100 * theirs(references, outputs))
        expected = [100 * theirs([r], [o]) for r, o in zip(references, outputs, strict=True)]
        assert found.per_item[name] == pytest.approx(expected)


def test_wer_takes_the_reference_with_the_lowest_rate():
    found = seqcritic.score(["a b c d"], [["a b c x y", "a b c d e f g h", "z"]], "wer")
    assert found.scores["wer"] == pytest.approx(40)


def assert_equals_sacrebleus_ter(outputs, references):
    found, theirs = seqcritic.score(outputs, references, "ter"), TER()
    pairs = zip(outputs, references, strict=True)
    assert found.per_item["ter"] == pytest.approx([theirs.sentence_score(*p).score for p in pairs])
    return found.scores["ter"]


@given(corpora(WORDS, 2))
def test_ter_equals_sacrebleu(corpus):
    expected = TER().corpus_score(corpus[0], list(zip(*corpus[1], strict=True))).score
    assert assert_equals_sacrebleus_ter(*corpus) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("length", "ref_length", "words"),
    [(30, 30, 2), (70, 70, 40), (20, 80, 9), (80, 20, 9), (2, 130, 5), (1, 60, 3), (64, 64, 400)],
)
def test_ter_equals_sacrebleu_at_the_limits_of_its_search(length, ref_length, words):
    draw = random.Random(length).choices
    reference = draw(range(words), k=ref_length)
    turned = (reference[ref_length * 7 // 8 :] + reference)[:length]
    texts = [" ".join(map(str, row)) for row in (draw(range(words), k=length), turned, reference)]
    assert_equals_sacrebleus_ter(texts[:2], [texts[2:]] * 2)


@pytest.mark.parametrize("name", ["wer", "cer", "ter"])
def test_an_error_rate_is_subtracted_as_a_reward_and_a_missing_end_is_an_error(name):
    example = seqcritic.Example(1, "", ("a dog runs home",))
    outputs = [Output(example.references[0], ended) for ended in (True, False)]
    outputs += [Output("a cat sits", True), Output("", True)]
    found = seqcritic.MetricReward([example], {name: 1.0})(outputs, [example] * 4)
    assert 0 == found[0] > found[1] > found[2] > found[3] >= -1


def test_word_rates_say_that_they_do_not_suit_an_unspaced_script():
    found = seqcritic.score(["一只狗在跑"], [["一只猫在跑"]], "wer,cer")
    assert found.scores == pytest.approx({"wer": 100, "cer": 20})
    assert "use cer" in found.notes[0]


@given(corpora([*WORDS, "\n", "\n", "."], 2))
def test_rouge_lsum_and_the_mean_equal_rouge_score(corpus):
    names = "summary-rouge@mean,rougeLsum@mean@lines,rougeLsum@best@lines"
    found = seqcritic.score(*corpus, names)
    theirs = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"], use_stemmer=True)
    for i, (output, references) in enumerate(zip(*corpus, strict=True)):
        each = [[100 * s.fmeasure for s in theirs.score(r, output).values()] for r in references]
        expected = [*np.mean(each, 0), np.max(each, 0)[-1]]
        assert [scores[i] for scores in found.per_item.values()] == pytest.approx(expected)
    assert "porter,mean|" in found.signature
    assert "porter,best|" in found.signature


def test_rouge_lsum_finds_the_sentences_of_a_single_line():
    output = ["Mr. J. Lee left the U.S. on Monday.", 'He said "it isn\'t."', "Why?", "Ann stayed."]
    reference = ["Ann stayed in the U.S. with Mr. Lee!", "Why?", "It isn't.", "On Monday he left."]
    theirs = RougeScorer(["rougeLsum"], use_stemmer=True)
    expected = theirs.score("\n".join(reference), "\n".join(output))["rougeLsum"].fmeasure
    found = seqcritic.score(
        [" ".join(output)], [[" ".join(reference)]], "rougeLsum,summary-rouge-l"
    )
    assert found.scores["summary-rouge-lsum"] == pytest.approx(100 * expected)
    assert found.scores["summary-rouge-lsum"] > found.scores["summary-rouge-l"]


@pytest.mark.parametrize("name", ["ter", "rougeLsum"])
def test_a_text_too_long_to_align_is_refused(name):
    with pytest.raises(seqcritic.InputError, match="up to 10,000 words at once, and met 10,001"):
        seqcritic.score(["word " * 10_001], [["a word"]], name)


def test_arguments_keep_their_spelling_and_pass_through_a_short_name():
    assert metric_names("CHAIR@C:\\My_Lists\\a.txt") == [
        "chair-s@C:\\My_Lists\\a.txt",
        "chair-i@C:\\My_Lists\\a.txt",
    ]


@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("chair-s", "chair-s@OBJECTS[@INSTANCES...]"),
        ("summary-rouge-1@max", "summary-rouge-1[@best|mean]"),
        ("nli@", "nli@MODEL[@LABEL]"),
        ("wer@words", "wer"),
    ],
)
def test_wrong_arguments_are_refused_with_the_usage(name, usage):
    with pytest.raises(seqcritic.InputError) as refusal:
        metric_names(name)
    assert str(refusal.value).endswith(f"write it as {usage}")
