"""Features that the user brings, read from where they are."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seqcritic.data.digests import Digests, digest_of
from seqcritic.data.photos import PhotoStore
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.inputs import read_features
from seqcritic.formats.layouts import Reading
from seqcritic.io.arrays import ArrayFinder, ArrayReader
from seqcritic.runs.manifest import Pin
from seqcritic.runs.source import DataSource

PRECOMPUTED = "precomputed"  # In the place of an encoder's name.


class Precomputed(PhotoStore):
    kind, option, can_be_shown = "features", "features", False
    threads = 1  # An open archive is for one thread.
    pin = Pin(PRECOMPUTED, None)

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        """Without the `shape` that a trained model reads, the first image sets it."""
        super().__init__()
        self.shape, self._reader = shape, ArrayReader()

    @classmethod
    def check_source(cls, source: DataSource) -> None:
        super().check_source(source)
        if not source.features:
            raise InputError("This model reads precomputed features. Give them with --features.")

    @classmethod
    def read(
        cls, paths: Sequence[Path], place: Path | None, reading: Reading, notes: list[str] | None
    ) -> list[Example]:
        return read_features(paths, place, reading, notes)

    @classmethod
    def _finders(cls, source: DataSource) -> Sequence[ArrayFinder]:
        return [ArrayFinder(Path(source.features or ""))]

    def shown(self, example: Example) -> dict[str, str]:
        return {}

    def __getitem__(self, examples: Sequence[Example]) -> NDArray[np.float32]:
        """[examples, most regions, width], with rows of zeros as padding."""
        self.verify(examples)
        arrays = [self._reader.read(example.photo) for example in examples]
        padded = np.zeros((len(arrays), max(map(len, arrays)), self.shape[1]), np.float32)
        for row, array in zip(padded, arrays, strict=True):
            row[: len(array)] = array
        return padded

    def _file_of(self, photo: Path) -> Path:
        return photo.parent if photo.parent.is_file() else photo

    def _digest(self, photo: Path, known: Digests) -> bytes:
        # No fixed number of regions, and so no place for any.
        self.shape = self.shape or (0, self._reader.read(photo).shape[1])
        width = self.shape[1]

        def compute() -> bytes:
            array = self._reader.read(photo)
            if array.shape[1] != width:
                raise InputError(f"{photo}: has {array.shape[1]} numbers a region, not {width}")
            if not (np.isfinite(array).all() and array.any()):
                raise InputError(f"{photo}: holds NaN or infinity, or nothing but zeros")
            return digest_of(array[array.any(1)].tobytes())

        return known.of(self._file_of(photo), compute, f"{photo.name}, {width} wide")
