"""The caption tokenizer, against the Java original and its own promises."""

import json
import random
import time
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.tokenizer import ptbtokenizer as java

from common import TESTS, needs_program
from seqcritic.metrics import ptb, tokenizer
from seqcritic.metrics.tokenizer import detokenize, is_unspaced, tokenize

# Sentences written for this test, each with the tokens that pycocoevalcap gave for it.
FIXTURE = TESTS / "fixtures" / "tokenizer.jsonl"
CASES = [json.loads(line) for line in FIXTURE.read_text("utf-8").splitlines()]

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"][:30])
def test_matches_stored_java_output(case):
    assert tokenize(case["text"]) == case["tokens"].split()


@needs_program("java")
def test_matches_live_java_on_generated_captions():
    rng = random.Random(0)
    words = "dog|Man|a|B|no|etc|St|U.S.|can't|it’s|o'clock|5|1,000|3.5|t-shirt|café|gonna|AT&T"
    shapes = ["{}"] * 6 + ["{},", "{}.", "({})", '"{}"', "“{}”", "{}'s", "{}...", "{}?!", "${}"]

    def phrase():
        return rng.choice(shapes).format(rng.choice(words.split("|")))

    texts = ["A " + " ".join(phrase() for _ in range(6)) for _ in range(1000)]
    # The last caption is there because Java looks ahead into it.
    lines = java.PTBTokenizer().tokenize({0: [{"caption": t} for t in [*texts, "A dog"]]})[0]
    assert [tokenize(text) for text in texts] == [line.split() for line in lines[:-1]]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("一只狗，在跑。", "一 只 狗 在 跑"),
        ("穿T恤的2个人！！", "穿 t 恤 的 2 个 人"),
        ("3，4、「五」", "3 4 五"),
        ("狗（黑）", "狗 -lrb- 黑 -rrb-"),
        ("犬がボール・𠮷", "犬 が ボ ー ル 𠮷"),
        ("ｶﾞｽ", "ｶﾞ ｽ"),
        ("วิ่งไป", "วิ่ ง ไ ป"),
        ("ໝາ ឆ្កែ ခွေး", "ໝ າ ឆ្ កែ ခွေး"),
        ("Собака бежит.", "собака бежит"),
        ("कुत्ता दौड़ता है", "कुत्ता दौड़ता है"),
        ("كَلْب يجري", "كَلْب يجري"),
        ("می\u200cدود", "می\u200cدود"),
        ("개가 달린다.", "개가 달린다"),
    ],
)
def test_only_unspaced_scripts_are_split_into_characters(text, tokens):
    assert tokenize(text) == tokens.split()
    assert tokenize(detokenize(tokens.split())) == tokens.split()


def test_is_unspaced():
    assert all(map(is_unspaced, ["狗", "が", "ー", "วิ่", "𠮷"]))
    assert not any(map(is_unspaced, ["", "a", "é", "개", "。", "・", "小狗"]))


@pytest.mark.parametrize("space", ["\n", "\r", "\r\n", "\x0b", "\x0c", "\x85", "\u2028", "\t"])
def test_line_break_is_a_space(space):
    assert tokenize(f"a dog{space}runs") == ["a", "dog", "runs"]


def test_context_is_not_cached():
    assert tokenize("no. 5 says no. twice no. 6") == ["no.", "5", "says", "no", "twice", "no.", "6"]


def test_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(tokenizer, "_MAX_CACHED_CHUNKS", 10)
    words = [f"word{number}" for number in range(50)]
    assert tokenize(" ".join(words)) == words
    assert len(tokenizer._own_tokens) <= len(tokenizer._chunk_tokens) <= 10


@pytest.mark.parametrize("unit", ["-", ".", "a", "1", "a,", "a.", "a-", "a'", "<a", "é.1", "狗"])
def test_long_runs_finish_quickly(unit):
    start = time.process_time()
    detokenize(tokenize(unit * (20_000 // len(unit))))
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a dog runs",
        "the man's dog doesn't (or can't) run",
        "they're gonna pay $5 for 10% of AT&T",
        "y'all smile :)",
        "2只狗(黑)在跑",
    ],
)
def test_detokenize_restores_text(text):
    assert detokenize(tokenize(text)) == text


@quick
@given(st.text())
def test_any_text_gives_lower_case_tokens_without_spaces(text):
    tokens = tokenize(text)
    assert " ".join(tokens).lower().split() == tokens
    assert tokenize(text) == tokens  # Now from the cache.


@quick
@given(st.text("aeÉñüệが한й.,'- "))
def test_composed_and_decomposed_accents_agree(text):
    assert tokenize(unicodedata.normalize("NFD", text)) == tokenize(text)


@pytest.mark.parametrize("ending", ["", ".", ","])
@pytest.mark.parametrize("case", [str.lower, str.capitalize, str.upper])
def test_shortcut_for_plain_words_follows_the_rules(case, ending):
    for word in ["dog", "b", "mr", "etc", "wash", "mfg", "pty", "no", "gonna", "cannot"]:
        chunk = case(word) + ending
        assert ptb.split_chunk(chunk, "5") == ptb.apply_rules(chunk, "5")


@quick
@given(
    st.lists(st.sampled_from(["Dog's", "isn't", "(red)", "$5", "9%", "狗", "wanna", "St.", "a"]))
)
def test_tokens_survive_detokenize(words):
    tokens = tokenize(" ".join(words))
    assert tokenize(detokenize(tokens)) == tokens
