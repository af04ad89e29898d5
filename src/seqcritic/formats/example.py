"""One input with its references: what every reader gives and every reward sees."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

Id = int | str
SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "restval": "train",
    "val": "validation",
    "valid": "validation",
    "validate": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
}


class Turn(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True, eq=False, slots=True)
class Example:
    """Examples compare by identity, so two with the same id or text stay apart."""

    id: Id
    source: Path | str  # A photo, or a text.
    references: tuple[str, ...] = ()
    place: str = ""  # file:line, for messages
    columns: Mapping[str, Any] = field(default_factory=dict)  # the row's other fields
    turns: tuple[
        Turn, ...
    ] = ()  # Of a prompt that is more than a user's turn. `source` shows them.
    repeats: tuple[Id, ...] = ()  # The later rows with the same source, whose references it holds.

    @property
    def photo(self) -> Path:
        assert isinstance(self.source, Path)
        return self.source

    @property
    def text(self) -> str:
        assert isinstance(self.source, str)
        return self.source

    @property
    def source_length(self) -> int:
        """In characters. A photo counts as one."""
        return len(self.source) if isinstance(self.source, str) else 1

    @property
    def texts(self) -> tuple[str, ...]:
        """Its references, after its source if that is a text."""
        return (self.source, *self.references) if isinstance(self.source, str) else self.references


def without_references(example: Example) -> Example:
    """As a decoder may see it."""
    return replace(example, references=()) if example.references else example


def plain(text: str) -> str:
    """Texts that differ only in spacing or in Unicode form are one text."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """Equal for any two texts that some tokenizer would read alike."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def row_id(split: str | None, number: int) -> Id:
    return f"{split}-{number}" if split else number


def row_number(key: Id) -> int:
    return int(str(key).rpartition("-")[2])


def places_by_row(examples: Sequence[Example]) -> list[int]:
    """For each row that they were read from, in the file's order, its example's place."""
    if not any(example.repeats for example in examples):
        return list(range(len(examples)))
    rows = [(row_number(key), n) for n, e in enumerate(examples) for key in (e.id, *e.repeats)]
    return [place for _, place in sorted(rows)]
