"""Texts as arrays of word and n-gram hashes, the form that every compiled metric reads.

Hashes, unlike vocabulary ids, mean the same in every corpus and leave no word unknown. With 60
bits, two of a corpus's n-grams are as good as certain to differ. Runs store these hashes, so
changing them changes the run format.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

ORDERS = 4
ORDER_BITS = 7  # An n-gram's key holds its order, less one, in these bits.
EOS_HASH = 0x454F53

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Table = NDArray[np.int32]


def kernel[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    # Kernels allocate nothing, so they can do without reference counting, which triples their time.
    compiled = njit(_nrt=False, error_model="numpy")(function)
    with suppress(RuntimeError):  # With no folder to write to, each process compiles for itself.
        compiled.enable_caching()
    return compiled


class Ngrams(NamedTuple):
    """Sentence i owns keys[starts[i]:starts[i + 1]]: distinct, in order of first use."""

    keys: Ints
    counts: Ints
    starts: Ints


class Sentences:
    """Sentence i is words[starts[i]:starts[i + 1]]."""

    def __init__(
        self, lines: Sequence[str], ended: Sequence[bool] = (), orders: int = ORDERS
    ) -> None:
        """Each line is tokens between spaces. Those marked `ended` get an EOS token."""
        self.orders = orders
        text = "\n".join([*lines, ""]).encode(errors="surrogatepass")
        words = np.empty(len(text) // 2 + len(lines), np.int64)
        self.starts: Ints = np.zeros(len(lines) + 1, np.int64)
        self.lengths: Ints = np.empty(len(lines), np.int64)
        self._longest = _hash_words(text, bytes(map(bool, ended)), words, self.starts, self.lengths)
        self.words: Ints = words[: self.starts[-1]]

    @cached_property
    def ngrams(self) -> Ngrams:
        size = self.orders * len(self.words)
        keys, counts = np.empty(size, np.int64), np.empty(size, np.int64)
        starts = np.zeros(len(self.starts), np.int64)
        _count_ngrams(self.words, self.starts, self.orders, self.table(), keys, counts, starts)
        return Ngrams(keys[: starts[-1]], counts[: starts[-1]], starts)

    def table(self) -> Table:
        """Room to index any one sentence's n-grams."""
        return empty_table(self.orders * self._longest)


def empty_table(capacity: int) -> Table:
    """A hash table of positions in an array of keys. Sparse, so that a first probe decides."""
    table = np.empty(1 << int(max(4 * capacity, 1024)).bit_length(), np.int32)
    table.fill(-1)
    return table


@kernel
def slot_of(table: Table, keys: Ints, key: int, first: int) -> int:
    """The slot that holds the position of `key` in keys[first:], or a free one.

    Positions below `first` count as free, so one table serves sentence after sentence without
    being cleared.
    """
    mask = len(table) - 1
    slot = (key >> 3) & mask
    while table[slot] >= first and keys[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def position_of(table: Table, keys: Ints, key: int, first: int) -> int:
    """Where `key` is in keys[first:], or -1."""
    position = table[slot_of(table, keys, key, first)]
    return position if position >= first else -1


@kernel
def index_keys(table: Table, keys: Ints, first: int, end: int) -> None:
    """Make keys[first:end] findable. The table may hold only positions below `first`."""
    for position in range(first, end):
        table[slot_of(table, keys, keys[position], first)] = position


@kernel
def _mix(state: int, value: int) -> int:
    state = (state ^ value) * 0x2545F4914F6CDD1D
    return state ^ ((state >> 32) & 0xFFFFFFFF)


@kernel
def _hash_words(text: bytes, ended: bytes, words: Ints, starts: Ints, lengths: Ints) -> int:
    """Returns the longest length."""
    count = sentence = state = longest = 0
    for i in range(len(text)):
        if text[i] != 32 and text[i] != 10:
            state = _mix(state, text[i] + 256)
            continue
        if state:
            words[count], count, state = state, count + 1, 0
        if text[i] == 10:
            if sentence < len(ended) and ended[sentence]:
                words[count], count = EOS_HASH, count + 1
            starts[sentence + 1], lengths[sentence] = count, count - starts[sentence]
            longest, sentence = max(longest, lengths[sentence]), sentence + 1
    return longest


@kernel
def _count_ngrams(
    words: Ints,
    word_starts: Ints,
    orders: int,
    table: Table,
    keys: Ints,
    counts: Ints,
    starts: Ints,
) -> None:
    end = 0
    for sentence in range(len(word_starts) - 1):
        first, last_word = end, word_starts[sentence + 1]
        for word in range(word_starts[sentence], last_word):
            state = 0x1E3779B97F4A7C15
            for order in range(min(orders, last_word - word)):
                state = _mix(state, words[word + order])
                key = (state & 0x7FFFFFFFFFFFFFF8) | order
                slot = slot_of(table, keys, key, first)
                if table[slot] >= first:
                    counts[table[slot]] += 1
                else:
                    table[slot], keys[end], counts[end] = end, key, 1
                    end += 1
        starts[sentence + 1] = end
