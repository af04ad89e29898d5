"""From alignments to the statistics that add up over a corpus, and from those to a score."""

import numpy as np
from numpy.typing import NDArray

from seqcritic.metrics.meteor.language import Segments
from seqcritic.metrics.meteor.lexicon import Vocabulary
from seqcritic.metrics.meteor.matching import (
    EXACT,
    FIELDS,
    MATCHER,
    OUT_LENGTH,
    OUT_START,
    REF_LENGTH,
    REF_START,
    Matches,
    find_matches,
)
from seqcritic.metrics.meteor.paraphrases import Paraphrases
from seqcritic.metrics.meteor.search import Workspace, align
from seqcritic.metrics.pairs import ratio
from seqcritic.metrics.sentences import Floats, Ints, kernel

# The paper's parameters for English. Weights are scaled to whole numbers, so that sums are exact.
ALPHA, BETA, GAMMA = 0.85, 0.2, 0.6
CONTENT, FUNCTION = 3, 1  # δ = 0.75
WEIGHTS = 5, 3, 4, 3  # 1, 0.6, 0.8 and 0.6: exact words, stems, synonyms and paraphrases

# Weighted matches and lengths; then chunks, and the matched words of both sides.
COLUMNS = 6
OUT_MATCHED, OUT_TOTAL, REF_MATCHED, REF_TOTAL, CHUNKS, MATCHED_WORDS = range(COLUMNS)

Flags = NDArray[np.bool_]


def score_of(statistics: Floats) -> Floats:
    precision = ratio(statistics[..., OUT_MATCHED], statistics[..., OUT_TOTAL])
    recall = ratio(statistics[..., REF_MATCHED], statistics[..., REF_TOTAL])
    mean = ratio(precision * recall, ALPHA * precision + (1 - ALPHA) * recall)
    fragmentation = ratio(statistics[..., CHUNKS], statistics[..., MATCHED_WORDS] / 2)
    return mean * (1 - GAMMA * fragmentation**BETA)


def pair_statistics(
    segments: Segments,
    vocabulary: Vocabulary,
    paraphrases: Paraphrases,
    pairs: Ints,  # [pairs, 2], an output's segment and a reference's
    ended: Flags,  # [pairs], or empty if the end of a sentence does not count
) -> Floats:
    statistics = np.zeros((len(pairs), COLUMNS))
    longest, done, room = int(np.diff(segments.starts).max()), 0, 1024
    while done < len(pairs):
        matches, space = np.empty((room, FIELDS), np.int32), Workspace.sized(longest, room)
        done = _align_pairs(
            segments, vocabulary, paraphrases, pairs, ended, done, matches, space, statistics
        )
        room *= 4
    return statistics


@kernel
def _align_pairs(
    segments: Segments,
    vocabulary: Vocabulary,
    paraphrases: Paraphrases,
    pairs: Ints,
    ended: Flags,
    first: int,
    matches: Matches,
    space: Workspace,
    statistics: Floats,
) -> int:
    """Returns the first pair whose matches do not fit, or else the number of pairs."""
    starts = segments.starts
    for pair in range(first, len(pairs)):
        output = starts[pairs[pair, 0]], starts[pairs[pair, 0] + 1]
        reference = starts[pairs[pair, 1]], starts[pairs[pair, 1] + 1]
        count = find_matches(segments, vocabulary, paraphrases, output, reference, matches)
        if count > len(matches):
            return pair
        out_words = segments.words[output[0] : output[1]]
        ref_words = segments.words[reference[0] : reference[1]]
        chosen = space.chosen[: align(matches[:count], len(out_words), len(ref_words), space)]
        row = statistics[pair]
        ends_together = _count(vocabulary.is_function, out_words, ref_words, matches, chosen, row)
        words = len(out_words) + len(ref_words)
        if len(ended):
            _count_end(ended[pair] and ends_together, row)
            words += 2
        if row[CHUNKS] == 1 and row[MATCHED_WORDS] == words:  # A whole match pays no penalty.
            row[CHUNKS] = 0
    return len(pairs)


@kernel
def _count(
    is_function: Ints, out_words: Ints, ref_words: Ints, matches: Matches, chosen: Ints, row: Floats
) -> bool:
    """Returns whether the last words of the two are matched with each other."""
    row[OUT_TOTAL] = WEIGHTS[EXACT] * _weight(is_function, out_words)
    row[REF_TOTAL] = WEIGHTS[EXACT] * _weight(is_function, ref_words)
    ends_together, out_start, ref_start = False, -1, -1
    for number in chosen:
        match = matches[number]
        out_end = match[OUT_START] + match[OUT_LENGTH]
        ref_end = match[REF_START] + match[REF_LENGTH]
        ends_together |= out_end == len(out_words) and ref_end == len(ref_words)
        row[CHUNKS] += out_end != out_start or ref_end != ref_start
        out_start, ref_start, weight = match[OUT_START], match[REF_START], WEIGHTS[match[MATCHER]]
        row[OUT_MATCHED] += weight * _weight(is_function, out_words[out_start:out_end])
        row[REF_MATCHED] += weight * _weight(is_function, ref_words[ref_start:ref_end])
        row[MATCHED_WORDS] += match[OUT_LENGTH] + match[REF_LENGTH]
    return ends_together


@kernel
def _count_end(is_matched: bool, row: Floats) -> None:
    """The end is one more content word on each side, which matches only as part of a chunk.

    As a chunk of its own, it would pay an empty output, and could cost more than being cut off.
    """
    weight = WEIGHTS[EXACT] * CONTENT
    row[OUT_TOTAL] += weight
    row[REF_TOTAL] += weight
    if is_matched:
        row[OUT_MATCHED] += weight
        row[REF_MATCHED] += weight
        row[MATCHED_WORDS] += 2


@kernel
def _weight(is_function: Ints, words: Ints) -> int:
    total = 0
    for word in words:
        total += FUNCTION if is_function[word] else CONTENT
    return total
