"""Translation edit rate (Snover et al., 2006), with Tercom's search as sacrebleu runs it.

Moving a phrase costs one edit. The best moves are sought greedily, and the limits and the order of
preference below all change the count, so they are part of the metric.
"""

import math

import numpy as np

from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.error_rates import unspaced_notes
from seqcritic.metrics.pairs import Pairs, pair_table, ratio
from seqcritic.metrics.sentences import Floats, Ints, Table, kernel

LONGEST_PHRASE = 10
FARTHEST_MOVE = 50
MOST_TRIES = 1000  # For one pair of texts.
BAND = 25  # An alignment stays this near the diagonal.
UNREACHED = 1 << 30


def _words(text: str) -> list[str]:
    return text.lower().split()


class Ter(Metric):
    """The fewest edits to any reference, over the references' mean length."""

    settings = "ter:lower-case,with-punctuation"

    def __init__(self, references: References) -> None:
        self.references, self.notes = references, unspaced_notes(references)

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        pairs = Pairs(self.references, items)
        ours, theirs = outputs.split(_words), self.references.texts.split(_words)
        lengths, edits = theirs.lengths[pairs.refs], np.empty(len(pairs.refs))
        table = pair_table(int(ours.lengths.max()), int(lengths.max()), "ter")
        scratch = np.empty((5, max(table.shape)), np.int64)
        texts = ours.words, ours.starts, theirs.words, theirs.starts
        _count(*texts, pairs.outputs, pairs.refs, table, scratch, edits)
        return np.stack([-pairs.highest(-edits), pairs.mean(lengths.astype(float))], 1)

    def score(self, statistics: Floats) -> Floats:
        edits, length = statistics[..., 0], statistics[..., 1]
        return np.where(length > 0, ratio(edits, length), edits > 0)


@kernel
def _count(
    words: Ints,
    starts: Ints,
    ref_words: Ints,
    ref_starts: Ints,
    outputs: Ints,
    refs: Ints,
    table: Table,
    scratch: Ints,
    edits: Floats,
) -> None:
    for pair in range(len(outputs)):
        output = words[starts[outputs[pair]] : starts[outputs[pair] + 1]]
        reference = ref_words[ref_starts[refs[pair]] : ref_starts[refs[pair] + 1]]
        edits[pair] = _edits(output, reference, table, scratch)


@kernel
def _edits(output: Ints, reference: Ints, table: Table, scratch: Ints) -> int:
    n, m = len(output), len(reference)
    if n == 0 or m == 0:
        return n + m
    current, moved = scratch[0, :n], scratch[1, :n]
    wrong, ref_wrong, place_of = scratch[2], scratch[3], scratch[4]
    for i in range(n + 1):
        for j in range(m + 1):
            table[i, j] = UNREACHED if i else j
    _move(output, 0, 0, 0, current)
    moves = tries = 0
    while True:
        distance = _distance(current, reference, table)
        _align(current, reference, table, wrong, ref_wrong, place_of)
        best = (0, 0, 0, 0)  # Edits saved, length, -first, -target: each the higher the better.
        for first in range(n):
            for j in range(max(first - FARTHEST_MOVE, 0), min(first + FARTHEST_MOVE + 1, m)):
                errors = ref_errors = 0
                for length in range(1, min(LONGEST_PHRASE, n - first, m - j) + 1):
                    if current[first + length - 1] != reference[j + length - 1]:
                        break
                    errors += wrong[first + length - 1]
                    ref_errors += ref_wrong[j + length - 1]
                    if not (errors and ref_errors) or first <= place_of[j] < first + length:
                        continue
                    tried = -1
                    for before in range(j - 1, j + length):
                        target = place_of[before] + 1 if before >= 0 else 0
                        if target != tried:
                            _move(current, first, length, target, moved)
                            saved = distance - _distance(moved, reference, table)
                            if (saved, length, -first, -target) > best:
                                best = (saved, length, -first, -target)
                            tried, tries = target, tries + 1
                    if tries >= MOST_TRIES:
                        return moves + distance
        if best[0] == 0:
            return moves + distance
        _move(current, -best[2], best[1], -best[3], moved)
        current, moved, moves = moved, current, moves + 1


@kernel
def _move(words: Ints, first: int, length: int, target: int, moved: Ints) -> None:
    """Put a phrase before the word at `target`. A target within it is where it then begins."""
    begin = target - length if target > first + length else min(target, len(words) - length)
    for i in range(len(words)):
        if begin <= i < begin + length:
            moved[i] = words[first + i - begin]
        else:
            other = i if i < begin else i - length  # Its place among the other words.
            moved[i] = words[other if other < first else other + length]


@kernel
def _distance(words: Ints, reference: Ints, table: Table) -> int:
    """Levenshtein's, within the band. The table's first row and all outside the band are set."""
    n, m = len(words), len(reference)
    slope = m / n
    band = math.ceil(slope / 2 + BAND) if slope > 2 * BAND else BAND
    for i in range(1, n + 1):
        middle = int(i * slope)
        for j in range(max(middle - band, 0), min(middle + band, m + 1)):
            cost = table[i - 1, j] + 1
            if j:
                replaced = table[i - 1, j - 1] + (words[i - 1] != reference[j - 1])
                cost = min(cost, replaced, table[i, j - 1] + 1)
            table[i, j] = cost
    return table[n, m]


@kernel
def _align(
    words: Ints, reference: Ints, table: Table, wrong: Ints, ref_wrong: Ints, place_of: Ints
) -> None:
    """Which words of each are edited, and the output's word at or before each reference word."""
    i, j = len(words), len(reference)
    while i or j:
        differ = i > 0 and j > 0 and words[i - 1] != reference[j - 1]
        if i and j and table[i, j] == table[i - 1, j - 1] + differ:
            i, j = i - 1, j - 1
            wrong[i], ref_wrong[j], place_of[j] = differ, differ, i
        elif i and (j == 0 or table[i, j] == table[i - 1, j] + 1):
            i -= 1
            wrong[i] = 1
        else:
            j -= 1
            ref_wrong[j], place_of[j] = 1, i - 1
