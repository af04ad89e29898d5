"""Minimum-Bayes-risk decoding: prefer the candidate that agrees most with the others."""

from collections.abc import Sequence

import numpy as np

from seqcritic.formats.example import Example
from seqcritic.metrics.base import References
from seqcritic.metrics.registry import build, spec_of
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricOptions


def expected_scores(
    texts: Sequence[str],
    batch_index: Ints,
    weights: Floats,
    examples: Sequence[Example],
    name: str,
    options: MetricOptions,
) -> Floats:
    """Each text's mean score, with each text of its input in turn as the only reference.

    `batch_index` ascend, and an input's `weights` say how likely its texts are.
    """
    references, spec = References([text] for text in texts), spec_of(name)
    if not (spec.needs_references or spec.is_custom):  # This is plain reranking.
        metric = build(name, References([()] * len(examples)), examples, options)
        return metric.rewards(metric.statistics(references.texts, batch_index))
    metric = build(name, references, [examples[i] for i in batch_index], options).for_candidates()
    firsts, ends = (np.searchsorted(batch_index, batch_index, side) for side in ("left", "right"))
    total = np.zeros(len(texts))
    for turn in range((ends - firsts).max()):
        others = np.minimum(firsts + turn, ends - 1)
        scores = metric.rewards(metric.statistics(references.texts, others))
        if not metric.reads_references:  # Each turn would give the same.
            return scores
        total += np.where(firsts + turn < ends, scores * weights[others], 0.0)
    return total / np.bincount(batch_index, weights)[batch_index]
