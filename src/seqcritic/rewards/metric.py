"""A weighted mix of metrics as a reward."""

from collections.abc import Mapping, Sequence

import numpy as np

from seqcritic.formats.example import Example
from seqcritic.metrics.base import References, Texts
from seqcritic.metrics.names import Factories, build, is_own, one_metric
from seqcritic.metrics.sentences import Floats
from seqcritic.rewards.base import Output

MOST_PREPARED = 200_000  # With more items, it is better to prepare each batch's references.


class MetricReward:
    """Scores outputs for `examples`, the training split, which also gives the frequencies.

    It compares the references' own words, so an unknown-word token matches nothing. With `eos`,
    the end of a sentence counts as a word: otherwise "a dog runs with a" earns the credit of
    "with a" and pays nothing for stopping there.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        weights: Mapping[str, float],
        eos: bool = True,
        extra: Factories | None = None,
    ) -> None:
        references = References((example.references for example in examples), eos)
        self.eos, self.itemwise = eos, not any(map(is_own, weights))
        self._item_of = {example: item for item, example in enumerate(examples)}
        self._terms = [(build(one_metric(n), references, extra), weights[n]) for n in weights]

    def __call__(self, outputs: Sequence[Output], examples: Sequence[Example]) -> Floats:
        strings, ended = zip(*outputs, strict=True)
        texts = Texts(strings, ended if self.eos else (), complete=ended)
        items = np.fromiter(map(self._item_of.__getitem__, examples), np.int64, len(outputs))
        total = np.zeros(len(outputs))
        for metric, weight in self._terms:
            own, places = metric, items
            if len(self._item_of) > MOST_PREPARED:
                _, firsts, renumbered = np.unique(items, return_index=True, return_inverse=True)
                few = References((examples[first].references for first in firsts), self.eos)
                if for_batch := metric.against(few):
                    own, places = for_batch, renumbered
            total += weight * own.rewards(own.statistics(texts, places))
        return total
