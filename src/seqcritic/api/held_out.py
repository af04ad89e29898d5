"""Keeping a run's held-out data apart from all that its weights were trained on."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from seqcritic.api.source import DataSource, content_of, fingerprint, is_among
from seqcritic.api.stored import StoredStage
from seqcritic.data.photo_set import PhotoSet
from seqcritic.formats.example import Example, Id
from seqcritic.formats.splits import Dataset, TooFew
from seqcritic.training.recipe import Recipe

FEW_TO_VALIDATE = 8  # With fewer left, the starting run's own held-out data is the better judge.


def load_or_borrow(
    source: DataSource, recipe: Recipe, origin: StoredStage | None
) -> tuple[DataSource, Dataset]:
    try:
        return source, source.load(recipe)
    except TooFew:
        if not (borrowing := _borrowing(source, origin)):
            raise
        return borrowing, borrowing.load(recipe)


def without_leaks(
    source: DataSource,
    recipe: Recipe,
    dataset: Dataset,
    origin: StoredStage,
    features: PhotoSet | None,  # It has checked the dataset's photos.
) -> tuple[DataSource, Dataset]:
    """Held-out inputs that the starting weights were trained on move to the training split."""
    seen, theirs = origin.run.trained_on(), origin.run.header()["splits"]
    leaked = {
        name: [example.id for example in examples if is_among(example, features, seen)]
        for name, examples in dataset.splits.items()
        if name != "train" and fingerprint(examples, features) != theirs.get(name)
    }
    if moved := [key for own in leaked.values() for key in own]:
        source = replace(source, not_held_out=[*source.not_held_out, *moved])
        left = len(dataset.splits["validation"]) - len(leaked.get("validation", ()))
        earlier = origin.result()["splits"]["validation"]["items"]
        if left < min(FEW_TO_VALIDATE, earlier):
            source = _borrowing(source, origin) or source
        dataset = source.load(recipe)
    if not source.borrowed:
        return source, dataset

    held_out = [e for name, own in dataset.splits.items() if name != "train" for e in own]
    if features:
        features.check(held_out)
    if trained := _among(held_out, dataset.splits["train"], features):
        without = [*source.borrowed["without"], *trained]
        source = replace(source, borrowed={**source.borrowed, "without": without})
        dataset = source.load(recipe)
    return source, dataset


def _among(
    held_out: Sequence[Example], trained: Sequence[Example], features: PhotoSet | None
) -> list[Id]:
    contents = {content_of(example, features) for example in trained}
    return [example.id for example in held_out if content_of(example, features) in contents]


def _borrowing(source: DataSource, origin: StoredStage | None) -> DataSource | None:
    """None where there is no earlier data to take held-out splits from."""
    if not origin or source.borrowed:
        return None
    earlier = DataSource(**origin.run.header()["data"])
    if not (earlier.path and Path(earlier.path).exists()):
        return None
    seed = origin.recipe().data.split_seed
    return replace(source, borrowed={"data": asdict(earlier), "split_seed": seed, "without": []})
