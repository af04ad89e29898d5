"""A weighted mix of metrics as a reward."""

from collections.abc import Mapping, Sequence

import numpy as np

from seqcritic.formats.example import Example
from seqcritic.metrics.base import References, Texts
from seqcritic.metrics.registry import build, one_metric, spec_of
from seqcritic.metrics.sentences import Floats
from seqcritic.metrics.spec import MetricOptions
from seqcritic.rewards.base import Output

MOST_PREPARED = 200_000  # With more items, it is better to prepare each batch's references.


class MetricReward:
    """Scores outputs for `examples`, the training split, which also gives the frequencies.

    It compares the references' own words, so an unknown-word token matches nothing. With `eos`,
    the end of a sentence counts as a word: otherwise "a dog runs with a" earns the credit of
    "with a" and pays nothing for stopping there. A lower-is-better metric is subtracted.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        weights: Mapping[str, float],
        eos: bool = True,
        options: MetricOptions | None = None,
    ) -> None:
        references = References((example.references for example in examples), eos)
        self._item_of = {example: item for item, example in enumerate(examples)}
        self._terms = []
        for typed, weight in weights.items():
            metric = build(
                name := one_metric(typed), references, examples, options or MetricOptions()
            )
            self._terms.append((metric, spec_of(name), weight))
        self.eos, self.itemwise = eos, not any(spec.is_custom for _, spec, _ in self._terms)

    def __call__(self, outputs: Sequence[Output], examples: Sequence[Example]) -> Floats:
        strings, ended = zip(*outputs, strict=True)
        texts = Texts(strings, ended if self.eos else (), complete=ended)
        items = np.fromiter(map(self._item_of.__getitem__, examples), np.int64, len(outputs))
        total = np.zeros(len(outputs))
        for metric, spec, weight in self._terms:
            places = items
            if len(self._item_of) > MOST_PREPARED and not spec.needs_input:
                _, firsts, renumbered = np.unique(items, return_index=True, return_inverse=True)
                few = References((examples[first].references for first in firsts), self.eos)
                if for_batch := metric.against(few):
                    metric, places = for_batch, renumbered
            total += spec.sign * weight * metric.rewards(metric.statistics(texts, places))
        return total
