"""METEOR's English data, loaded once, and texts prepared with it for the matchers."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, chain, count
from typing import NamedTuple

import numpy as np

from seqcritic.metrics.meteor.lexicon import Lexicon, Vocabulary
from seqcritic.metrics.meteor.normalizer import Normalizer
from seqcritic.metrics.meteor.paraphrases import Paraphrases, load_paraphrases
from seqcritic.metrics.meteor.phrases import LONGEST, phrase_keys
from seqcritic.metrics.meteor.resources import word_list
from seqcritic.metrics.sentences import Ints, kernel, position_of

_CELLS = 8  # Of 64 bits, for each word, in a segment's Bloom filter.


class Segments(NamedTuple):
    """Segment i is words[starts[i]:starts[i + 1]]."""

    words: Ints  # Places in the vocabulary.
    starts: Ints
    phrases: Ints  # [LONGEST, words], keys; 0 past the end of the segment
    sources: Ints  # [LONGEST, words], each phrase's place among the table's sources, or -1
    filters: Ints  # [words * _CELLS]


class English:
    def __init__(self) -> None:
        self._normalize = Normalizer(word_list("nonbreaking/english.prefixes"))
        self._lexicon = Lexicon()
        self.paraphrases = load_paraphrases()

    def prepare(self, texts: Sequence[str]) -> tuple[Segments, Vocabulary]:
        lines = list(map(self._normalize, texts))
        words = list(chain.from_iterable(lines))
        places = dict(zip(dict.fromkeys(words), count()))
        segments = Segments(
            words=np.fromiter(map(places.__getitem__, words), np.int64, len(words)),
            starts=np.fromiter(accumulate(map(len, lines), initial=0), np.int64),
            phrases=np.zeros((LONGEST, len(words)), np.int64),
            sources=np.full((LONGEST, len(words)), -1, np.int64),
            filters=np.zeros(_CELLS * len(words), np.int64),
        )
        phrase_keys("\n".join([*map(" ".join, lines), ""]).encode(), segments.phrases)
        _index_phrases(segments, self.paraphrases)
        return segments, self._lexicon.vocabulary(list(places))


@cache
def english() -> English:
    return English()


@kernel
def may_hold(filters: Ints, first: int, end: int, key: int) -> bool:
    """False if the segment words[first:end], which is not empty, lacks this phrase."""
    cell, bit = _filter_bit(first, end, key)
    return filters[cell] & bit != 0


@kernel
def _filter_bit(first: int, end: int, key: int) -> tuple[int, int]:
    fraction = (key >> 32) & 0xFFFFFFFF
    cell = _CELLS * first + ((fraction * _CELLS * (end - first)) >> 32)
    return cell, 1 << ((key >> 3) & 63)


@kernel
def _index_phrases(segments: Segments, paraphrases: Paraphrases) -> None:
    for segment in range(len(segments.starts) - 1):
        first, end = segments.starts[segment], segments.starts[segment + 1]
        for extra in range(LONGEST):
            for word in range(first, end - extra):
                key = segments.phrases[extra, word]
                source = position_of(paraphrases.table, paraphrases.sources, key, 0)
                segments.sources[extra, word] = source
                cell, bit = _filter_bit(first, end, key)
                segments.filters[cell] |= bit
