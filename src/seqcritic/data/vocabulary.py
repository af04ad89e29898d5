"""A word vocabulary over the caption tokenizer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from seqcritic.io.writing import write_json
from seqcritic.metrics.tokenizer import detokenize, tokenize
from seqcritic.runs.folder import RunFolder

# With a space inside, no caption can spell one.
SPECIALS = ("< pad>", "< bos>", "< eos>", "< unk>")


class Vocabulary:
    """These words, after four special tokens. It is a tokenizer for a model of your own."""

    pad, bos, eos, unk = range(len(SPECIALS))
    ends: Sequence[int] = (eos,)
    banned: Sequence[int] = (pad, bos, unk)

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._tokens = [*SPECIALS, *words]
        self._id_of = {token: number for number, token in enumerate(self._tokens)}

    @classmethod
    def from_counts(cls, counts: Counter[str], min_count: int) -> Vocabulary:
        kept = [word for word, count in counts.items() if count >= min_count]
        return cls(sorted(kept, key=lambda word: (-counts[word], word)))

    @classmethod
    def load(cls, run: RunFolder) -> Vocabulary:
        return cls(run.read(run.vocabulary_file))

    def save(self, run: RunFolder) -> None:
        write_json(run.vocabulary_file, self.words)

    def lacks(self, texts: Iterable[str]) -> Counter[str]:
        """The tokens that it would need to write these texts."""
        return Counter(w for text in texts for w in tokenize(text) if w not in self._id_of)

    def grown(self, tokens: Sequence[str]) -> Vocabulary:
        """Known tokens keep their ids."""
        return Vocabulary([*self.words, *tokens])

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, text: str) -> list[int]:
        """Ids, ending with EOS."""
        find, unk = self._id_of.get, self.unk
        return [find(word, unk) for word in tokenize(text)] + [self.eos]

    def encode_source(self, text: str) -> list[int]:
        return self.encode(text)

    def decode(self, ids: Iterable[int], source: Path | str = "") -> str:
        return detokenize(self.pieces(ids))

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """The tokens that these ids stand for, without the special ones."""
        tokens, first_word = self._tokens, len(SPECIALS)
        return [tokens[number] for number in ids if number >= first_word]


def usual_min_count(counts: Counter[str]) -> int:
    """Five, or less on data so small that five would leave over 5% of the text unknown."""
    for min_count in (5, 4, 3, 2):
        if sum(count for count in counts.values() if count < min_count) <= 0.05 * counts.total():
            return min_count
    return 1
