"""One input with its references: what every reader gives and every reward sees."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Id = int | str
SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "restval": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True, eq=False, slots=True)
class Example:
    """Examples compare by identity, so two with the same id or text stay apart."""

    id: Id
    source: Path | str  # A photo, or a text.
    references: tuple[str, ...] = ()
    place: str = ""  # file:line, for messages
    columns: Mapping[str, Any] = field(default_factory=dict)  # the row's other fields

    @property
    def photo(self) -> Path:
        assert isinstance(self.source, Path)
        return self.source

    @property
    def text(self) -> str:
        assert isinstance(self.source, str)
        return self.source
