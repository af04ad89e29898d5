"""What a page is about: runs, their stages, and each set of weights that has scores."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from seqcritic.formats.example import Id
from seqcritic.io.text import TextFile
from seqcritic.reports.table_rows import Choice
from seqcritic.runs.folder import LAST, START, RunFolder
from seqcritic.runs.leaks import spoils
from seqcritic.runs.status import Status
from seqcritic.scoring.stored import StoredScores
from seqcritic.training.changes import goal_of


class ShownRun:
    def __init__(self, folder: RunFolder, name: str) -> None:
        self.folder, self.name, self.manifest = folder, name, folder.manifest()
        self.recipe_text = TextFile(folder.recipe_file).text
        with folder.whole(folder.recipe_file):
            self.recipe = tomllib.loads(self.recipe_text)
            self.tables = {table["name"]: table for table in self.recipe["stage"]}
        self.results, self.status, self.log = folder.results(), Status.read(folder), folder.log()
        self.unfinished = [name for name in self.tables if name not in self.results]

    def spoilers(self, split: str) -> list[str]:
        return [note for note in self.manifest.notes if spoils(note, split)]

    def shares(self, other: ShownRun, split: str) -> bool:
        """Under other data, the same id may be another input."""
        return self.manifest.splits.get(split) == other.manifest.splits.get(split)


@dataclass(frozen=True, eq=False)
class Scored:
    """A stage's chosen, starting or last weights."""

    run: ShownRun
    stored: StoredScores
    label: str
    style: int | None  # Of the stage's curves.

    @property
    def splits(self) -> dict[str, Any]:
        return self.stored.splits

    @cached_property
    def outputs(self) -> dict[Id, str]:
        """On validation data. Format 3 stored none for a stage's start."""
        name = self.stored.name
        if name.endswith(START) and not self.run.folder.outputs_file(name, "validation").exists():
            return {}
        return self.stored.outputs("validation")


class ShownStage:
    def __init__(
        self, run: ShownRun, name: str, earlier: ShownStage | None, prefix: str, style: int
    ) -> None:
        self.run, self.name, self.earlier = run, name, earlier
        self.label, self._prefix, self.style = prefix + name, prefix, style
        self.settings: dict[str, Any] = run.tables[name]
        self.result: dict[str, Any] = run.results.get(name, {})  # Empty until it finishes.
        self.records = [r for r in run.log if r["stage"] == name and "loss" in r]
        self.step: int = self.records[-1]["step"] if self.records else 0
        self.status = run.status if run.status.stage == name else Status(running=False)
        self.start = self.result.get("start") or self.status.start
        self.chosen_step = self.result.get("chosen_step", self.status.best_step)
        self.chosen_by: dict[str, float] = self.result.get(
            "chosen_by", self.settings.get("select_by") or self.settings.get("reward", {})
        )

    @cached_property
    def validations(self) -> dict[int, dict[str, Any]]:
        """By step: the scores under `validation`, and the outputs' measures under `text`."""
        found = {r["step"]: r for r in self.records if "validation" in r}
        if not self.start:
            return found
        text = self.start.get("text", {}).get("outputs")
        return {0: {"validation": self.start["scores"], "text": text}} | found

    @cached_property
    def goal(self) -> dict[str, float]:
        if self.result:
            scored = self.result["splits"]["validation"]["scores"]
        else:
            scored = next(iter(self.validations.values()), {}).get("validation", {})
        return goal_of(self.chosen_by, self.settings.get("reward", {}), scored)

    @cached_property
    def chosen(self) -> Scored:
        return self._scored(self.name, self.result["splits"], self.style)

    @cached_property
    def trained(self) -> Scored:
        """Its last weights, if it kept its starting ones."""
        if "last" not in self.result:
            return self.chosen
        return self._scored(self.name + LAST, self.result["last"]["splits"], self.style)

    @cached_property
    def before(self) -> Scored | None:
        if self.earlier:
            return self.earlier.chosen if self.earlier.result else None
        if not self.start:
            return None
        splits = self.result.get("before", {"splits": {"validation": self.start}})["splits"]
        return self._scored(self.name + START, splits, None)

    def _scored(self, name: str, splits: dict[str, Any], style: int | None) -> Scored:
        stored = StoredScores(self.run.folder, name, splits)
        return Scored(self.run, stored, self._prefix + name, style)


@dataclass(frozen=True)
class Entry:
    """One RUN or RUN:STAGE."""

    run: ShownRun
    name: str
    stages: list[ShownStage]
    final: Scored | None  # The weights that it stands for, as in --from.


def entries_of(choices: Sequence[Choice]) -> list[Entry]:
    folders = {folder.path.resolve(): folder for folder, _ in choices}
    is_ambiguous = len({path.name for path in folders}) < len(folders)
    stages, styles = {}, count()
    for path, folder in folders.items():
        run = ShownRun(folder, str(folder.path) if is_ambiguous else path.name)
        prefix, own = f"{run.name}: " if len(folders) > 1 else "", list[ShownStage]()
        for name in run.tables:
            own.append(ShownStage(run, name, own[-1] if own else None, prefix, next(styles)))
        stages[path] = own
    asked = dict.fromkeys((folder.path.resolve(), typed) for folder, typed in choices)
    return [_entry(stages[path], typed) for path, typed in asked]


def _entry(stages: list[ShownStage], typed: str | None) -> Entry:
    run, finished = stages[0].run, [stage for stage in stages if stage.result]
    if not typed:
        return Entry(run, run.name, stages, finished[-1].chosen if finished else None)
    name = StoredScores.find(run.folder, typed).name
    stage = next(stage for stage in finished if stage.name == name.partition("@")[0])
    weights = [stage.chosen, stage.trained, stage.before]
    final = next(each for each in weights if each and each.stored.name == name)
    return Entry(run, f"{run.name}:{typed}", [stage], final)
