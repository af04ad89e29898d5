"""What `generate` reads, and where it may write."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from seqcritic.api.coherence import check_places
from seqcritic.api.scored_data import named_split
from seqcritic.api.source import DataSource
from seqcritic.data.precomputed import PRECOMPUTED
from seqcritic.errors import InputError
from seqcritic.formats.columns import WHOLE_LINE, Columns
from seqcritic.formats.encodings import Encoding, check_all_used
from seqcritic.formats.example import SPLIT_NAMES, Example, without_references
from seqcritic.formats.inputs import is_table, read_features, read_photos, read_texts
from seqcritic.formats.layouts import Reading
from seqcritic.formats.outputs import NOT_PLAIN_TEXT, ROW_SUFFIXES
from seqcritic.formats.references import refuse_unread
from seqcritic.formats.run import RunFolder
from seqcritic.formats.targets import check_replaceable, check_target
from seqcritic.formats.tasks import CAPTIONS, PARSING
from seqcritic.progress import say
from seqcritic.training.recipe import Recipe

Inputs = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Given:
    """One call's inputs, and what was said of them."""

    run: RunFolder
    recipe: Recipe
    items: list[str | Path]
    source: str | None
    target: str | Sequence[str]
    split: str | None
    images: str | Path | None
    features: str | Path | None
    encoding: Encoding

    @staticmethod
    def listed(inputs: Inputs, recipe: Recipe) -> list[str | Path]:
        items = [inputs] if isinstance(inputs, str | Path) else list(inputs)
        if recipe.task is CAPTIONS:
            return [Path(item) for item in items]
        # Path.is_file would raise on a long text.
        if isinstance(inputs, str) and os.path.isfile(inputs):  # noqa: PTH113
            raise InputError(
                f"{inputs!r} could be a text or a file. Put a text in a list, or a file in Path()."
            )
        return items

    @property
    def has_rows(self) -> bool:
        """Whether the inputs have ids of their own, and do not just count from 1."""
        return bool(self.split) or any(is_table(item, self._reading(False)) for item in self.items)

    def check_out(self, out: Path, ranked: bool) -> None:
        files = [item for item in self.items if isinstance(item, Path)]
        files += DataSource(**self.run.header()["data"]).files(self.recipe.task)
        check_target(out, ROW_SUFFIXES if ranked else self._suffixes(out), files)
        check_replaceable(out)

    def read(self, check: Callable[[Iterable[Example]], None]) -> tuple[int, Iterator[Example]]:
        """With their count. All are checked first, so that no fault shows hours later."""
        check_places(self.recipe, self.images, self.features)
        if not self.has_rows and self.source != WHOLE_LINE:
            refuse_unread(
                "inputs without columns", {"--source": self.source, "--target": self.target}
            )
        notes: list[str] = []
        reading, task = self._reading(True), self.recipe.task
        if self.split:
            found = self._of_split(notes)
        elif task is CAPTIONS:
            check_all_used(self.encoding, paths := list(map(Path, self.items)))
            precomputed = getattr(self.recipe.model, "encoder", None) == PRECOMPUTED
            read, place = (
                read_features if precomputed else read_photos,
                self.images or self.features,
            )
            found = read(paths, Path(place) if place else None, reading, notes)
        else:  # Read twice, so that memory does not grow with the file.
            check_all_used(self.encoding, (item for item in self.items if isinstance(item, Path)))
            count = 0
            for count, example in enumerate(read_texts(self.items, task, reading, notes), 1):  # noqa: B007
                check([example])
            _say_all(notes)
            return count, read_texts(self.items, task, reading)
        _say_all(notes)
        check(found)
        return len(found), iter(found)

    def _reading(self, inherit: bool) -> Reading:
        """A table is read by the run's own columns, unless others are named or it lacks them."""
        targets = [self.target] if isinstance(self.target, str) else self.target
        columns, recorded = Columns(self.source, targets), self.run.header()["data"]
        tables = any(is_table(item, Reading()) for item in self.items)
        if inherit and tables and not self.source and recorded["source"]:
            columns = Columns(recorded["source"], targets or recorded["targets"], may_differ=True)
        return Reading(columns, self.encoding)

    def _of_split(self, notes: list[str]) -> list[Example]:
        if len(self.items) != 1 or not isinstance(self.items[0], Path):
            raise InputError("--split chooses from one data set. Give just its file or folder.")
        said: dict[str, Any] = {
            "images": self.images,
            "features": self.features,
            "encoding": self.encoding,
        }
        source = DataSource.of_run(
            self.run, path=self.items[0], source=self.source, targets=self.target, **said
        )
        # An output for each row, whether or not another has the same source.
        data = replace(source, separate_rows=True).read(self.recipe, references=False)
        notes += data.notes
        splits = {name: own for name, own in data.groups.items() if name}
        if SPLIT_NAMES.get(str(self.split).lower()) not in splits:  # Draw it as the run did.
            splits = source.split(source.read(self.recipe, references=False), self.recipe).splits
        examples = splits[named_split(splits, self.split)]
        return list(map(without_references, examples))

    def _suffixes(self, out: Path) -> Sequence[str]:
        if self.recipe.task is PARSING:
            return [PARSING.suffix, *ROW_SUFFIXES]
        # Parallel files end in their language.
        suffix = out.suffix.lower()
        plain = suffix not in NOT_PLAIN_TEXT and self.recipe.task is not CAPTIONS
        return [".txt", *ROW_SUFFIXES, *([suffix] if plain else [])]


def _say_all(notes: Iterable[str]) -> None:
    for note in notes:
        say(note)
