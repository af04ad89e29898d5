"""BLEU (Papineni et al., 2002), as coco-caption computes it, and a smoothed form for sentences."""

import numpy as np

from seqcritic.metrics.base import Metric, References, Split, Texts
from seqcritic.metrics.sentences import (
    ORDER_BITS,
    ORDERS,
    Floats,
    Ints,
    Ngrams,
    Table,
    index_keys,
    kernel,
    position_of,
)

# coco-caption's guards against 0 / 0. They do not smooth.
TINY, SMALL = 1e-15, 1e-9


class Bleu(Metric):
    tokens = "tok:coco"

    split: Split | None = None

    def __init__(self, references: References, order: int = 4) -> None:
        self.references, self.order = references, order

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        """[outputs, 10]: matches by order, length, closest reference length, totals by order."""
        sentences, references = outputs.split(self.split), self.references.texts.split(self.split)
        statistics = np.zeros((len(items), 2 * ORDERS + 2))
        statistics[:, ORDERS] = sentences.lengths
        statistics[:, -ORDERS:] = np.maximum(sentences.lengths[:, None] - np.arange(ORDERS), 0)
        _match(
            sentences.ngrams,
            references.ngrams,
            references.lengths,
            self.references.starts,
            items,
            sentences.table(),
            np.zeros_like(sentences.ngrams.counts),
            statistics,
        )
        return statistics

    def score(self, statistics: Floats) -> Floats:
        return self._score(statistics, added=0.0)

    def rewards(self, statistics: Floats) -> Floats:
        """With one added above unigrams (Lin and Och, 2004).

        Plain BLEU is 0 for any sentence without a matching 4-gram, which tells a learner nothing.
        """
        return self._score(statistics, added=np.array([0.0, 1, 1, 1]))

    def _score(self, statistics: Floats, added: Floats | float) -> Floats:
        matches, totals = statistics[..., :ORDERS], statistics[..., -ORDERS:]
        precisions = ((matches + added + TINY) / (totals + added + SMALL))[..., : self.order]
        return precisions.prod(-1) ** (1 / self.order) * brevity_penalty(statistics)


class SentenceBleu(Metric):
    """The mean of smoothed BLEU-4 over sentences."""

    tokens = "tok:coco"

    settings = "sentence-bleu:add-one"

    def __init__(self, references: References) -> None:
        self._bleu = Bleu(references)

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        return self.averaged(self._bleu.rewards(self._bleu.statistics(outputs, items)))


def halving_log_precisions(statistics: Floats) -> Floats:
    """[..., orders]. Orders without a match count 1/2, 1/4, …; one longer than the output is 0."""
    matches, totals = statistics[..., :ORDERS], statistics[..., -ORDERS:]
    smoothed = np.where(matches > 0, matches, 0.5 ** (matches == 0).cumsum(-1))
    return np.log(np.where(totals > 0, smoothed / np.maximum(totals, 1), 1))


def brevity_penalty(statistics: Floats) -> Floats:
    ratio = (statistics[..., ORDERS] + TINY) / (statistics[..., ORDERS + 1] + SMALL)
    return np.exp(np.minimum(1 - 1 / ratio, 0))


@kernel
def _match(
    outputs: Ngrams,
    references: Ngrams,
    ref_lengths: Ints,
    item_starts: Ints,
    items: Ints,
    table: Table,
    most: Ints,
    statistics: Floats,
) -> None:
    for output in range(len(items)):
        first, end = outputs.starts[output], outputs.starts[output + 1]
        index_keys(table, outputs.keys, first, end)
        length = statistics[output, ORDERS]
        closest = ref_lengths[item_starts[items[output]]]
        for ref in range(item_starts[items[output]], item_starts[items[output] + 1]):
            for j in range(references.starts[ref], references.starts[ref + 1]):
                i = position_of(table, outputs.keys, references.keys[j], first)
                if i >= 0:
                    most[i] = max(most[i], references.counts[j])
            nearer = abs(closest - length) - abs(ref_lengths[ref] - length)
            if nearer > 0 or (nearer == 0 and ref_lengths[ref] < closest):
                closest = ref_lengths[ref]
        for i in range(first, end):
            statistics[output, outputs.keys[i] & ORDER_BITS] += min(outputs.counts[i], most[i])
        statistics[output, ORDERS + 1] = closest
