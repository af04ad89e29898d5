"""From a file of ratings to rated examples, kept apart from the data that scores a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from seqcritic.config.recipe import Recipe
from seqcritic.data.inputs import InputStore
from seqcritic.data.ratings import Ratings
from seqcritic.errors import InputError
from seqcritic.formats.example import Example, Id
from seqcritic.formats.ratings import Rated, read_ratings
from seqcritic.formats.splits import Dataset, Unsplit
from seqcritic.models.policy import MAX_LENGTH, Tokenizer
from seqcritic.runs.migrations import FORMAT
from seqcritic.runs.source import DataSource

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

    def seen(self, dataset: Dataset, inputs: InputStore) -> list[Example]:
        """Held-out examples that training on these ratings would give away."""
        trained = set(map(inputs.content, self.ratings.train))
        return [e for e in dataset.held_out if inputs.content(e) in trained or e.id in self.owners]

    def check_lengths(self, tokenizer: Tokenizer) -> None:
        for example in self.examples:
            if max(len(tokenizer.encode(text)) for text in example.texts) > MAX_LENGTH:
                raise InputError(
                    f"{example.place}: this input or an output for it is past the limit of "
                    f"{MAX_LENGTH:,} tokens. Shorten it, or delete its rows."
                )


def load_ratings(source: DataSource, recipe: Recipe, known: Dataset | None) -> RatedData:
    assert source.ratings
    path, kind = Path(source.ratings), recipe.input_kind
    rated, notes = read_ratings(
        path,
        kind.has_names,
        source.rating_scale,
        source.encoding,
        source.output,
        source.rating_column,
    )
    sources = kind.find_rated(rated, known.examples if known else [], source)

    # One photo may go by several names.
    merged: dict[Path | str, list[Rated]] = {}
    for one, found in zip(rated, sources, strict=True):
        merged.setdefault(found, []).append(one)
    if len(merged) < FEWEST_INPUTS:
        raise InputError(
            f"{path}: rates {len(merged)} input(s). Holding some out needs {FEWEST_INPUTS} or more."
        )
    examples = [
        _example(min(one.name for one in same) if kind.has_names else number, found, same)
        for number, (found, same) in enumerate(merged.items(), 1)
    ]
    unsplit = Unsplit(path, {"train": examples}, [], "rated input")
    dataset = unsplit.split(recipe.data.split_seed, as_typed=source.format != FORMAT)
    train, validation = dataset.splits.values()
    if len({rating for example in train for rating in example.columns["ratings"]}) < 2:
        raise InputError(f"{path}: all ratings are the same, so there is nothing to learn from.")
    notes.append(f"Rated inputs: {len(train):,} train, {len(validation):,} held out.")
    owners = {owner for e in train for one in merged[e.source] for owner in one.owners}
    return RatedData(Ratings(train, validation), notes, owners)


def _example(key: Id, source: Path | str, rated: Sequence[Rated]) -> Example:
    whole = replace(rated[0], totals={})
    for one in rated:
        for text, (total, weight) in one.totals.items():
            whole.add(text, total / weight, weight)
    texts, ratings = zip(*sorted(whole.ratings.items()), strict=True)
    return Example(key, source, texts, whole.place, {"ratings": ratings})
