"""The scores that a run holds for one set of weights: a stage's chosen, last or starting ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from seqcritic.errors import InputError
from seqcritic.formats.example import SPLIT_NAMES, Id
from seqcritic.metrics.registry import metric_names
from seqcritic.metrics.sentences import Floats
from seqcritic.runs.folder import LAST, START, RunFolder
from seqcritic.runs.sweep_lineage import lineages


@dataclass(frozen=True)
class StoredScores:
    run: RunFolder
    name: str  # STAGE, STAGE@last or STAGE@start
    splits: dict[str, Any]

    @classmethod
    def find(cls, run: RunFolder, typed: str | None) -> Self:
        """Without a name, the last finished stage's chosen weights."""
        weights = next((end for end in (LAST, START) if (typed or "").endswith(end)), "")
        stage = run.finished_stage((typed or "").removesuffix(weights) or None)
        result = run.results()[stage]
        if not weights or result["chosen_step"] == (result["steps"] if weights == LAST else 0):
            return cls(run, stage, result["splits"])
        if found := result.get("last" if weights == LAST else "before"):
            return cls(run, stage + weights, found["splits"])
        remedy = f"Score it with evaluate --stage {stage}{LAST}"
        if weights == START:
            remedy = "Name the stage that it started from"
        raise InputError(f"{run.path} holds no scores of {stage}{weights}. {remedy}.")

    @property
    def tokenize(self) -> str | None:
        """sacreBLEU's tokenizer, if it was used."""
        return lineages(self.run)[self.name.partition("@")[0]].get("tokenize")

    def scores(self, split: str) -> dict[str, float]:
        """Those that are defined."""
        return {k: value for k, value in self.splits[split]["scores"].items() if value is not None}

    def variants(self, split: str, metric: str) -> set[str]:
        """Its signature's fields on that metric, such as sacreBLEU's tokenizer."""
        fields = self.splits[split]["signature"].split("|")
        return {field for field in fields if field.startswith(f"{metric}:")}

    def statistics(self, split: str) -> dict[str, Floats]:
        return self.run.statistics(self.name, split)

    def outputs(self, split: str) -> dict[Id, str]:
        return self.run.outputs(self.name, split)

    def fingerprint(self, split: str) -> str:
        """Equal for runs that were scored on the same items."""
        return self.run.manifest().splits[split]


def common_split(stored: Sequence[StoredScores], asked: str | None) -> str:
    """By default test, if all have scored it."""
    names = [name for name in ("test", "validation") if all(name in s.splits for s in stored)]
    if not asked:
        return names[0]
    if (name := SPLIT_NAMES.get(asked.lower())) not in names:
        raise InputError(f"Not every run has scored a {asked} split. Use {' or '.join(names)}.")
    return name


def unlike_metrics(stored: Sequence[StoredScores], split: str) -> list[str]:
    """Those that have one name and were computed in different ways."""
    unlike = []
    for name in dict.fromkeys(name for each in stored for name in each.scores(split)):
        variants = list(filter(None, (each.variants(split, name) for each in stored)))
        if variants and not set.intersection(*variants):
            unlike.append(name)
    return unlike


def unlike_notes(stored: Sequence[StoredScores], split: str) -> list[str]:
    return [
        f"{name} was not computed in one way for all of these, as their signatures show, so its "
        "scores cannot be compared. seqcritic compare scores their outputs alike."
        for name in unlike_metrics(stored, split)
    ]


def stored_names(typed: str | Sequence[str], stored: Sequence[str]) -> list[str]:
    """The metrics that were asked for, or all that are stored."""
    asked = []
    for name in filter(None, typed.split(",") if isinstance(typed, str) else typed):
        asked += [name] if name in stored else metric_names([name])
    if absent := [name for name in asked if name not in stored]:
        raise InputError(
            f"These runs hold no {absent[0]} scores. Choose from {', '.join(stored)}, or score "
            "their outputs with compare."
        )
    return list(dict.fromkeys(asked or stored))
