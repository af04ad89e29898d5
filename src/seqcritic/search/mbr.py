"""Minimum-Bayes-risk decoding: prefer the candidate that agrees most with the others."""

from collections.abc import Sequence

import numpy as np

from seqcritic.metrics.base import References
from seqcritic.metrics.names import Factories, build, is_own, needs_references
from seqcritic.metrics.sentences import Floats, Ints


def expected_scores(
    texts: Sequence[str], owners: Ints, weights: Floats, name: str, extra: Factories | None = None
) -> Floats:
    """Each text's mean score, with each text of its input in turn as the only reference.

    `owners` ascend, and an input's `weights` say how likely its texts are.
    """
    references = References([text] for text in texts)
    metric = build(name, references, extra)
    if not (needs_references(name) or is_own(name)):  # This is plain reranking.
        return metric.rewards(metric.statistics(references.texts, owners))
    metric = metric.for_candidates(owners)
    firsts, ends = (np.searchsorted(owners, owners, side) for side in ("left", "right"))
    total = np.zeros(len(texts))
    for turn in range((ends - firsts).max()):
        others = np.minimum(firsts + turn, ends - 1)
        scores = metric.rewards(metric.statistics(references.texts, others))
        if not metric.reads_references:  # Each turn would give the same.
            return scores
        total += scores * weights[others] * (firsts + turn < ends)
    return total / np.bincount(owners, weights)[owners]
