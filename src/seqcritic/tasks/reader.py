"""From where a run's data is to its splits."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from seqcritic.errors import InputError, NoReferences
from seqcritic.formats.example import Example
from seqcritic.formats.splits import Dataset, Unsplit, checked_splits
from seqcritic.runs.migrations import FORMAT
from seqcritic.runs.source import DataSource
from seqcritic.tasks.base import Task


@dataclass(frozen=True)
class DataReader:
    task: Task
    split_seed: int
    max_missing: float
    needs_references: bool

    def files(self, source: DataSource) -> list[Path]:
        """Those that it reads, which no output may be written over."""
        files = [Path(source.ratings)] if source.ratings else []
        with suppress(InputError):  # It may have moved.
            if source.path and source.data.exists():
                files += self.task.files(source)
        return files

    def load(self, source: DataSource) -> Dataset:
        return self.split(source, self.read(source))

    def read(self, source: DataSource, alone: bool = False) -> Unsplit:
        try:
            return self.task.read(source, alone, self.max_missing)
        except NoReferences:
            if self.needs_references or source.targets:
                raise
            if not (found := self.task.read_unreferenced(source)):
                raise
            return found

    def split(self, source: DataSource, data: Unsplit, seed: int | None = None) -> Dataset:
        seed = self.split_seed if seed is None else seed
        dataset = data.split(seed, source.not_held_out, self._lent(source), source.format != FORMAT)
        return self.without_left_out(source, dataset)

    def _lent(self, source: DataSource) -> dict[str, list[Example]] | None:
        if not (borrowed := source.borrowed):
            return None
        lender, without = DataSource(**borrowed["data"]), set(borrowed["without"])
        splits = self.split(lender, self.read(lender), borrowed["split_seed"]).splits
        return {
            name: [example for example in examples if example.id not in without]
            for name, examples in splits.items()
            if name != "train"
        }

    def without_left_out(self, source: DataSource, dataset: Dataset) -> Dataset:
        if not (ids := set(source.left_out)):
            return dataset
        splits, counts, item = dict(dataset.splits), [], self.task.item
        for name, examples in list(splits.items())[1:]:
            splits[name] = [example for example in examples if example.id not in ids]
            counts.append(f"{len(examples) - len(splits[name]):,} {name}")
        note = (
            f"{' and '.join(counts)} {item}(s) left their splits, because ratings of them, or "
            "of their references, are trained on."
        )
        return checked_splits(source.data, splits, [*dataset.notes, note], item, shrunk=True)
