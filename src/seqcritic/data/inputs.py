"""The input seam: what a model reads for an example, what identifies it, and how it is shown."""

import hashlib
import json
import os
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from seqcritic.data.digests import digest_of
from seqcritic.distributed import SINGLE_PROCESS, DistributedContext
from seqcritic.errors import InputError
from seqcritic.formats.example import Example, folded
from seqcritic.formats.layouts import Reading
from seqcritic.formats.ratings import Rated
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.manifest import Pin
from seqcritic.runs.source import DataSource


class InputStore:
    """The class answers before any model is loaded. An instance knows the inputs it has checked."""

    kind: ClassVar[str]  # As a metric's `needs_input` names it.
    option: ClassVar[str | None] = None  # The one that says where the inputs are.
    has_names: ClassVar[bool] = True  # Otherwise an input is known by its line.
    can_be_shown: ClassVar[bool] = True

    shape: tuple[int, ...] = ()  # [regions, width], where `store[examples]` gives features
    pin: Pin | None = None  # Of whatever encodes the inputs.

    def __deepcopy__(self, _: object) -> Self:
        """A copy of a model reads the same store."""
        return self

    @classmethod
    def check_places(cls, **given: object) -> None:
        for option, place in given.items():
            if place and option != cls.option:
                raise InputError(
                    f"--{option} has no effect on a model that reads {cls.option or cls.kind}. "
                    "Leave it out."
                )

    @classmethod
    def check_source(cls, source: DataSource) -> None:
        cls.check_places(images=source.images, features=source.features)

    @classmethod
    def listed(cls, given: Any) -> list[str | Path]:
        """What a caller gave `generate`."""
        return [Path(item) for item in ([given] if isinstance(given, str | Path) else given)]

    @classmethod
    def read(
        cls, paths: Sequence[Path], place: Path | None, reading: Reading, notes: list[str] | None
    ) -> list[Example]:
        """The named inputs that these files and folders hold or list."""
        raise NotImplementedError

    @classmethod
    def find_rated(
        cls, rated: Sequence[Rated], known: Sequence[Example], source: DataSource
    ) -> Sequence[Path | str]:
        raise NotImplementedError

    def check(self, examples: Sequence[Example], remember: bool = True) -> None:
        """Refuse unreadable inputs. Unless it is to `remember` them, it writes nothing."""

    def fill(self, distributed: DistributedContext = SINGLE_PROCESS) -> None:
        """Make the checked inputs ready to be read."""

    def verify(self, examples: Iterable[Example]) -> None:
        """Before they are read again: are they still what was checked?"""

    def save(self, run: RunFolder) -> None:
        """What the run needs to read inputs on another machine."""

    def shown(self, example: Example) -> dict[str, str]:
        """For the report."""
        return {}

    def located(self, example: Example) -> dict[str, str]:
        """What the report needs to show it later, in less room than a photo takes."""
        if not (self.has_names and self.can_be_shown):
            return self.shown(example)
        return {"photo": str(example.photo.absolute()), "digest": self.digest(example).hex()}

    def digest(self, example: Example) -> bytes:
        raise NotImplementedError

    def content(self, example: Example) -> bytes:
        """A digest that is equal for inputs that a model may read alike."""
        return self.digest(example)

    def is_among(self, example: Example, trained_on: Container[bytes]) -> bool:
        """Runs of format 3 list their texts as those were spelled."""
        return self.content(example) in trained_on or self.digest(example) in trained_on

    def fingerprint(self, examples: Sequence[Example]) -> str:
        """Changes with any id, reference, column or input, and not with where the files are."""
        total = hashlib.sha256()
        for start in range(0, len(examples), 4096):
            chunk = examples[start : start + 4096]
            rows = [(e.id, e.references, sorted(e.columns.items())) for e in chunk]
            total.update(json.dumps(rows, default=str).encode())
            total.update(b"".join(map(self.digest, chunk)))
        return total.hexdigest()


class TextStore(InputStore):
    """An example holds its own text."""

    kind, has_names = "text", False

    @classmethod
    def listed(cls, given: Any) -> list[str | Path]:
        # Path.is_file would raise on a long text.
        if isinstance(given, str) and os.path.isfile(given):  # noqa: PTH113
            raise InputError(
                f"{given!r} could be a text or a file. Put a text in a list, or a file in Path()."
            )
        return [given] if isinstance(given, str | Path) else list(given)

    @classmethod
    def find_rated(
        cls, rated: Sequence[Rated], known: Sequence[Example], source: DataSource
    ) -> Sequence[Path | str]:
        return [one.name for one in rated]

    def shown(self, example: Example) -> dict[str, str]:
        return {"source": example.text}

    def digest(self, example: Example) -> bytes:
        return digest_of(example.text.encode())

    def content(self, example: Example) -> bytes:
        return digest_of(folded(example.text).encode())
