"""Did it help, and on which inputs? One set of weights against another."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqcritic.formats.example import Id
from seqcritic.metrics.selection import NOT_METRICS, sign_of
from seqcritic.metrics.sentences import Floats
from seqcritic.reports.shown import Scored
from seqcritic.runs.folder import RunFolder
from seqcritic.scoring.seeds import SeedScores, seed_interval, seed_scores
from seqcritic.scoring.stored import StoredScores, unlike_metrics
from seqcritic.training.changes import item_gains, largest


@dataclass(frozen=True)
class Change:
    metric: str
    before: float
    after: float
    interval: tuple[float, float] | None  # 95%, of `difference`.

    @property
    def difference(self) -> float:
        return self.after - self.before

    @property
    def is_better_lower(self) -> bool:
        return sign_of(self.metric) < 0

    @property
    def is_clear(self) -> bool:
        """Without an interval, any difference counts."""
        low, high = self.interval or (self.difference, self.difference)
        return low > 0 or high < 0


class Counts(NamedTuple):
    better: int
    worse: int
    same: int


@dataclass(frozen=True)
class Gain:
    before: Scored
    after: Scored
    goal: Mapping[str, float]
    is_stage: bool = True  # Otherwise `before` is another run.

    @cached_property
    def split(self) -> str | None:
        """None if they were not scored on the same items."""
        return next(filter(self._is_shared, ("test", "validation")), None)

    @cached_property
    def changes(self) -> dict[str, Change]:
        assert self.split
        old, new = (each.stored.scores(self.split) for each in (self.before, self.after))
        a, b = (_resampled(each.stored, self.split) for each in (self.before, self.after))
        unlike = unlike_metrics([self.before.stored, self.after.stored], self.split)
        changes = {}
        for name in (name for name in new if name in old and name not in (*NOT_METRICS, *unlike)):
            interval = seed_interval(a[name], b[name], True) if name in a and name in b else None
            changes[name] = Change(name, old[name], new[name], interval)
        return changes

    @property
    def headline(self) -> list[Change]:
        return [self.changes[name] for name in self.goal if name in self.changes]

    @property
    def has_intervals(self) -> bool:
        return all(change.interval for change in self.headline)

    @property
    def verdict(self) -> str:
        """One of better, worse, mixed and unclear."""
        signs = {
            change.difference * sign_of(change.metric) * self.goal[change.metric] > 0
            for change in self.headline
            if change.is_clear
        }
        if len(signs) != 1:
            return "mixed" if signs else "unclear"
        return "better" if signs.pop() else "worse"

    def counts(self, split: str) -> Counts | None:
        if (gains := self._item_gains(split)) is None:
            return None
        return Counts(*(int(np.sum(test)) for test in (gains > 0, gains < 0, gains == 0)))

    def largest(self, sign: int) -> dict[Id, float]:
        """The gains, or with a `sign` of -1 the losses. On validation data: test stays unread."""
        if (gains := self._item_gains("validation")) is None:
            return {}
        ids = list(self.after.outputs)
        return {ids[place]: float(gains[place]) for place in largest(sign * gains)}

    def _item_gains(self, split: str) -> Floats | None:
        if not self._is_shared(split):
            return None
        before, after = self.before.stored, self.after.stored
        if self.goal.keys() & unlike_metrics([before, after], split):
            return None
        return item_gains(before.statistics(split), after.statistics(split), self.goal)

    def _is_shared(self, split: str) -> bool:
        both = split in self.before.splits and split in self.after.splits
        return both and self.before.run.shares(self.after.run, split)


def _resampled(stored: StoredScores, split: str) -> dict[str, SeedScores]:
    if not (file := stored.run.statistics_file(stored.name, split)).exists():
        return {}
    found = file.stat()
    version = found.st_ino, found.st_mtime_ns
    return _resampled_once(stored.run.path.resolve(), stored.name, split, version)


@lru_cache(maxsize=32)
def _resampled_once(run: Path, name: str, split: str, version: object) -> dict[str, SeedScores]:
    """A page that follows training shows the finished stages again and again."""
    return seed_scores([RunFolder(run).statistics(name, split)])
