"""`compare`: the first system against each of the others, be they files, lists or runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from seqcritic.errors import InputError
from seqcritic.formats import conllu
from seqcritic.formats.references import refuse_unread
from seqcritic.metrics.registry import for_statistics
from seqcritic.metrics.selection import NOT_METRICS
from seqcritic.metrics.significance import Comparison, System, compare_systems, paired_bootstraps
from seqcritic.plugins import Plugins, is_plugin
from seqcritic.runs.folder import LAST, RunFolder, split_stage
from seqcritic.runs.sweep import refuse_sweep
from seqcritic.scoring.request import Outputs, Request, RunData, named_metrics
from seqcritic.scoring.stored import StoredScores, common_split

LETTERS = ascii_uppercase

ReadSplit = Callable[[RunFolder, str], RunData]


def compare_all(
    systems: Sequence[Outputs], request: Request, read: ReadSplit, resamples: int, seed: int
) -> Comparison:
    if len(systems) > len(LETTERS):
        raise InputError(f"Compare at most {len(LETTERS)} systems, or give the runs to report.")
    stored = list(map(_stored, systems))
    runs = [each for each in stored if each]
    split = common_split(runs, request.split) if runs else ""
    if runs and not request.refs:
        if len(runs) < len(systems):
            raise InputError("To set other outputs beside a run's, give their references: --refs.")
        first, *others = _of_runs(runs, split, request, read, resamples, seed)
    else:
        given = [_file(run, split) if run else s for run, s in zip(stored, systems, strict=True)]
        first, *others = _of_outputs(given, request, resamples, seed)
    notes = [note for each in (first, *others) for note in each.notes]
    if runs:
        notes += _run_notes(runs, split)
    return replace(first, notes=list(dict.fromkeys(notes)), others=others)


def _stored(system: Outputs) -> StoredScores | None:
    if not isinstance(system, str | Path):
        return None
    refuse_sweep(system, "For all of them, with their seeds, use report.")
    folder, stage = split_stage(system)
    return StoredScores.find(RunFolder(folder), stage) if RunFolder(folder).is_started else None


def _file(stored: StoredScores, split: str) -> Path:
    trees = stored.run.outputs_file(stored.name, split, conllu.SUFFIX)
    return trees if trees.exists() else stored.run.outputs_file(stored.name, split)


def _of_outputs(
    systems: Sequence[Outputs], request: Request, resamples: int, seed: int
) -> list[Comparison]:
    first, outputs = request.aligned(systems[0], "A: "), []
    for letter, system in zip(LETTERS[1:], systems[1:], strict=False):
        first, paired = first.paired_with(request.aligned(system, f"{letter}: "))
        outputs.append(paired)
    scorer = request.scorer(first)
    found = paired_bootstraps(scorer, [first.outputs, *outputs], first.ids, resamples, seed)
    return [replace(each, notes=first.notes + each.notes) for each in found]


def _of_runs(
    runs: Sequence[StoredScores],
    split: str,
    request: Request,
    read: ReadSplit,
    resamples: int,
    seed: int,
) -> list[Comparison]:
    """From the statistics that they hold. Failing those, from the first one's data."""
    said = ("source", "target", "output", "separate_rows", "encoding", "images", "sources")
    refuse_unread(
        "runs, which know their data", {f"--{k.replace('_', '-')}": vars(request)[k] for k in said}
    )
    if other := next((r for r in runs if r.fingerprint(split) != runs[0].fingerprint(split)), None):
        raise InputError(
            f"{runs[0].run.path} and {other.run.path} have different {split} data. Write each "
            "one's outputs for the same inputs with generate, and compare those files."
        )
    held = [name for name in runs[0].scores(split) if name not in NOT_METRICS]
    shared = [name for name in held if all(name in run.scores(split) for run in runs)]
    names = named_metrics(request.metrics, Plugins()) if request.metrics else shared
    if not names:
        raise InputError("These runs have scored no metric in common. Name one with --metrics.")
    outputs, tables = [r.outputs(split) for r in runs], [r.statistics(split) for r in runs]
    ids, texts = list(outputs[0]), [list(each.values()) for each in outputs]
    of_split = [run.splits[split] for run in runs]
    tokenizers = {run.tokenize for run in runs} - {None}
    is_held = all(name in each for name in names for each in tables) and len(tokenizers) < 2
    if is_held and not (request.tokenize or request.frequencies or request.image_text_model):
        metrics = {name: for_statistics(name) for name in names}
        first, *others = map(System, texts, tables, strict=True)
        signature, notes = of_split[0]["signature"], of_split[0].get("notes", [])
        return [
            compare_systems(metrics, first, each, ids, resamples, seed, signature, notes)
            for each in others
        ]
    if not request.metrics:  # Code that a run names is never imported.
        request = replace(request, metrics=[name for name in names if not is_plugin(name)])
    scorer = request.run_scorer(read(runs[0].run, split))
    return paired_bootstraps(scorer, texts, ids, resamples, seed)


def _run_notes(runs: Sequence[StoredScores], split: str) -> list[str]:
    notes = [f"On the {split} split. The intervals cover its items, and not the luck of a seed."]
    for each in runs:
        if "last" in each.run.results().get(each.name, {}):
            notes.append(
                f"{each.run.path}: {each.name} kept its starting weights, so those are compared. "
                f"Its trained ones are {each.run.path}:{each.name}{LAST}"
            )
    return notes
