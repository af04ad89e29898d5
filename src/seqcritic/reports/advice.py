"""Findings as warnings: what each means, and a setting to try."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seqcritic.reports.findings import Finding, broken, text_findings
from seqcritic.reports.outcome import outcome
from seqcritic.reports.shown import ShownStage
from seqcritic.runs.sweep import CONTROL, variant_of


@dataclass(frozen=True)
class Kind:
    title: str
    meaning: str
    remedies: tuple[str, ...]  # Of `_settings`; those that the stage has are offered.
    is_severe: bool = False


MAX_LENGTH = 1024  # That of `models.policy`, which imports torch.

_NARROWER = "The reward pays for what is safe on most inputs, so the text says less about each."
_ANCHOR = "The setting keeps the model closer to human text, or to its start."

KINDS = {
    "diverged": Kind(
        "Training diverged",
        "The updates were so large that they wrecked the model. More steps will not help.",
        ("much slower",),
        is_severe=True,
    ),
    "broken-empty": Kind(
        "Broken text: empty outputs",
        "The model ends before it has written a word. It is undertrained, or the reward pays for "
        "saying nothing.",
        ("anchor", "longer", "min_length"),
        is_severe=True,
    ),
    "broken-repeats": Kind(
        "Broken text: it repeats itself",
        "The model loops in the place of ending. It is undertrained, or the reward pays for each "
        "repeat.",
        ("anchor", "longer", "no_repeat"),
        is_severe=True,
    ),
    "broken-dangling": Kind(
        "Broken text: it breaks off",
        "Outputs end in a word that sentences do not end in. The model is undertrained, the length "
        "limit is too low, or the reward charges nothing for an unfinished sentence.",
        ("reward_eos", "max_length", "anchor", "longer"),
        is_severe=True,
    ),
    "broken-distinct": Kind(
        "Broken text: it ignores its input",
        "The model writes the same few outputs whatever it is given. It is undertrained, or has "
        "found one output that the reward always likes.",
        ("anchor", "longer"),
        is_severe=True,
    ),
    "cut-off": Kind(
        "Outputs are cut off",
        "They reached decoding.max_length before the model ended them, and are scored as they "
        "stand. If they also repeat themselves, a higher limit will not help.",
        ("max_length", "anchor"),
    ),
    "declined": Kind(
        "Training made the model worse",
        "The model still works, but lost on held-out data. Its steps are too large, or it is "
        "overfitting.",
        ("slower",),
    ),
    "stalled": Kind(
        "Training stalled",
        "The model ended about where it began. Its steps are too small or too few, or there is "
        "little left to gain.",
        ("faster", "more steps"),
    ),
    "dangling": Kind(
        "More outputs break off",
        "The score rose, but the reward pays for the last words of an unfinished sentence, and "
        "charges too little for stopping there.",
        ("reward_eos", "anchor", "max_length"),
    ),
    "repeats": Kind(
        "More outputs repeat a phrase",
        "The score rose, but the reward pays for a good phrase again when it is repeated.",
        ("anchor", "no_repeat"),
    ),
    "distinct": Kind("More inputs get the same output", f"{_NARROWER} {_ANCHOR}", ("anchor",)),
    "opening": Kind(
        "Outputs follow one template",
        f"The score rose with a stock opening, whatever the input. {_ANCHOR}",
        ("anchor",),
    ),
    "vocabulary": Kind(
        "The vocabulary shrank",
        "The score rose as common words, which match most references, took the place of precise "
        f"ones. Readers may find the text bland. {_ANCHOR}",
        ("anchor",),
    ),
    "length": Kind(
        "The length drifted",
        f"The score rose as outputs moved away from the length that people write. {_ANCHOR}",
        ("anchor",),
    ),
    "metric": Kind(
        "Other metrics got worse",
        "The score that chose the weights improved at their cost, so part of its gain may be a "
        "habit that only it likes.",
        ("metric", "anchor"),
    ),
}


@dataclass(frozen=True)
class Case:
    stage: ShownStage
    findings: list[Finding]
    settings: list[str]  # Alternatives, as --set takes them.


def warnings_of(stages: Sequence[ShownStage]) -> list[tuple[Kind, list[Case]]]:
    """Each kind once, the worst first, with the stages that have it."""
    cases: dict[str, list[Case]] = {name: [] for name in KINDS}
    for stage in stages:
        found = _findings(stage)
        for name in dict.fromkeys(finding.kind for finding in found):
            own = [finding for finding in found if finding.kind == name]
            offered = _settings(stage, own[0])
            settings = [offered[remedy] for remedy in KINDS[name].remedies if remedy in offered]
            if not (settings or own[0].is_inherited):
                settings = [offered["slower"]]
            cases[name].append(Case(stage, own, settings[:2]))
    return [(KINDS[name], found) for name, found in cases.items() if found]


def _findings(stage: ShownStage) -> list[Finding]:
    found = list(filter(None, [outcome(stage)]))
    if stage.result:
        return found + text_findings(stage.result)
    # From scratch, early outputs are broken as a matter of course.
    if stage.start and (text := stage.validations[max(stage.validations)]["text"]):
        found += broken(text, stage.start, stage.start)
    return found


def _settings(stage: ShownStage, finding: Finding) -> dict[str, str]:
    """A run's recipe lists every key that has an effect, so only those are offered."""
    own, decoding = stage.settings, stage.run.recipe["decoding"]
    rate, length = own["learning_rate"], "max_steps" if "max_steps" in own else "epochs"
    changes: dict[str, tuple[str, Any]] = {
        "much slower": ("learning_rate", f"{rate / 10:.3g}"),
        "slower": ("learning_rate", f"{rate / 3:.2g}"),
        "faster": ("learning_rate", f"{rate * 3:.3g}"),
        "more steps": (length, 3 * own[length]),
    }
    anchor = _anchor(stage)
    if not anchor:
        changes["longer"] = changes["more steps"]
    elif not finding.is_inherited:
        changes["anchor"] = anchor
    if own.get("reward_eos") is False:
        changes["reward_eos"] = "reward_eos", "true"
    if "." not in finding.metric:  # --set would read a dot as the start of another key.
        changes["metric"] = f"{'reward' if 'reward' in own else 'select_by'}.{finding.metric}", 1
    table, variant = stage.name, variant_of(stage.run.folder)
    if variant and variant.is_control and table.endswith(f"-{CONTROL}"):
        # Its steps and its metrics are those of the stage that it stands beside.
        table = CONTROL
        changes = {name: change for name, change in changes.items() if change[0] == "learning_rate"}
    found = {remedy: f"{table}.{key}={value}" for remedy, (key, value) in changes.items()}

    if limit := decoding.get("max_length"):  # Otherwise the input decides what an output holds.
        if not decoding["no_repeat"]:
            found["no_repeat"] = "decoding.no_repeat=3"
        if decoding["min_length"] < 3 <= limit:
            found["min_length"] = "decoding.min_length=3"
        was_reached = any((v["text"] or {}).get("cut_off") for v in stage.validations.values())
        if was_reached and limit < MAX_LENGTH:
            found["max_length"] = f"decoding.max_length={min(2 * limit, MAX_LENGTH)}"
    return found


def _anchor(stage: ShownStage) -> tuple[str, str] | None:
    """More of a loss that holds the model to the references or, without any, to its start."""
    has_references = "references" in (stage.start or {}).get("text", {})
    for key in ["cross_entropy", "kl"] if has_references else ["kl"]:
        if isinstance(weight := stage.settings.get(key), float):  # And not a schedule.
            return key, f"{max(3 * weight, 0.1):.3g}"
    return None
