"""What `generate` reads, and where it may write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from seqcritic.config.recipe import Recipe
from seqcritic.errors import InputError
from seqcritic.formats.columns import WHOLE_LINE, Columns
from seqcritic.formats.example import SPLIT_NAMES, Example, without_references
from seqcritic.formats.inputs import is_table
from seqcritic.formats.layouts import Reading
from seqcritic.formats.outputs import ROW_SUFFIXES
from seqcritic.formats.references import refuse_unread
from seqcritic.inference.scored_data import named_split
from seqcritic.io.encodings import Encoding, check_all_used
from seqcritic.progress import say
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.runs.targets import check_replaceable, check_target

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

    @property
    def has_rows(self) -> bool:
        """Whether the inputs have ids of their own, and do not just count from 1."""
        return bool(self.split) or any(is_table(item, self._reading(False)) for item in self.items)

    def check_out(self, out: Path, ranked: bool) -> None:
        files = [item for item in self.items if isinstance(item, Path)]
        files += self.recipe.reader.files(self.run.manifest().data)
        plain = [] if ranked else self.recipe.task.plain_suffixes(out)
        check_target(out, [*dict.fromkeys([*plain, *ROW_SUFFIXES])], files)
        check_replaceable(out)

    def read(self, check: Callable[[Sequence[Example]], None]) -> tuple[int, Iterator[Example]]:
        """With their count. All are checked first, so that no fault shows hours later."""
        kind, place = self.recipe.input_kind, self.images or self.features
        kind.check_places(images=self.images, features=self.features)
        if not self.has_rows and self.source != WHOLE_LINE:
            said = {"--source": self.source, "--target": self.target}
            refuse_unread("inputs without columns", said)
        where, notes = Path(place) if place else None, list[str]()
        read = partial(self.recipe.task.read_inputs, self.items, kind, where, self._reading(True))
        if not self.split:
            check_all_used(self.encoding, (item for item in self.items if isinstance(item, Path)))
        found = self._of_split(notes) if self.split else read(notes)
        if isinstance(found, list):
            count = len(found)
            check(found)
        else:  # A stream is read twice, so that memory does not grow with the file.
            count = 0
            for example in found:
                check([example])
                count += 1
            found = read(None)
        for note in notes:
            say(note)
        return count, iter(found)

    def _reading(self, inherit: bool) -> Reading:
        """A table is read by the run's own columns, unless others are named or it lacks them."""
        targets = [self.target] if isinstance(self.target, str) else self.target
        columns, recorded = Columns(self.source, targets), self.run.manifest().data
        tables = any(is_table(item, Reading()) for item in self.items)
        if inherit and tables and not self.source and recorded.source:
            columns = Columns(recorded.source, targets or recorded.targets, may_differ=True)
        return Reading(columns, self.encoding)

    def _of_split(self, notes: list[str]) -> list[Example]:
        if len(self.items) != 1 or not isinstance(self.items[0], Path):
            raise InputError("--split chooses from one data set. Give just its file or folder.")
        said = {key: getattr(self, key) for key in ("source", "images", "features", "encoding")}
        source = DataSource.of_run(self.run, path=self.items[0], targets=self.target, **said)
        reader = replace(self.recipe.reader, needs_references=False)
        # An output for each row, whether or not another has the same source.
        data = reader.read(replace(source, separate_rows=True))
        notes += data.notes
        splits = {name: group for name, group in data.groups.items() if name}
        if SPLIT_NAMES.get(str(self.split).lower()) not in splits:  # Draw it as the run did.
            splits = reader.load(source).splits
        examples = splits[named_split(splits, self.split)]
        return list(map(without_references, examples))
