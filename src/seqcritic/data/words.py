"""Vocabularies of whole words, for tasks whose output must hold exactly the input's words.

A rare word is read as its shape, and decoding takes the word itself back from the input.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from seqcritic.data.vocabulary import Vocabulary

_ENDING = re.compile(r"(ing|ed|ly|ion|er|est|al|ous|ive|ble|y|s)$")


def shape_of(word: str) -> str:
    """With a space inside, no word can spell one."""
    if any(letter.isdigit() for letter in word):
        return "< number>"
    if not any(letter.isalpha() for letter in word):
        return "< mark>"
    ending = _ENDING.search(word)
    return "< Name>" if word[0].isupper() else f"< word{'-' + ending[0] if ending else ''}>"


class WholeWords(Vocabulary):
    banned: Sequence[int] = (Vocabulary.pad, Vocabulary.bos)

    @classmethod
    def learn(cls, counts: Counter[str], min_count: int, extra: Sequence[str] = ()) -> Self:
        folded: Counter[str] = Counter()
        for word, count in counts.items():
            folded[cls.fold(word)] += count
        shapes = {shape_of(word) for word in counts if folded[cls.fold(word)] < min_count}
        return cls([*extra, *sorted(shapes), *Vocabulary.from_counts(folded, min_count).words])

    @staticmethod
    def fold(word: str) -> str:
        return word

    def id_of(self, word: str) -> int:
        return self._id_of.get(self.fold(word)) or self._id_of.get(shape_of(word), self.unk)

    def encode(self, text: str) -> list[int]:
        return [*map(self.id_of, text.split()), self.eos]


class WordBag(WholeWords):
    """For word ordering. Nothing that it gives depends on the order of an input's words."""

    def encode_source(self, text: str) -> list[int]:
        return [*sorted(map(self.id_of, text.split())), self.eos]

    def decode(self, ids: Iterable[int], source: Path | str = "") -> str:
        unused = defaultdict(list)
        for word in sorted(str(source).split()):
            unused[self.id_of(word)].append(word)
        words = (unused[i].pop() if unused[i] else self._tokens[i] for i in ids if i != self.eos)
        return " ".join(words)
