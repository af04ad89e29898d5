"""sacreBLEU's BLEU and chrF, with its defaults and its tokenizers, on our compiled counting."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from seqcritic.errors import InputError
from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.bleu import Bleu, brevity_penalty, halving_log_precisions
from seqcritic.metrics.characters import unspaced_part
from seqcritic.metrics.pairs import Pairs, f_score, ratio
from seqcritic.metrics.sentences import ORDERS, Floats, Ints

CHRF_ORDERS = 6

Tokenize = Literal["13a", "intl", "zh", "char", "none"]  # Those that need nothing more installed.


class SacreBleu(Bleu):
    tokens = ""

    def __init__(self, references: References, tokenize: str | None = None) -> None:
        from sacrebleu import BLEU

        super().__init__(references)
        name = tokenize or tokenizer_for(references.texts.texts)
        if name not in get_args(Tokenize):
            raise InputError(
                f"Unknown tokenizer {name!r}. Use one of {', '.join(get_args(Tokenize))}."
            )
        self.settings = f"sacrebleu:{name},mixed-case,exp"
        tokenizer = BLEU(tokenize=name).tokenizer
        # 13a pads its input with spaces and looks no further, so words can be remembered singly.
        word = lru_cache(maxsize=1 << 17)(lambda chunk: tokenizer(chunk).split())

        def split(text: str) -> list[str]:
            if name != "13a" or "\n" in text:
                return tokenizer(text.rstrip()).split()
            return [token for chunk in text.split() for token in word(chunk)]

        self.split = split

    def score(self, statistics: Floats) -> Floats:
        return np.where(statistics[..., -1] > 0, self.item_scores(statistics), 0.0)

    def item_scores(self, statistics: Floats) -> Floats:
        """Orders longer than the output are left out."""
        matches, totals = statistics[..., :ORDERS], statistics[..., -ORDERS:]
        mean = np.exp(ratio(halving_log_precisions(statistics).sum(-1), (totals > 0).sum(-1)))
        return np.where(matches.any(-1), mean * brevity_penalty(statistics), 0.0)

    def rewards(self, statistics: Floats) -> Floats:
        return self.item_scores(statistics)


class ChrF(Metric):
    settings = "chrf:char6,beta2,mixed-case"

    def __init__(self, references: References) -> None:
        self.references = references

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        pairs = Pairs(self.references, items)
        both = (texts.split(_letters, CHRF_ORDERS) for texts in (outputs, self.references.texts))
        counts = pairs.ngrams(*both)
        counts[:, 1][counts[:, 2] == 0] = 0  # An order that the reference is too short for is free.
        statistics = counts.reshape(len(counts), -1)
        return statistics[pairs.best(self.score(statistics))]

    def score(self, statistics: Floats) -> Floats:
        common, output, reference = np.split(statistics, 3, -1)
        orders = ((output > 0) & (reference > 0)).sum(-1)
        precision, recall = (ratio(ratio(common, n).sum(-1), orders) for n in (output, reference))
        return f_score(precision, recall, beta=2)


def _letters(text: str) -> list[str]:
    return list("".join(text.split()))


def tokenizer_for(references: Iterable[str]) -> Tokenize:
    """By what most of them are written in: 13a would take an unsegmented sentence for one word."""
    texts = unspaced = chinese = 0
    for text in filter(None, references):
        found = unspaced_part(text)
        texts, unspaced = texts + 1, unspaced + bool(found)
        chinese += bool(found) and all("\u2e80" <= c <= "\u3029" or c >= "\u3400" for c in found)
    if 2 * unspaced <= texts:
        return "13a"
    return "zh" if 2 * chinese > unspaced else "char"
