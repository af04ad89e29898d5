"""A difference between two systems, with an interval that covers both seeds and items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from seqcritic.defaults import RESAMPLES
from seqcritic.metrics.registry import for_statistics
from seqcritic.metrics.sentences import Floats
from seqcritic.metrics.significance import resampled_sums

SEEDS_AT_ONCE = 16


@dataclass(frozen=True)
class SeedScores:
    """Of one system on one metric, ×100."""

    seen: Floats  # [seeds]
    resampled: Floats  # [seeds, resamples]. Every system and seed gets the same resampled items.


def seed_scores(
    statistics: Sequence[Mapping[str, Floats]], resamples: int = RESAMPLES
) -> dict[str, SeedScores]:
    """From each seed's statistics, for the metrics that all of them have."""
    names = [name for name in statistics[0] if all(name in each for each in statistics)]
    if not names:
        return {}
    metrics = {name: for_statistics(name) for name in names}
    resampled: dict[str, list[Floats]] = {name: [] for name in names}
    for start in range(0, len(statistics), SEEDS_AT_ONCE):
        tables = [(n, each[n]) for each in statistics[start : start + SEEDS_AT_ONCE] for n in names]
        sums = resampled_sums([table for _, table in tables], resamples, seed=0)
        for (name, _), summed in zip(tables, sums, strict=True):
            resampled[name].append(metrics[name].score(summed))
    return {
        name: SeedScores(
            100 * np.array([metric.score(each[name].sum(0)) for each in statistics]),
            100 * np.array(resampled[name]),
        )
        for name, metric in metrics.items()
    }


def seed_interval(a: SeedScores, b: SeedScores, paired: bool) -> tuple[float, float]:
    """95%, for the mean of `b` less that of `a`. If `paired`, both have the same seeds in order.

    Student's interval over seeds and the bootstrap's over items add in squares. A bootstrap over
    seeds would be far too narrow with the few that anyone trains. With one seed, this is the
    paired bootstrap's interval, and covers items alone.
    """
    from scipy.special import stdtrit

    difference = b.seen.mean() - a.seen.mean()
    over_items = np.round(b.resampled.mean(0) - a.resampled.mean(0), 10)
    sides = [SeedScores(b.seen - a.seen, b.resampled - a.resampled)] if paired else [a, b]
    of_seeds = counted_twice = 0.0
    for side in sides:
        if (seeds := len(side.seen)) > 1:
            of_seeds += stdtrit(seeds - 1, 0.975) ** 2 * side.seen.var(ddof=1) / seeds
            # That seeds do well on different items shows in both spreads.
            apart = side.resampled - side.resampled.mean(0)
            counted_twice += apart.var(1).sum() / (seeds - 1) / seeds
    share = max(1 - counted_twice / over_items.var(), 0.0) if over_items.var() else 0.0
    margins = np.percentile(over_items, [2.5, 97.5]) - difference
    below, above = np.sqrt(share * margins**2 + of_seeds)
    return float(difference - below), float(difference + above)
