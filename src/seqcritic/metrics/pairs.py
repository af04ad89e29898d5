"""Comparing each output with each of its references, for metrics that keep the best one."""

import numpy as np
from numpy.typing import NDArray

from seqcritic.errors import InputError
from seqcritic.metrics.base import References
from seqcritic.metrics.sentences import (
    ORDER_BITS,
    Floats,
    Ints,
    Ngrams,
    Sentences,
    Table,
    index_keys,
    kernel,
    position_of,
)

MAX_ALIGNED_WORDS = 10_000


class Pairs:
    """Pair p sets sentence outputs[p] against reference refs[p]."""

    def __init__(self, references: References, items: Ints) -> None:
        counts = references.starts[items + 1] - references.starts[items]
        self._firsts = np.cumsum(counts) - counts
        self.outputs = np.repeat(np.arange(len(items), dtype=np.int64), counts)
        offsets = references.starts[items] - self._firsts
        self.refs = np.arange(len(self.outputs), dtype=np.int64) + offsets[self.outputs]

    def highest(self, values: Floats) -> Floats:
        """[pairs] to [outputs]"""
        return np.maximum.reduceat(values, self._firsts)

    def mean(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._firsts) / np.bincount(self.outputs)

    def best(self, values: Floats) -> Ints:
        """Each output's first pair with the highest value."""
        return np.lexsort((-values, self.outputs))[self._firsts]

    def ngrams(self, outputs: Sentences, references: Sentences) -> Floats:
        """[pairs, 3, orders]: n-grams in both, in the output and in the reference."""
        counts = np.zeros((len(self.refs), 3, outputs.orders))
        table = outputs.table()
        _overlap(outputs.ngrams, references.ngrams, self.outputs, self.refs, table, counts)
        lengths = np.stack([outputs.lengths[self.outputs], references.lengths[self.refs]], 1)
        counts[:, 1:] = np.maximum(lengths[..., None] - np.arange(outputs.orders), 0)
        return counts

    def subsequences(self, outputs: Sentences, references: Sentences) -> Floats:
        """[pairs, 3]: words in the longest common subsequence, the output and the reference."""
        counts = np.zeros((len(self.refs), 3))
        counts[:, 1], counts[:, 2] = outputs.lengths[self.outputs], references.lengths[self.refs]
        _subsequences(
            outputs.words,
            outputs.starts[self.outputs],
            outputs.starts[self.outputs + 1],
            references.words,
            references.starts[self.refs],
            references.starts[self.refs + 1],
            np.empty(outputs.lengths.max(initial=0), np.int64),
            counts,
        )
        return counts


def pair_table(rows: int, columns: int, metric: str) -> Table:
    """Room to align two texts of so many words."""
    if (longest := max(rows, columns)) > MAX_ALIGNED_WORDS:
        raise InputError(
            f"{metric} aligns up to {MAX_ALIGNED_WORDS:,} words at once, and met {longest:,}. "
            "Look for lost line breaks, or score the text in parts."
        )
    return np.empty((rows + 1, columns + 1), np.int32)


def ratio(top: Floats, bottom: Floats | NDArray[np.signedinteger]) -> Floats:
    """0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


def f_score(precision: Floats, recall: Floats, beta: float = 1.0) -> Floats:
    return ratio((1 + beta**2) * precision * recall, beta**2 * precision + recall)


@kernel
def _overlap(
    outputs: Ngrams, references: Ngrams, left: Ints, right: Ints, table: Table, counts: Floats
) -> None:
    for pair in range(len(left)):
        first, end = outputs.starts[left[pair]], outputs.starts[left[pair] + 1]
        if pair == 0 or left[pair] != left[pair - 1]:
            index_keys(table, outputs.keys, first, end)
        for j in range(references.starts[right[pair]], references.starts[right[pair] + 1]):
            i = position_of(table, outputs.keys, references.keys[j], first)
            if i >= 0:
                shared = min(outputs.counts[i], references.counts[j])
                counts[pair, 0, outputs.keys[i] & ORDER_BITS] += shared


@kernel
def _subsequences(
    words: Ints,
    firsts: Ints,
    ends: Ints,
    ref_words: Ints,
    ref_firsts: Ints,
    ref_ends: Ints,
    row: Ints,
    counts: Floats,
) -> None:
    for pair in range(len(firsts)):
        first, length, left = firsts[pair], ends[pair] - firsts[pair], 0
        for i in range(length):
            row[i] = 0
        for j in range(ref_firsts[pair], ref_ends[pair]):
            left = diagonal = 0
            for i in range(length):
                above = row[i]
                left = diagonal + 1 if words[first + i] == ref_words[j] else max(left, above)
                row[i], diagonal = left, above
        counts[pair, 0] = left
