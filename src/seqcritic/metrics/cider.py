"""CIDEr-D (Vedantam et al., 2015), as coco-caption computes it."""

import math

import numpy as np

from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.sentences import (
    ORDER_BITS,
    ORDERS,
    Floats,
    Ints,
    Ngrams,
    Sentences,
    Table,
    empty_table,
    index_keys,
    kernel,
    position_of,
    slot_of,
)

SIGMA = 6.0
FEW_ITEMS = 100


class Frequencies:
    """In how many items' references each n-gram occurs.

    N-grams of one item are not kept: they weigh the same as unseen ones.
    """

    def __init__(self, keys: Ints, counts: Ints, items: int, source: str = "corpus") -> None:
        self.keys, self.counts, self.items, self.source = keys, counts, items, source
        self._table = empty_table(len(keys) // 2)
        index_keys(self._table, keys, 0, len(keys))
        # The last entry, position -1, is for n-grams that are not found.
        self._idf = np.log(items) - np.log(np.append(counts, 1))

    @classmethod
    def of(cls, references: References, source: str = "corpus") -> Frequencies:
        ngrams = references.texts.split().ngrams
        starts = ngrams.starts[references.starts]
        once_per_item = np.empty_like(ngrams.keys)
        size = _distinct(ngrams.keys, starts, empty_table(np.diff(starts).max()), once_per_item)
        keys, counts = np.unique(once_per_item[:size], return_counts=True)
        # Commonest first: most look-ups then land on few cache lines, at their first probe.
        kept = np.argsort(-counts, kind="stable")[: (counts > 1).sum()]
        return cls(keys[kept], counts[kept].astype(np.int64), len(references), source)

    def weigh(self, ngrams: Ngrams) -> tuple[Floats, Floats]:
        """Each n-gram's tf-idf weight, and 1 / norm (0 for none) as [sentences, orders]."""
        weights = np.empty(len(ngrams.keys))
        scales = np.zeros((len(ngrams.starts) - 1, ORDERS))
        _weigh(*ngrams, self._table, self.keys, self._idf, weights, scales)
        return weights, scales


class CiderD(Metric):
    """Frequencies come from `references` themselves unless others are given."""

    tokens = "tok:coco"

    def __init__(self, references: References, frequencies: Frequencies | None = None) -> None:
        self.frequencies = frequencies or Frequencies.of(references)
        self._references = self._vectors(references.texts.split())
        self._item_starts = references.starts
        self.corpus, items = f"idf:{self.frequencies.source}", self.frequencies.items
        self.is_defined = items > 1
        if items < FEW_ITEMS:
            verdict = "is not comparable with published ones" if items > 1 else "is not defined"
            self.notes = [
                f"This CIDEr-D {verdict}: it weighs words by how rare they are in a corpus, and "
                f"{items} item(s) are too few to tell. The score command can take them "
                "from a run, or from a larger file of references (score --frequencies)."
            ]

    def _vectors(self, sentences: Sentences) -> tuple[Ints, Ints, Floats, Floats, Ints]:
        ngrams = sentences.ngrams
        return ngrams.keys, ngrams.starts, *self.frequencies.weigh(ngrams), sentences.lengths

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        sentences, scores = outputs.split(), np.empty(len(items))
        vectors = self._vectors(sentences)
        _similarity(vectors, self._references, self._item_starts, items, sentences.table(), scores)
        return self.averaged(scores)


@kernel
def _distinct(keys: Ints, starts: Ints, table: Table, kept: Ints) -> int:
    end = 0
    for item in range(len(starts) - 1):
        first = end
        for position in range(starts[item], starts[item + 1]):
            slot = slot_of(table, kept, keys[position], first)
            if table[slot] < first:
                table[slot], kept[end] = end, keys[position]
                end += 1
    return end


@kernel
def _weigh(
    keys: Ints,
    counts: Ints,
    starts: Ints,
    table: Table,
    known: Ints,
    idf: Floats,
    weights: Floats,
    scales: Floats,
) -> None:
    # Only to fetch what the loop below reads: with no branch between them, cache misses overlap.
    for i in range(len(keys) if len(known) else 0):
        position = table[(keys[i] >> 3) & (len(table) - 1)]
        weights[i] = known[position] + idf[position]
    for sentence in range(len(starts) - 1):
        for i in range(starts[sentence], starts[sentence + 1]):
            weights[i] = counts[i] * idf[position_of(table, known, keys[i], 0)]
            scales[sentence, keys[i] & ORDER_BITS] += weights[i] * weights[i]
        for order in range(ORDERS):
            if scales[sentence, order] > 0:
                scales[sentence, order] = 1 / math.sqrt(scales[sentence, order])


@kernel
def _similarity(
    outputs: tuple[Ints, Ints, Floats, Floats, Ints],
    references: tuple[Ints, Ints, Floats, Floats, Ints],
    item_starts: Ints,
    items: Ints,
    table: Table,
    scores: Floats,
) -> None:
    keys, starts, weights, scales, lengths = outputs
    ref_keys, ref_starts, ref_weights, ref_scales, ref_lengths = references
    for output in range(len(items)):
        first, end = starts[output], starts[output + 1]
        index_keys(table, keys, first, end)
        first_ref, end_ref = item_starts[items[output]], item_starts[items[output] + 1]
        total = 0.0
        for ref in range(first_ref, end_ref):
            cosines = 0.0
            for j in range(ref_starts[ref], ref_starts[ref + 1]):
                i = position_of(table, keys, ref_keys[j], first)
                if i >= 0:
                    order = ref_keys[j] & ORDER_BITS
                    clipped = min(weights[i], ref_weights[j]) * ref_weights[j]
                    cosines += clipped * scales[output, order] * ref_scales[ref, order]
            gap = lengths[output] - ref_lengths[ref]
            total += cosines * math.exp(-gap * gap / (2 * SIGMA * SIGMA))
        scores[output] = 10 * total / (ORDERS * (end_ref - first_ref))
