"""Measures of generated text that no reward asks for, each beside the references' own value."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from seqcritic.metrics.tokenizer import detokenize, tokenize

# What they are called in print, and their units.
MEASURES = {
    "dangling": "dangling endings, %",
    "cut_off": "cut off at the length limit, %",
    "empty": "without a word, %",
    "loops": "stuck in a loop, %",
    "repeats": "with a repeated 3-gram, %",
    "length": "mean length, words",
    "vocabulary": "different words",
    "distinct": "distinct outputs, %",
    "copied": "copied from training, %",
    "entropy": "word entropy, bits",
    "opening": "commonest opening, %",
}
# For data too small to show it. In any language, other such words come from the training text.
_NEVER_LAST = frozenset(["a", "an", "the", "and", "or", "of", "with", "its", "their"])
_OPENING_WORDS = 3
_LONGEST_LOOP = 8  # Words.


class TrainingText:
    """What the measures know of the training references. They are read once, on first use."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = texts

    @cached_property
    def known_and_dangling(self) -> tuple[set[int], set[str]]:
        """Each text's hash, and the words that a text does not end with."""
        uses: Counter[str] = Counter()
        endings: Counter[str] = Counter()
        known = set()
        for words in map(tokenize, self._texts):
            uses.update(words)
            endings.update(words[-1:])
            known.add(hash(" ".join(words)))
        rarely_last = {w for w, count in uses.items() if count >= 200 and endings[w] < count / 200}
        return known, rarely_last | {w for w in _NEVER_LAST if endings[w] <= uses[w] / 20}


class TextMeasures:
    def __init__(self, references: Sequence[Sequence[str]], training: TrainingText) -> None:
        self._training = training
        # One for each item, since several measures grow with the amount of text. In turn, since
        # some data sets keep an image's captions sorted.
        self._chosen = [texts[i % len(texts)] for i, texts in enumerate(references) if texts]

    @cached_property
    def _beside(self) -> dict[str, Any]:
        return {"references": self.of(self._chosen)} if self._chosen else {}

    def __call__(self, outputs: Sequence[str], complete: Sequence[bool] = ()) -> dict[str, Any]:
        return {"outputs": self.of(outputs, complete), **self._beside}

    def of(self, texts: Sequence[str], complete: Sequence[bool] = ()) -> dict[str, Any]:
        """`complete` is False where the length limit cut a text off."""
        known, never_last = self._training.known_and_dangling
        rows = [tokenize(text) for text in texts]
        joined = [" ".join(words) for words in rows]
        uses = Counter(word for words in rows for word in words)
        total, percent = uses.total(), 100 / len(rows)
        dangling = Counter(tuple(w[-2:]) for w in rows if w and w[-1] in never_last)
        openings = Counter(tuple(words[:_OPENING_WORDS]) for words in rows)
        return {
            "dangling": percent * dangling.total(),
            "cut_off": percent * complete.count(False),
            "empty": percent * rows.count([]),
            "loops": percent * sum(map(_loops, rows)),
            "repeats": percent * sum(map(_repeats, rows)),
            "length": total / len(rows),
            "vocabulary": len(uses),
            "distinct": percent * len(set(joined)),
            "copied": percent * sum(hash(text) in known for text in joined),
            "entropy": sum(count / total * math.log2(total / count) for count in uses.values()),
            "opening": percent * max(openings.values()),
            "openings": {detokenize(words): percent * n for words, n in openings.most_common(3)},
            "endings": {detokenize(words): percent * n for words, n in dangling.most_common(3)},
        }


def shown(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.1f}"


def _loops(words: list[str]) -> bool:
    """Does a word or a phrase come three times in a row?"""
    if len(set(words)) + 2 > len(words):
        return False
    for period in range(1, min(len(words) // 3, _LONGEST_LOOP) + 1):
        same = bytes(map(str.__eq__, words, words[period:], strict=False))
        if b"\1" * 2 * period in same:
            return True
    return False


def _repeats(words: list[str]) -> bool:
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(trigrams)) < len(trigrams)
