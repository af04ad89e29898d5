"""The paired bootstrap: is one system better, or luckier in its test items?"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from seqcritic.arguments import without
from seqcritic.defaults import RESAMPLES
from seqcritic.errors import InputError
from seqcritic.formats.example import Id
from seqcritic.metrics.base import Metric
from seqcritic.metrics.scoring import Scorer
from seqcritic.metrics.sentences import Floats

MAX_RESAMPLES = 1_000_000
MOVED = 5
DRAWS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Difference:
    a: float
    b: float
    difference: float  # b - a
    interval: tuple[float, float]  # 95%
    p_value: float  # Two-sided.


@dataclass(frozen=True)
class Comparison:
    items: int
    resamples: int
    scores: dict[str, Difference]
    moved: list[dict[str, Any]]  # The largest gains and losses on the first metric.
    signature: str
    notes: list[str]
    others: list[Comparison] = field(default_factory=list)  # Each further system, against A.

    def as_json(self) -> dict[str, Any]:
        others = {"others": [each.as_json() for each in self.others]} if self.others else {}
        return without(asdict(self), "others") | others


class System(NamedTuple):
    texts: Sequence[str]
    statistics: Mapping[str, Floats]


def paired_bootstraps(
    scorer: Scorer,
    systems: Sequence[Sequence[str]],
    ids: Sequence[Id],
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> list[Comparison]:
    """Each later system's outputs against the first's."""
    first, *others = (System(texts, scorer.statistics(texts)) for texts in systems)
    return [
        compare_systems(
            scorer.metrics, first, each, ids, resamples, seed, scorer.signature, scorer.notes
        )
        for each in others
    ]


def compare_systems(
    metrics: Mapping[str, Metric],
    a: System,
    b: System,
    ids: Sequence[Id],
    resamples: int,
    seed: int,
    signature: str,
    notes: list[str],
) -> Comparison:
    """Both systems get the same resampled items. CIDEr-D's frequencies stay fixed."""
    if len(ids) < 2 or not all(metric.is_defined for metric in metrics.values()):
        raise InputError("One item says nothing about a difference. Compare on more.")
    if not 100 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"Use between 100 and {MAX_RESAMPLES:,} resamples, not {resamples:,}.")
    systems = a.statistics, b.statistics
    sums = iter(resampled_sums([s[name] for name in metrics for s in systems], resamples, seed))
    scores = {}
    for name, metric in metrics.items():
        first, second = (100 * float(metric.score(s[name].sum(0))) for s in systems)
        of_a, of_b = metric.score(next(sums)), metric.score(next(sums))
        differences, seen = np.round(100 * (of_b - of_a), 10), round(second - first, 10)
        # Centred on what was seen, the resampled differences stand for "no real difference".
        as_extreme = int((np.abs(differences - seen) >= abs(seen)).sum())
        low, high = np.percentile(differences, [2.5, 97.5]).tolist()
        scores[name] = Difference(
            first, second, seen, (low, high), (as_extreme + 1) / (resamples + 1)
        )

    name, metric = next(iter(metrics.items()))
    before, after = (metric.item_scores(s[name]) for s in systems)
    changes = 100 * (after - before)
    order = np.argsort(-changes, kind="stable").tolist()
    moved = [
        {
            "id": ids[i],
            "metric": name,
            "difference": float(changes[i]),
            "a": a.texts[i],
            "b": b.texts[i],
        }
        for i in [i for i in order[:MOVED] if changes[i] > 0]
        + [i for i in order[: -MOVED - 1 : -1] if changes[i] < 0]
    ]
    return Comparison(len(ids), resamples, scores, moved, signature, notes)


def resampled_sums(tables: list[Floats], resamples: int, seed: int) -> list[Floats]:
    """Each [items, k] to [resamples, k]. A resample is a count for each item: one product."""
    columns, random = np.concatenate(tables, 1), np.random.default_rng(seed)
    items, sums = len(columns), []
    block = max(DRAWS_AT_ONCE // items, 16)
    for start in range(0, resamples, block):
        draws = random.integers(items, size=(min(block, resamples - start), items))
        sums.append(np.array([np.bincount(row, minlength=items) for row in draws], float) @ columns)
    return np.split(np.concatenate(sums), np.cumsum([t.shape[1] for t in tables])[:-1], axis=1)
