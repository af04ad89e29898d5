"""ROUGE-L (Lin, 2004), as coco-caption computes it."""

import numpy as np
from numba import njit

from seqcritic.metrics.sentences import Floats, Ints, References, Sentences

BETA = 1.2


class RougeL:
    def __init__(self, references: References) -> None:
        self.references = references

    def statistics(self, outputs: Sentences, items: Ints) -> Floats:
        statistics = np.ones((len(outputs), 2))  # score, 1
        references = self.references.sentences
        _rouge(
            outputs.words,
            outputs.starts,
            references.words,
            references.starts,
            self.references.starts,
            items,
            np.empty(outputs.lengths.max(initial=0), np.int64),
            statistics,
        )
        return statistics

    def score(self, statistics: Floats) -> Floats:
        return statistics[..., 0] / statistics[..., 1]


@njit(cache=True)
def common_subsequence(a: Ints, b: Ints, row: Ints) -> int:
    """Length of the longest common subsequence. `row` is scratch space as long as `a`."""
    for i in range(len(a)):
        row[i] = 0
    left = 0
    for word in b:
        left = diagonal = 0
        for i in range(len(a)):
            above = row[i]
            left = diagonal + 1 if a[i] == word else max(left, above)
            row[i], diagonal = left, above
    return left


@njit(cache=True)
def _rouge(
    words: Ints,
    starts: Ints,
    ref_words: Ints,
    ref_starts: Ints,
    item_starts: Ints,
    items: Ints,
    row: Ints,
    statistics: Floats,
) -> None:
    for output in range(len(items)):
        candidate = words[starts[output] : starts[output + 1]]
        precision = recall = 0.0  # Each takes its own best reference.
        for ref in range(item_starts[items[output]], item_starts[items[output] + 1]):
            reference = ref_words[ref_starts[ref] : ref_starts[ref + 1]]
            common = common_subsequence(candidate, reference, row)
            if common:
                precision = max(precision, common / len(candidate))
                recall = max(recall, common / len(reference))
        weighted = recall + BETA * BETA * precision
        statistics[output, 0] = (1 + BETA * BETA) * precision * recall / weighted if recall else 0.0
