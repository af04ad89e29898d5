"""Which examples `evaluate` scores: a split of the run's own data, or other data."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from seqcritic.api.source import DataSource, fingerprint, is_among
from seqcritic.data.photo_set import PhotoSet
from seqcritic.errors import InputError
from seqcritic.formats.example import SPLIT_NAMES, SPLITS, Example
from seqcritic.formats.parallel import split_of_file
from seqcritic.formats.run import FORMAT, RunFolder
from seqcritic.formats.splits import TooFew
from seqcritic.progress import say
from seqcritic.training.recipe import Recipe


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


def own_data(
    run: RunFolder,
    recipe: Recipe,
    source: DataSource,
    split: str | None,
    features: PhotoSet | None,
    check: Callable[[Sequence[Example]], None],  # Of their photos.
) -> ScoredData:
    splits = source.load(recipe).splits
    name = named_split(splits, split)
    check(splits[name])
    if fingerprint(splits[name], features) != run.header()["splits"].get(name):
        raise InputError(
            f"The {name} split of {source.path} has changed since this run was trained. "
            "Restore it, or name it with --data to score it as it is now."
        )
    return ScoredData(splits[name], f"the {name} split", splits["train"])


def given_data(
    run: RunFolder,
    recipe: Recipe,
    source: DataSource,
    split: str | None,
    features: PhotoSet | None,
    check: Callable[[Sequence[Example]], None],
    separate_rows: bool,
) -> ScoredData:
    """The run's own where it has moved to, or other data. Of that, no split is drawn."""
    path, seen = Path(source.path or ""), run.trained_on()
    alone = path.is_file() and split_of_file(path) != "train"
    data, drawn, name = source.read(recipe, alone), None, ""
    with suppress(TooFew):
        splits = source.split(data, recipe).splits
        if not split or SPLIT_NAMES.get(split.lower()) in splits:
            name = named_split(splits, split)
            drawn = ScoredData(splits[name], f"the {name} split", splits["train"])
            # A borrowed split is the same whatever data is given.
            telling = "train" if source.borrowed else name
            check([e for key in {name, telling} for e in splits[key]])
            if fingerprint(splits[telling], features) == run.header()["splits"].get(telling):
                return drawn
            drawn = None if source.borrowed else drawn

    if source.format != FORMAT:  # How an older run read its own data does not bind other data.
        data = replace(source, format=FORMAT, separate_rows=separate_rows).read(recipe, alone)
    for note in data.notes:
        say(note)
    if None in data.groups and drawn and not split:
        check(sample := drawn.training[:: len(drawn.training) // 100 + 1])
        is_own_changed = 2 * sum(is_among(e, features, seen) for e in sample) > len(sample)
        drawn = drawn if is_own_changed else None
    if drawn and name not in data.groups:
        found = drawn
    elif None in data.groups and not split:
        found = ScoredData(data.groups[None], f"all of {path.name}", _training(run, recipe))
    else:
        name = named_split(data.groups, split)
        training = _training(run, recipe) or data.groups.get("train", [])
        found = ScoredData(data.groups[name], f"the {name} split", training)
    check(found.examples)
    count = sum(is_among(example, features, seen) for example in found.examples)
    say(f"This is not the run's own held-out data; it trained on {count:,} of these inputs.")
    return found


def _training(run: RunFolder, recipe: Recipe) -> list[Example]:
    try:
        return DataSource.of_run(run).load(recipe).splits["train"]
    except InputError:
        return []
