"""Keeping a run's held-out data apart from all that its weights were trained on."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import combinations
from pathlib import Path

from seqcritic.data.inputs import InputStore
from seqcritic.formats.splits import Dataset, TooFew
from seqcritic.inference.checkpoint import Checkpoint
from seqcritic.runs.leaks import empty_note, leak_note
from seqcritic.runs.source import DataSource
from seqcritic.tasks.reader import DataReader

FEW_TO_VALIDATE = 8  # With fewer left, the starting run's own held-out data is the better judge.


def load_or_borrow(
    source: DataSource, reader: DataReader, origin: Checkpoint | None
) -> tuple[DataSource, Dataset]:
    try:
        return source, reader.load(source)
    except TooFew:
        if not (borrowing := _borrowing(source, origin)):
            raise
        return borrowing, reader.load(borrowing)


def without_leaks(
    source: DataSource,
    reader: DataReader,
    dataset: Dataset,
    origin: Checkpoint,
    inputs: InputStore,  # It has checked the dataset's.
) -> tuple[DataSource, Dataset]:
    """Held-out inputs that the starting weights were trained on move to the training split."""
    seen, theirs = origin.run.trained_on(), origin.run.manifest().splits
    leaked = {
        name: [example.id for example in examples if inputs.is_among(example, seen)]
        for name, examples in dataset.splits.items()
        if name != "train" and inputs.fingerprint(examples) != theirs.get(name)
    }
    if moved := [key for ids in leaked.values() for key in ids]:
        source = replace(source, not_held_out=[*source.not_held_out, *moved])
        left = len(dataset.splits["validation"]) - len(leaked.get("validation", ()))
        earlier = origin.result()["splits"]["validation"]["items"]
        if left < min(FEW_TO_VALIDATE, earlier):
            source = _borrowing(source, origin) or source
        dataset = reader.load(source)
    if not source.borrowed:
        return source, dataset

    inputs.check(dataset.held_out)
    contents = set(map(inputs.content, dataset.splits["train"]))
    if trained := [e.id for e in dataset.held_out if inputs.content(e) in contents]:
        without = [*source.borrowed["without"], *trained]
        source = replace(source, borrowed={**source.borrowed, "without": without})
        dataset = reader.load(source)
    return source, dataset


def held_out_notes(dataset: Dataset, inputs: InputStore) -> Iterator[str]:
    """What flatters or hurts the scores."""
    by_content = {
        name: {inputs.content(example): example.id for example in examples}
        for name, examples in dataset.splits.items()
    }
    for (one, seen), (other, ids) in combinations(by_content.items(), 2):
        if both := [key for content, key in ids.items() if content in seen]:
            yield leak_note(other, one, both, inputs.has_names)
    if places := [e.place for e in dataset.held_out if e.source and e.references == ("",)]:
        yield empty_note(places)


def _borrowing(source: DataSource, origin: Checkpoint | None) -> DataSource | None:
    """None where there is no earlier data to take held-out splits from."""
    if not origin or source.borrowed:
        return None
    earlier = origin.run.manifest().data
    if not (earlier.path and Path(earlier.path).exists()):
        return None
    seed = origin.recipe.data.split_seed
    return replace(source, borrowed={"data": asdict(earlier), "split_seed": seed, "without": []})
