"""Which examples `evaluate` scores: a split of the run's own data, or other data."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from seqcritic.data.inputs import InputStore
from seqcritic.errors import InputError
from seqcritic.formats.example import SPLIT_NAMES, SPLITS, Example
from seqcritic.formats.parallel import split_of_file
from seqcritic.formats.splits import TooFew
from seqcritic.progress import say
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.migrations import FORMAT
from seqcritic.runs.source import DataSource
from seqcritic.tasks.reader import DataReader


class ScoredData(NamedTuple):
    examples: list[Example]
    called: str  # In a message.
    training: Sequence[Example]  # Empty if the run's own cannot be found.


def named_split(splits: Collection[str | None], split: str | None) -> str:
    """By default test or, where there is none, validation."""
    names = [name for name in SPLITS if name in splits]
    name = SPLIT_NAMES.get(split.lower()) if split else next(reversed(names), None)
    if not name or name not in names:
        remedy = f"Choose from {', '.join(names)}." if names else "Leave out --split."
        raise InputError(f"The data has no {split} split. {remedy}")
    return name


def run_data(
    run: RunFolder,
    reader: DataReader,
    source: DataSource,
    split: str | None,
    inputs: InputStore,
    check: Callable[[Sequence[Example]], None],  # Of their photos.
) -> ScoredData:
    splits = reader.load(source).splits
    name = named_split(splits, split)
    check(splits[name])
    if inputs.fingerprint(splits[name]) != run.manifest().splits.get(name):
        raise InputError(
            f"The {name} split of {source.path} has changed since this run was trained. "
            "Restore it, or name it with --data to score it as it is now."
        )
    return ScoredData(splits[name], f"the {name} split", splits["train"])


def given_data(
    run: RunFolder,
    reader: DataReader,
    source: DataSource,
    split: str | None,
    inputs: InputStore,
    check: Callable[[Sequence[Example]], None],
    separate_rows: bool,
) -> ScoredData:
    """The run's own where it has moved to, or other data. Of that, no split is drawn."""
    path, seen = source.data, run.trained_on()
    alone = path.is_file() and split_of_file(path) != "train"
    data, drawn, name = reader.read(source, alone), None, ""
    with suppress(TooFew):
        splits = reader.split(source, data).splits
        if not split or SPLIT_NAMES.get(split.lower()) in splits:
            name = named_split(splits, split)
            drawn = ScoredData(splits[name], f"the {name} split", splits["train"])
            # A borrowed split is the same whatever data is given.
            telling = "train" if source.borrowed else name
            check([e for key in {name, telling} for e in splits[key]])
            if inputs.fingerprint(splits[telling]) == run.manifest().splits.get(telling):
                return drawn
            drawn = None if source.borrowed else drawn

    if source.format != FORMAT:  # How an older run read its own data does not bind other data.
        data = reader.read(replace(source, format=FORMAT, separate_rows=separate_rows), alone)
    for note in data.notes:
        say(note)
    if None in data.groups and drawn and not split:
        check(sample := drawn.training[:: len(drawn.training) // 100 + 1])
        is_own_changed = 2 * sum(inputs.is_among(e, seen) for e in sample) > len(sample)
        drawn = drawn if is_own_changed else None
    if drawn and name not in data.groups:
        found = drawn
    elif None in data.groups and not split:
        found = ScoredData(data.groups[None], f"all of {path.name}", _training(run, reader))
    else:
        name = named_split(data.groups, split)
        training = _training(run, reader) or data.groups.get("train", [])
        found = ScoredData(data.groups[name], f"the {name} split", training)
    check(found.examples)
    count = sum(inputs.is_among(example, seen) for example in found.examples)
    say(f"This is not the run's own held-out data; it trained on {count:,} of these inputs.")
    return found


def _training(run: RunFolder, reader: DataReader) -> list[Example]:
    try:
        return reader.load(DataSource.of_run(run)).splits["train"]
    except InputError:
        return []
