"""Texts as arrays of word and n-gram hashes, the form that every compiled metric reads.

Hashes, unlike vocabulary ids, mean the same in every corpus and leave no word unknown. With 60
bits, two of a corpus's n-grams are as good as certain to differ.
"""

from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

ORDERS = 4
ORDER_BITS = 7  # An n-gram's key holds its order, less one, in these bits.

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class _WordHashes(dict[str, int]):
    def __missing__(self, word: str) -> int:
        if len(self) > 1_000_000:
            self.clear()
        data = word.encode(errors="surrogatepass")
        self[word] = int.from_bytes(blake2b(data, digest_size=8).digest(), "little", signed=True)
        return self[word]


_hash_word = _WordHashes().__getitem__


class Ngrams(NamedTuple):
    """Sentence i owns keys[starts[i]:starts[i + 1]]: distinct, in order of first use."""

    keys: Ints
    counts: Ints
    starts: Ints


class Sentences:
    """Sentence i is words[starts[i]:starts[i + 1]]."""

    def __init__(self, rows: Sequence[Sequence[str]], orders: int = ORDERS) -> None:
        self.orders = orders
        self.starts: Ints = np.fromiter(accumulate(map(len, rows), initial=0), np.int64)
        hashes = map(_hash_word, chain.from_iterable(rows))
        self.words: Ints = np.fromiter(hashes, np.int64, self.starts[-1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def ngrams(self) -> Ngrams:
        size = self.orders * len(self.words)
        keys, counts = np.empty(size, np.int64), np.empty(size, np.int64)
        starts = np.zeros_like(self.starts)
        _count_ngrams(self.words, self.starts, self.orders, self.table(), keys, counts, starts)
        return Ngrams(keys[: starts[-1]], counts[: starts[-1]], starts)

    def table(self) -> Ints:
        """Room to index any one sentence's n-grams."""
        return empty_table(self.orders * self.lengths.max(initial=0))


def empty_table(capacity: int) -> Ints:
    """A hash table of positions in an array of keys. Sparse, so that a first probe decides."""
    return np.full(1 << int(max(4 * capacity, 1024)).bit_length(), -1, np.int64)


@njit(cache=True, inline="always")
def slot_of(table: Ints, keys: Ints, key: int, first: int, end: int) -> int:
    """The slot that holds the position of `key` in keys[first:end], or a free one.

    Positions outside that range count as free, so one table serves sentence after sentence
    without being cleared.
    """
    mask = len(table) - 1
    slot = (key >> 3) & mask
    while first <= table[slot] < end and keys[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@njit(cache=True, inline="always")
def position_of(table: Ints, keys: Ints, key: int, first: int, end: int) -> int:
    """Where `key` is in keys[first:end], or -1."""
    position = table[slot_of(table, keys, key, first, end)]
    return position if first <= position < end else -1


@njit(cache=True)
def index_keys(table: Ints, keys: Ints, first: int, end: int) -> None:
    """Make keys[first:end] findable. The table may hold only positions below `first`."""
    for position in range(first, end):
        table[slot_of(table, keys, keys[position], first, end)] = position


@njit(cache=True)
def _count_ngrams(
    words: Ints, word_starts: Ints, orders: int, table: Ints, keys: Ints, counts: Ints, starts: Ints
) -> None:
    end = 0
    for sentence in range(len(word_starts) - 1):
        first, last_word = end, word_starts[sentence + 1]
        for word in range(word_starts[sentence], last_word):
            state = 0
            for order in range(min(orders, last_word - word)):
                state = (state ^ words[word + order]) * 0x2545F4914F6CDD1D
                state ^= (state >> 32) & 0xFFFFFFFF
                key = (state & 0x7FFFFFFFFFFFFFF8) | order
                slot = slot_of(table, keys, key, first, end)
                if table[slot] >= first:
                    counts[table[slot]] += 1
                else:
                    table[slot], keys[end], counts[end] = end, key, 1
                    end += 1
        starts[sentence + 1] = end
