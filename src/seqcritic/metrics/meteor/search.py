"""The beam search for an alignment: a set of matches that uses no word twice.

It walks along the reference, and prefers more covered words, then fewer chunks, then a smaller
distance between the matches' starts. Published scores come from this search and not from the
best alignment, so its width, its ties and its ways of counting are the original's.
"""

from typing import NamedTuple

import numpy as np

from seqcritic.metrics.meteor.matching import (
    EXACT,
    MATCHER,
    OUT_LENGTH,
    OUT_START,
    REF_LENGTH,
    REF_START,
    Matches,
)
from seqcritic.metrics.sentences import Ints, kernel

BEAM = 40
NONE = -1
# One cost holds all three criteria. Its lowest bits are the distance.
_CHUNK, _COVERED = 1 << 28, -(1 << 45)
# A path's fields. _CHUNK_END is where in the output an open chunk would go on.
_COST, _REF_END, _CHUNK_END, _USED = range(4)  # A bit for each output word, from _USED on.


class Workspace(NamedTuple):
    """Kernels allocate nothing."""

    first_match: Ints  # [reference words], of those that start at each
    next_match: Ints  # [matches], the next that starts at the same word
    out_cover: Ints  # [output words], how many matches hold each
    ref_cover: Ints  # [reference words]
    paths: Ints  # [2, BEAM, fields], before and after a step
    costs: Ints  # [BEAM], ascending, of the best moves of this step so far
    moves: Ints  # [reference words, BEAM], each as match * BEAM + path
    chosen: Ints  # [reference words], the result

    @classmethod
    def sized(cls, words: int, matches: int) -> Workspace:
        fields = _USED + words // 64 + 1
        shapes = words, matches, words, words, (2, BEAM, fields), BEAM, (words, BEAM), words
        return cls(*(np.empty(shape, np.int64) for shape in shapes))


@kernel
def align(matches: Matches, out_length: int, ref_length: int, space: Workspace) -> int:
    """List the alignment's matches in `space.chosen`, last first. Returns how many."""
    _index_matches(matches, out_length, ref_length, space)
    paths, following = space.paths[0], space.paths[1]
    fields = _USED + out_length // 64 + 1
    for field in range(fields):
        paths[0, field] = 0
    paths[0, _CHUNK_END], size = NONE, 1
    for word in range(ref_length):
        size = _best_moves(matches, word, paths, size, space)
        for rank in range(size):
            match, parent = divmod(space.moves[word, rank], BEAM)
            for field in range(fields):
                following[rank, field] = paths[parent, field]
            following[rank, _COST] = space.costs[rank]
            if match != NONE:
                _take(following[rank], matches[match])
            elif word >= paths[parent, _REF_END]:
                following[rank, _CHUNK_END] = NONE
        paths, following = following, paths

    best = 0
    for rank in range(size):
        paths[rank, _COST] += _CHUNK * (paths[rank, _CHUNK_END] != NONE)
        if paths[rank, _COST] < paths[best, _COST]:
            best = rank
    count = 0
    for word in range(ref_length - 1, -1, -1):
        match, best = divmod(space.moves[word, best], BEAM)
        if match != NONE:
            space.chosen[count], count = match, count + 1
    return count


@kernel
def _index_matches(matches: Matches, out_length: int, ref_length: int, space: Workspace) -> None:
    for word in range(max(out_length, ref_length)):
        space.first_match[word], space.out_cover[word], space.ref_cover[word] = NONE, 0, 0
    for number in range(len(matches) - 1, -1, -1):
        match = matches[number]
        space.next_match[number] = space.first_match[match[REF_START]]
        space.first_match[match[REF_START]] = number
        for offset in range(match[OUT_LENGTH]):
            space.out_cover[match[OUT_START] + offset] += 1
        for offset in range(match[REF_LENGTH]):
            space.ref_cover[match[REF_START] + offset] += 1


@kernel
def _best_moves(matches: Matches, word: int, paths: Ints, size: int, space: Workspace) -> int:
    """Each path takes a match that starts at this reference word, or none. Returns how many."""
    first, moves, kept = space.first_match[word], space.moves[word], 0
    is_forced = first != NONE and _has_no_rival(matches[first], space)
    for parent in range(size):
        path = paths[parent]
        cost, chunk_end, number = path[_COST], path[_CHUNK_END], first
        if word < path[_REF_END]:  # Within a phrase that it has matched.
            kept = _offer(space.costs, moves, kept, cost, NONE * BEAM + parent)
            continue
        while number != NONE:
            match = matches[number]
            if _is_free(path, match):
                ends_chunk = chunk_end != NONE and chunk_end != match[OUT_START]
                added = _COVERED * _covered(match) + _CHUNK * ends_chunk
                kept = _offer(space.costs, moves, kept, cost + added, number * BEAM + parent)
                # A match's distance counts against the moves tried after it, and not its own.
                cost += abs(match[OUT_START] - word)
            number = space.next_match[number]
        if not is_forced:
            cost += _CHUNK * (chunk_end != NONE)
            kept = _offer(space.costs, moves, kept, cost, NONE * BEAM + parent)
    return kept


@kernel
def _offer(costs: Ints, moves: Ints, kept: int, cost: int, move: int) -> int:
    """Insert a move among the best, after its equals. Returns how many are kept."""
    if kept == BEAM and cost >= costs[BEAM - 1]:
        return kept
    rank = min(kept, BEAM - 1)
    while rank > 0 and costs[rank - 1] > cost:
        costs[rank], moves[rank] = costs[rank - 1], moves[rank - 1]
        rank -= 1
    costs[rank], moves[rank] = cost, move
    return min(kept + 1, BEAM)


@kernel
def _covered(match: Matches) -> int:
    """An inexact match counts half its words on each side, rounded down: one word counts 0."""
    if match[MATCHER] == EXACT:
        return 2
    return match[OUT_LENGTH] // 2 + match[REF_LENGTH] // 2


@kernel
def _has_no_rival(match: Matches, space: Workspace) -> bool:
    rivals = 0
    for offset in range(match[OUT_LENGTH]):
        rivals += space.out_cover[match[OUT_START] + offset] - 1
    for offset in range(match[REF_LENGTH]):
        rivals += space.ref_cover[match[REF_START] + offset] - 1
    return rivals == 0


@kernel
def _is_free(path: Ints, match: Matches) -> bool:
    used = 0
    for word in range(match[OUT_START], match[OUT_START] + match[OUT_LENGTH]):
        used |= path[_USED + (word >> 6)] & (1 << (word & 63))
    return used == 0


@kernel
def _take(path: Ints, match: Matches) -> None:
    path[_REF_END] = match[REF_START] + match[REF_LENGTH]
    path[_CHUNK_END] = match[OUT_START] + match[OUT_LENGTH]
    for word in range(match[OUT_START], path[_CHUNK_END]):
        path[_USED + (word >> 6)] |= 1 << (word & 63)
