"""ROUGE (Lin, 2004): coco-caption's ROUGE-L, and the F1 scores of summarization papers."""

import re
from functools import lru_cache

from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.pairs import Pairs, f_score, ratio
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.stemmer import stem
from seqcritic.metrics.tokenizer import tokenize


class RougeL(Metric):
    tokens = "tok:coco"

    def __init__(self, references: References) -> None:
        self.references = references

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        pairs = Pairs(self.references, items)
        common, *lengths = pairs.subsequences(outputs.split(), self.references.texts.split()).T
        # Each takes its own best reference.
        precision, recall = (pairs.highest(ratio(common, length)) for length in lengths)
        return self.averaged(f_score(precision, recall, beta=1.2))


class SummaryRouge(Metric):
    """As Google's rouge-score gives it with stemming. No order is L."""

    def __init__(
        self, references: References, order: int | None = None, several: str = "best"
    ) -> None:
        """Of `several` references, the best one's score counts, or the mean."""
        self.references, self.order = references, order
        self.settings = f"summary-rouge:f1,porter,{several}"
        self._combined = Pairs.mean if several == "mean" else Pairs.highest

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        pairs = Pairs(self.references, items)
        common, length, ref_length = self.counts(pairs, outputs).T
        scores = f_score(ratio(common, length), ratio(common, ref_length))
        return self.averaged(self._combined(pairs, scores))

    def counts(self, pairs: Pairs, outputs: Texts) -> Floats:
        """[pairs, 3]: in both texts, in the output and in the reference."""
        both = outputs.split(stems, 2), self.references.texts.split(stems, 2)
        return pairs.ngrams(*both)[..., self.order - 1] if self.order else pairs.subsequences(*both)


def stems(text: str) -> list[str]:
    return [word for chunk in text.lower().split() for word in _chunk_stems(chunk)]


@lru_cache(maxsize=1 << 17)
def _chunk_stems(chunk: str) -> list[str]:
    # rouge-score keeps only a-z and digits, which would score every other script 0.
    if any(
        letter.isalpha() and letter >= "\u0370" and not "Ḁ" <= letter <= "ỿ" for letter in chunk
    ):
        return tokenize(chunk)
    return [stem(word) if len(word) > 3 else word for word in re.findall("[a-z0-9]+", chunk)]
