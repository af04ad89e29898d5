"""METEOR as a metric: each output keeps the statistics of its best reference."""

from typing import Any

import numpy as np

from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.meteor.language import English, english
from seqcritic.metrics.meteor.statistics import COLUMNS, pair_statistics, score_of
from seqcritic.metrics.pairs import Pairs
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricOptions
from seqcritic.metrics.tokenizer import tokenize_lines

_BLOCK = 512  # Outputs prepared at once, with their references. It bounds the memory.


class Meteor(Metric):
    tokens, settings = "tok:coco", "meteor:1.5,en,norm"

    def __init__(self, references: References, tokenized: bool = False) -> None:
        """`tokenized` texts do not go through COCO's tokenizer."""
        self.references, self._tokenized = references, tokenized
        if len(references):  # Without any, it only scores stored statistics.
            english()

    @classmethod
    def load_model(cls, options: MetricOptions, **arguments: Any) -> English:
        return english()

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        statistics = np.empty((len(items), COLUMNS))
        for first in range(0, len(items), _BLOCK):
            block = slice(first, first + _BLOCK)
            texts = Texts(outputs.texts[block], outputs.ended[block])
            statistics[block] = self._best(texts, items[block])
        return statistics

    def score(self, statistics: Floats) -> Floats:
        return score_of(statistics)

    def _best(self, outputs: Texts, items: Ints) -> Floats:
        pairs, language = Pairs(self.references, items), english()
        needed, places = np.unique(pairs.refs, return_inverse=True)
        texts = [*outputs.texts, *(self.references.texts.texts[ref] for ref in needed.tolist())]
        segments, vocabulary = language.prepare(texts if self._tokenized else tokenize_lines(texts))
        segment_pairs = np.stack([pairs.outputs, len(items) + places], 1)
        ended = np.array(outputs.ended, bool)
        if len(ended):
            ended = ended[pairs.outputs]
        found = pair_statistics(segments, vocabulary, language.paraphrases, segment_pairs, ended)
        return found[pairs.best(score_of(found))]
