"""From runs and sweeps to a table's rows: the stages that differ in nothing but their seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seqcritic.runs.folder import LAST, START, RunFolder, split_stage
from seqcritic.runs.sweep import SEED, find_sweep, spelled, variant_of
from seqcritic.runs.sweep_lineage import STAGES, lineages
from seqcritic.scoring.stored import StoredScores

START_ROW = "start"
MOST_KEYS = 3  # In a label.
_DIGESTS = ("data", "ratings", "revisions", STAGES)

Choice = tuple[RunFolder, str | None]  # A run, and the one stage of it that was named.


@dataclass(frozen=True)
class Trained:
    """One stage of one run."""

    stage: str
    seed: int
    settings: dict[str, Any]  # Its lineage, without the seed.
    shown: StoredScores
    start: StoredScores | None = None
    lost: bool = False  # It kept its starting weights.
    is_final: bool = False  # It is what its run is for.
    control: Path | None = None  # The run that is its run's control.
    swept: Sequence[str] = ()

    @property
    def run(self) -> RunFolder:
        return self.shown.run

    def repeats(self, other: Trained) -> bool:
        """As a stage does that runs share."""
        ours, theirs = (each.shown.scores("validation") for each in (self, other))
        return all(theirs.get(name, score) == score for name, score in ours.items())


@dataclass(eq=False)
class Group:
    first: Trained
    place: int  # Among the groups, as their runs were given.
    by_seed: dict[int, Trained] = field(default_factory=dict)
    members: list[Trained] = field(default_factory=list)  # With those that repeat another.
    label: str = ""

    @property
    def seeds(self) -> list[Trained]:
        return [self.by_seed[seed] for seed in sorted(self.by_seed)]

    def takes(self, one: Trained) -> bool:
        if (one.stage, one.settings) != (self.first.stage, self.first.settings):
            return False
        return one.seed not in self.by_seed or one.repeats(self.by_seed[one.seed])


def chosen_runs(typed: Sequence[str | Path]) -> list[Choice]:
    """Each is RUN, SWEEP, or either with :STAGE. A sweep's runs need not all have started."""
    choices: list[Choice] = []
    for each in typed:
        sweep, stage = find_sweep(each)
        if not sweep:
            folder, stage = split_stage(each)
            RunFolder(folder).manifest()
            choices.append((RunFolder(folder), stage))
            continue
        runs = list(map(sweep.run, sweep.variants()))
        if stage:  # If none has it, the first says which there are.
            runs = [run for run in runs if stage.partition("@")[0] in run.results()] or runs[:1]
        choices += [(run, stage) for run in runs]
    return choices


def page_of(typed: Sequence[str | Path]) -> Path:
    """Where their page goes. A folder's own report is of all of it, and of nothing else."""
    sweep, stage = find_sweep(typed[0])
    folder, stage = (sweep.path, stage) if sweep else split_stage(typed[0])
    page = RunFolder(folder).report_file
    return page.with_stem("comparison") if stage or len(typed) > 1 else page


def is_finished(run: RunFolder) -> bool:
    return bool(run.results()) and len(run.results()) == len(lineages(run))


def grouped(choices: Sequence[Choice]) -> list[Group]:
    groups: list[Group] = []
    for one in (one for run, stage in choices for one in _stages_of(run, stage)):
        if not (group := next((group for group in groups if group.takes(one)), None)):
            groups.append(group := Group(one, len(groups)))
        group.by_seed.setdefault(one.seed, one)
        group.members.append(one)
    for stage in {group.first.stage for group in groups}:
        _label([group for group in groups if group.first.stage == stage])
    return sorted(groups, key=lambda group: len(group.first.settings[STAGES]))


def _stages_of(run: RunFolder, named: str | None) -> Iterator[Trained]:
    asked = StoredScores.find(run, named) if named else None
    if not (results := run.results()):
        return
    all_lineages, variant = lineages(run), variant_of(run)
    swept = list(variant.values) if variant else []
    control = run.path.resolve().with_name(variant.control) if variant and variant.control else None
    start = None
    for stage, result in results.items():
        settings = dict(all_lineages[stage])
        seed, lost = settings.pop(SEED), result["chosen_step"] == 0
        shown = chosen = StoredScores(run, stage, result["splits"])
        if "before" in result:
            start = StoredScores(run, stage + START, result["before"]["splits"])
            if not named or named == start.name:
                of_run = {k: v for k, v in settings.items() if not k.startswith(f"{stage}.")}
                yield Trained(START_ROW, seed, of_run | {STAGES: []}, start, swept=swept)
        if "last" in result:
            shown = StoredScores(run, stage + LAST, result["last"]["splits"])
        if asked:
            is_final = asked.name.removesuffix(LAST) == stage and not (named or "").endswith(START)
        else:
            is_final = stage == list(all_lineages)[-1] and not (variant and variant.is_control)
        if is_final or not asked:
            yield Trained(stage, seed, settings, shown, start, lost, is_final, control, swept)
        start = chosen


def _label(groups: Sequence[Group]) -> None:
    """For groups with one stage name: by what was swept, by what differs, or by their runs."""
    settings = [_readable(group.first) for group in groups]
    differing = [
        key
        for key in dict.fromkeys(key for each in settings for key in each)
        if len({spelled(each[key]) for each in settings if key in each}) > 1
    ]
    # A swept key may lie within a setting, as one weight of a reward does.
    typed = {".".join(key.split(".")[:2]) for group in groups for key in group.first.swept}
    stage, attempts = groups[0].first.stage, []
    for keys in ([key for key in differing if key in typed], differing[: MOST_KEYS + 1]):
        if len(keys) <= MOST_KEYS or typed.issuperset(keys):
            attempts.append([_described(stage, each, keys) for each in settings])
    attempts.append([group.first.run.path.resolve().name for group in groups])
    attempts.append([str(group.first.run.path) for group in groups])
    details = next((each for each in attempts if len(set(each)) == len(each)), attempts[-1])
    for group, detail in zip(groups, details, strict=True):
        group.label = f"{stage} ({detail})" if detail else stage


def _readable(one: Trained) -> dict[str, Any]:
    origin = one.run.manifest().origin
    settings = {key: value for key, value in one.settings.items() if key not in _DIGESTS}
    return settings | {"from": origin and f"{origin.run}:{origin.stage}"}


def _described(stage: str, settings: dict[str, Any], keys: Sequence[str]) -> str:
    present = [key for key in keys if settings.get(key) not in (None, [])]
    return ", ".join(f"{k.removeprefix(f'{stage}.')}={spelled(settings[k])}" for k in present)
