"""From a file of ratings to rated examples, kept apart from the data that scores a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from seqcritic.api.source import DataSource, content_of
from seqcritic.data.photo_set import PhotoSet
from seqcritic.errors import InputError, some
from seqcritic.formats.arrays import ArrayFinder
from seqcritic.formats.example import Example, Id
from seqcritic.formats.photos import PhotoFinder
from seqcritic.formats.ratings import Rated, read_ratings
from seqcritic.formats.run import FORMAT
from seqcritic.formats.splits import Dataset, Unsplit
from seqcritic.formats.tasks import CAPTIONS
from seqcritic.models.policy import MAX_LENGTH, Tokenizer
from seqcritic.training.rating_stages import RatingStage
from seqcritic.training.ratings import Ratings
from seqcritic.training.recipe import Recipe

FEWEST_INPUTS = 10


@dataclass(frozen=True)
class RatedData:
    ratings: Ratings
    notes: list[str]
    owners: set[str]  # Photos whose references are among the texts trained on.

    @property
    def examples(self) -> list[Example]:
        return [*self.ratings.train, *self.ratings.validation]

    def as_dataset(self) -> Dataset:
        """For a run with ratings alone."""
        note = "There are no references: where the report shows some, they are the rated outputs."
        return Dataset({"train": self.ratings.train, "validation": self.ratings.validation}, [note])

    def seen(self, dataset: Dataset, features: PhotoSet | None) -> list[Example]:
        """Held-out examples that training on these ratings would give away."""
        trained = {content_of(example, features) for example in self.ratings.train}
        return [
            example
            for name, examples in dataset.splits.items()
            for example in examples * (name != "train")
            if content_of(example, features) in trained or example.id in self.owners
        ]

    def fit(self, recipe: Recipe, vocabulary: Tokenizer, references: bool) -> None:
        """Fill in the recipe's open keys."""
        for stage in recipe.stages:
            if isinstance(stage, RatingStage):
                stage.fit_ratings(self.ratings, references)
        for example in self.examples:
            texts = [
                text for text in (example.source, *example.references) if isinstance(text, str)
            ]
            if max(len(vocabulary.encode(text)) for text in texts) > MAX_LENGTH:
                raise InputError(
                    f"{example.place}: this input or an output for it is past the limit of "
                    f"{MAX_LENGTH:,} tokens. Shorten it, or delete its rows."
                )


def load_ratings(source: DataSource, recipe: Recipe, known: Dataset | None) -> RatedData:
    """Photos are those of the `known` data, or are looked for in the source's folders."""
    assert source.ratings
    path, photos = Path(source.ratings), recipe.task is CAPTIONS
    if recipe.task.constrained:
        raise InputError(f"Ratings are for captions and text, not {recipe.task.name}.")
    rated, notes = read_ratings(
        path, photos, source.rating_scale, source.encoding, source.output, source.rating_column
    )
    sources = _photos(rated, known, source) if photos else [one.name for one in rated]

    # One photo may go by several names.
    merged: dict[Path | str, list[Rated]] = {}
    for one, found in zip(rated, sources, strict=True):
        merged.setdefault(found, []).append(one)
    if len(merged) < FEWEST_INPUTS:
        raise InputError(
            f"{path}: rates {len(merged)} input(s). Holding some out needs {FEWEST_INPUTS} or more."
        )
    examples = [
        _example(number, found, own) for number, (found, own) in enumerate(merged.items(), 1)
    ]
    unsplit = Unsplit(path, {"train": examples}, [], "rated input")
    dataset = unsplit.split(recipe.data.split_seed, as_typed=source.format != FORMAT)
    train, validation = dataset.splits.values()
    if len({rating for example in train for rating in example.columns["ratings"]}) < 2:
        raise InputError(f"{path}: all ratings are the same, so there is nothing to learn from.")
    notes.append(f"Rated inputs: {len(train):,} train, {len(validation):,} held out.")
    owners = {owner for e in train for one in merged[e.source] for owner in one.owners}
    return RatedData(Ratings(train, validation), notes, owners)


def _example(number: int, source: Path | str, rated: Sequence[Rated]) -> Example:
    whole = replace(rated[0], totals={})
    for one in rated:
        for text, (total, weight) in one.totals.items():
            whole.add(text, total / weight, weight)
    texts, ratings = zip(*sorted(whole.ratings.items()), strict=True)
    key: Id = min(one.name for one in rated) if isinstance(source, Path) else number
    return Example(key, source, texts, whole.place, {"ratings": ratings})


def _photos(
    rated: Sequence[Rated], known: Dataset | None, source: DataSource
) -> Sequence[Path | str]:
    examples = [e for split in known.splits.values() for e in split] if known else []
    by_id = {str(example.id): example.photo for example in examples}
    finders: Sequence[PhotoFinder | ArrayFinder] = (
        [ArrayFinder(Path(source.features))]
        if source.features
        else [PhotoFinder(folder) for folder in source.photo_folders() if folder.is_dir()]
    )
    photos, missing = [], []
    for one in rated:
        found = (finder.find(one.name, one.place) for finder in finders)
        if photo := by_id.get(one.name) or next(filter(None, found), None):
            photos.append(photo if source.features else photo.resolve())
        else:
            missing.append(f"{one.name} ({one.place})")
    if missing:
        raise InputError(
            f"{len(missing):,} rated photo(s) are neither in the data nor in "
            f"{some([finder.folder for finder in finders])}: {some(missing)}. "
            "Point --images at their folder."
        )
    return photos
