"""Minimum-Bayes-risk decoding: prefer the candidate that agrees most with the others."""

from collections.abc import Sequence

import numpy as np

from seqcritic.formats.example import Example, without_references
from seqcritic.metrics.base import References, Texts
from seqcritic.metrics.registry import build, spec_of
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricOptions


class Utility:
    """A metric, to choose among the candidates for any of `examples`."""

    def __init__(self, name: str, examples: Sequence[Example], options: MetricOptions) -> None:
        self.name, self.options, self.spec = name, options, spec_of(name)
        self.examples, self._reranker = list(map(without_references, examples)), None
        if not (self.spec.needs_references or self.spec.is_custom):
            # For all of them at once, since a photo may be ranked among the others.
            self._reranker = build(name, References([()] * len(examples)), self.examples, options)

    def expected(
        self, texts: Sequence[str], batch_index: Ints, weights: Floats, places: Sequence[int]
    ) -> Floats:
        """Each text's mean score, with each text of its input in turn as the only reference.

        `batch_index` ascend, and an input's `weights` say how likely its texts are. The batch's
        inputs are at `places` among the examples.
        """
        items = np.array(places, np.int64)[batch_index]
        if self._reranker:
            return self._reranker.rewards(self._reranker.statistics(Texts(texts), items))
        references, examples = References([t] for t in texts), [self.examples[i] for i in items]
        metric = build(self.name, references, examples, self.options).for_candidates()
        firsts, ends = (np.searchsorted(batch_index, batch_index, s) for s in ("left", "right"))
        total = np.zeros(len(texts))
        for turn in range((ends - firsts).max()):
            others = np.minimum(firsts + turn, ends - 1)
            scores = metric.rewards(metric.statistics(references.texts, others))
            if not metric.reads_references:  # Each turn would give the same.
                return scores
            total += np.where(firsts + turn < ends, scores * weights[others], 0.0)
        return total / np.bincount(batch_index, weights)[batch_index]
