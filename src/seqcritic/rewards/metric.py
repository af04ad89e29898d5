"""A weighted mix of metrics as a reward."""

from collections.abc import Mapping, Sequence

import numpy as np

from seqcritic.formats.example import Example
from seqcritic.metrics.bleu import Bleu, SmoothedBleu
from seqcritic.metrics.scoring import METRICS, Metric
from seqcritic.metrics.sentences import EOS, Floats, References, Sentences
from seqcritic.metrics.tokenizer import tokenize
from seqcritic.rewards.base import Output


class MetricReward:
    """Scores outputs for `examples`, the training split, which also gives the frequencies.

    It compares the references' own words, so an unknown-word token matches nothing. With `eos`,
    the end of a sentence counts as a word: otherwise "a dog runs with a" earns the credit of
    "with a" and pays nothing for stopping there.
    """

    def __init__(
        self, examples: Sequence[Example], weights: Mapping[str, float], eos: bool = True
    ) -> None:
        references = References.of((example.references for example in examples), eos)
        self.eos = eos
        self._item_of = {example: item for item, example in enumerate(examples)}
        self._terms = [(_smoothed(METRICS[n](references)), weights[n]) for n in weights]

    def __call__(self, outputs: Sequence[Output], examples: Sequence[Example]) -> Floats:
        end = [EOS] if self.eos else []
        sentences = Sentences(
            [tokenize(text) + end if ended else tokenize(text) for text, ended in outputs]
        )
        items = np.fromiter(map(self._item_of.__getitem__, examples), np.int64, len(outputs))
        total = np.zeros(len(outputs))
        for metric, weight in self._terms:
            total += weight * metric.score(metric.statistics(sentences, items))
        return total


def _smoothed(metric: Metric) -> Metric:
    return SmoothedBleu(metric.references, metric.order) if type(metric) is Bleu else metric
