"""Phrases as 64-bit keys: a hash of the text, with the number of words in the lowest bits."""

from seqcritic.metrics.sentences import Ints, kernel

LONGEST = 7  # Words in a phrase of the table. It is also the mask for a key's length.
_SPACE, _NEWLINE = b" \n"
_OFFSET, _PRIME = 0x4BF29CE484222325, 0x100000001B3  # FNV-1a, from a positive offset.


@kernel
def line_keys(text: bytes, keys: Ints) -> None:
    """The key of each whole line."""
    line, state, words = 0, _OFFSET, 1
    for byte in text:
        if byte == _NEWLINE:
            keys[line] = _key(state, words)
            line, state, words = line + 1, _OFFSET, 1
        else:
            state, words = (state ^ byte) * _PRIME, words + (byte == _SPACE)


@kernel
def phrase_keys(text: bytes, keys: Ints) -> None:
    """keys[n - 1, w] for the n words from word w on. Those that overrun their line are left."""
    word = 0
    for first in range(len(text)):
        if _is_gap(text[first]) or (first > 0 and not _is_gap(text[first - 1])):
            continue
        state, words = _OFFSET, 0
        for position in range(first, len(text)):
            byte = text[position]
            if _is_gap(byte):
                words += 1
                keys[words - 1, word] = _key(state, words)
                if byte == _NEWLINE or words == LONGEST:
                    break
            state = (state ^ byte) * _PRIME
        word += 1


@kernel
def _is_gap(byte: int) -> bool:
    return byte in (_SPACE, _NEWLINE)


@kernel
def _key(state: int, words: int) -> int:
    mixed = state ^ ((state >> 32) & 0xFFFFFFFF)  # Tables are indexed by the low bits.
    return (mixed & ~LONGEST) | min(words, LONGEST)
