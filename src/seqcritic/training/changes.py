"""Which inputs a stage helped and hurt most. Training stores their photos for the report."""

from collections.abc import Iterable, Mapping

import numpy as np

from seqcritic.metrics.registry import for_statistics
from seqcritic.metrics.selection import NOT_METRICS, sign_of
from seqcritic.metrics.sentences import Floats

LARGEST = 5


def goal_of(
    chosen_by: Mapping[str, float], reward: Mapping[str, float], scored: Iterable[str]
) -> dict[str, float]:
    """The metrics that choose a stage's weights; failing those, its reward, or the first one."""
    metrics = [name for name in scored if name not in NOT_METRICS]
    for mix in (chosen_by, reward):
        if goal := {name: weight for name, weight in mix.items() if weight and name in metrics}:
            return goal
    return dict.fromkeys(metrics[:1], 1.0)


def item_gains(
    before: Mapping[str, Floats], after: Mapping[str, Floats], goal: Mapping[str, float]
) -> Floats | None:
    """[items], ×100, where more is better. None without the statistics."""
    if not (goal and goal.keys() <= before.keys() & after.keys()):
        return None
    gains = []
    for name, weight in goal.items():
        old, new = (for_statistics(name).item_scores(tables[name]) for tables in (before, after))
        gains.append(100 * weight * sign_of(name) * (new - old))
    return np.round(np.sum(gains, 0), 6)  # Rounding errors are no change.


def largest(gains: Floats) -> list[int]:
    """Places of the largest that are above 0, in falling order."""
    return [n for n in np.argsort(-gains, kind="stable")[:LARGEST].tolist() if gains[n] > 0]
