"""The table of several runs: mean and spread over seeds, and differences with their intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from seqcritic.errors import some
from seqcritic.reports.table_rows import Group, chosen_runs, grouped, is_finished
from seqcritic.runs.folder import LAST
from seqcritic.runs.sweep_lineage import STAGES
from seqcritic.scoring.seeds import SeedScores, seed_interval, seed_scores
from seqcritic.scoring.stored import (
    StoredScores,
    common_split,
    stored_names,
    unlike_metrics,
    unlike_notes,
)


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None  # The sample standard deviation. None with one seed.
    values: list[float]  # Seed by seed.


@dataclass(frozen=True)
class Row:
    label: str
    seeds: list[int]
    lost: list[int]  # The seeds in which the stage kept its starting weights.
    items: int
    scores: dict[str, Spread]


@dataclass(frozen=True)
class Change:
    difference: float
    interval: tuple[float, float] | None  # 95%. None without each item's statistics.


@dataclass(frozen=True)
class Contrast:
    """The row called `label`, less the one that it is set `against`."""

    label: str
    against: str
    seeds: int  # Of the side with fewer. With one, the intervals do not cover that side's luck.
    scores: dict[str, Change]


@dataclass(frozen=True)
class Table:
    """All ×100. It has no rows until a stage has finished."""

    split: str
    metrics: list[str]
    rows: list[Row]
    differences: list[Contrast]
    notes: list[str]  # What a reader of these figures must know.
    signatures: list[str]


class _Side(NamedTuple):
    label: str
    seeds: list[int]
    stored: list[StoredScores]


def table_of(
    runs: Sequence[str | Path], split: str | None = None, metrics: str | Sequence[str] = ()
) -> Table:
    """Each of `runs` is RUN, SWEEP, or either with :STAGE."""
    choices = chosen_runs(runs)
    groups = grouped(choices)
    stored = [one.shown for group in groups for one in group.seeds]
    split = common_split(stored, split)
    known = list(dict.fromkeys(name for each in stored for name in each.scores(split)))
    names = stored_names(metrics, known) if stored else []
    contrasts = _Contrasts(split, names)
    differences = [contrasts.of(*pair) for pair in _pairs(groups, split)]

    notes = [*_notes(groups, differences), *unlike_notes(stored, split)]
    if len({each.fingerprint(split) for each in stored}) > 1:
        notes.append(f"Some rows have other {split} data. Those cannot be compared, and are not.")
    if waiting := [run.path.name for run, stage in choices if not (stage or is_finished(run))]:
        notes.append(f"{len(waiting):,} run(s) have not finished: {some(waiting, 3, '; ')}.")
    of_split = [each.splits[split] for each in stored]
    notes += dict.fromkeys(note for each in of_split for note in each.get("notes", ()))
    signatures = list(dict.fromkeys(filter(None, (each["signature"] for each in of_split))))
    rows = [_row(group, split, names) for group in groups]
    return Table(split, names, rows, differences, notes, signatures)


def _row(group: Group, split: str, names: Sequence[str]) -> Row:
    scores = {
        name: Spread(fmean(values), stdev(values) if len(values) > 1 else None, values)
        for name, values in _values(_side(group), split, names).items()
    }
    lost = [one.seed for one in group.seeds if one.lost]
    items = group.first.shown.splits[split]["items"]
    return Row(group.label, sorted(group.by_seed), lost, items, scores)


def _side(group: Group) -> _Side:
    return _Side(group.label, sorted(group.by_seed), [one.shown for one in group.seeds])


def _values(side: _Side, split: str, names: Sequence[str]) -> dict[str, list[float]]:
    scores = [each.scores(split) for each in side.stored]
    unlike = unlike_metrics(side.stored, split)
    alike = [name for name in names if name not in unlike and all(name in s for s in scores)]
    return {name: [each[name] for each in scores] for name in alike}


def _pairs(groups: Sequence[Group], split: str) -> Iterator[tuple[_Side, _Side]]:
    """A stage with its start and with its control; then each run's last with the first run's."""
    holding = {(one.run.path.resolve(), one.shown.name): g for g in groups for one in g.members}
    done = set()
    for group in groups:
        if starts := [one.start for one in group.seeds if one.start]:
            # The row of an earlier stage that lost shows other weights than this one began with.
            rows = {holding.get((start.run.path.resolve(), start.name)) for start in starts}
            if len(starts) == len(group.seeds):
                before = rows.pop() if len(rows) == 1 else None
                label = before.label if before else "its start"
                done.add((group, before))
                yield _side(group), _Side(label, sorted(group.by_seed), starts)
        if control := _control_of(group, groups):
            done.add((group, control))
            yield _side(group), _side(control)
    firsts: dict[str, Group] = {}  # By the items that they were scored on.
    for group in sorted(groups, key=lambda group: group.place):
        if any(one.is_final for one in group.members):
            first = firsts.setdefault(group.first.shown.fingerprint(split), group)
            if first is not group and not done & {(group, first), (first, group)}:
                yield _side(group), _side(first)


def _control_of(group: Group, groups: Sequence[Group]) -> Group | None:
    runs, place = {one.control for one in group.members}, len(group.first.settings[STAGES])
    for other in groups:
        # A stage before the replaced one is the same in both runs, and so is no other row.
        is_beside = other is not group and len(other.first.settings[STAGES]) == place
        if is_beside and runs & {one.run.path.resolve() for one in other.members}:
            return other
    return None


class _Contrasts:
    """A side is resampled once, however many it is set against."""

    def __init__(self, split: str, names: Sequence[str]) -> None:
        self.split, self.names = split, names
        self._resampled: dict[tuple[tuple[Path, str], ...], dict[str, SeedScores]] = {}

    def of(self, side: _Side, other: _Side) -> Contrast:
        ours, theirs = (_values(each, self.split, self.names) for each in (side, other))
        b, a, scores = self._scores(side), self._scores(other), {}
        unlike = unlike_metrics(side.stored + other.stored, self.split)
        for name in (name for name in ours if name in theirs and name not in unlike):
            interval = None
            if name in a and name in b:
                interval = seed_interval(a[name], b[name], paired=side.seeds == other.seeds)
            scores[name] = Change(fmean(ours[name]) - fmean(theirs[name]), interval)
        return Contrast(side.label, other.label, min(len(side.seeds), len(other.seeds)), scores)

    def _scores(self, side: _Side) -> dict[str, SeedScores]:
        key = tuple((each.run.path, each.name) for each in side.stored)
        if key not in self._resampled:
            tables = [each.statistics(self.split) for each in side.stored]
            wanted = [{n: t[n] for n in self.names if n in t and len(t[n]) > 1} for t in tables]
            self._resampled[key] = seed_scores(wanted)
        return self._resampled[key]


def _notes(groups: Sequence[Group], differences: Sequence[Contrast]) -> Iterator[str]:
    lost = [one for group in groups for one in group.seeds if one.lost]
    if any(one.shown.name.endswith(LAST) for one in lost):
        yield (
            "Lost: nothing beat the stage's starting weights on validation data, so the run "
            "keeps those. Shown is what the stage's last weights scored."
        )
    for one in (one for one in lost if not one.shown.name.endswith(LAST)):
        yield (
            f"{one.run.path} lost in {one.stage} and holds no scores of its last weights, so its "
            f"starting ones are shown. Score them with evaluate --stage {one.stage}{LAST}."
        )
    seeds = {each.seeds for each in differences if any(c.interval for c in each.scores.values())}
    if 1 in seeds:
        yield (
            "With one seed, an interval covers the choice of items alone. It cannot show whether "
            "another seed would reverse the difference."
        )
    if 2 in seeds:
        yield "Two seeds say little of their spread, so intervals are wide. A third narrows them."
    if max(seeds, default=0) > 1 and any(group.first.settings["from"] for group in groups):
        yield "Seeds that start from one run do not cover the luck of that run."
    if any(not change.interval for each in differences for change in each.scores.values()):
        yield "A difference has no interval where a run holds no statistics for each item."
