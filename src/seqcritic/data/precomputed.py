"""Features that the user brings, read from where they are."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seqcritic.data.digests import Digests, digest_of
from seqcritic.data.photo_set import PhotoSet
from seqcritic.errors import InputError
from seqcritic.formats.arrays import ArrayReader
from seqcritic.formats.example import Example

PRECOMPUTED = "precomputed"  # In the place of an encoder's name.


class Precomputed(PhotoSet):
    called, threads = "features", 1  # An open archive is for one thread.

    def __init__(self, width: int | None = None) -> None:
        """Without the `width` that a trained model reads, the first image sets it."""
        super().__init__()
        self.width, self._reader = width, ArrayReader()

    @property
    def shape(self) -> tuple[int, ...]:
        """No fixed number of regions, and so no place for any."""
        assert self.width
        return 0, self.width

    def __getitem__(self, examples: Sequence[Example]) -> NDArray[np.float32]:
        """[examples, most regions, width], with rows of zeros as padding."""
        self.verify(example.photo for example in examples)
        arrays = [self._reader.read(example.photo) for example in examples]
        padded = np.zeros((len(arrays), max(map(len, arrays)), self.shape[1]), np.float32)
        for row, array in zip(padded, arrays, strict=True):
            row[: len(array)] = array
        return padded

    def _file_of(self, photo: Path) -> Path:
        return photo.parent if photo.parent.is_file() else photo

    def _digest(self, photo: Path, known: Digests) -> bytes:
        self.width = self.width or self._reader.read(photo).shape[1]

        def compute() -> bytes:
            array = self._reader.read(photo)
            if array.shape[1] != self.width:
                raise InputError(
                    f"{photo}: has {array.shape[1]} numbers a region, not {self.width}"
                )
            if not (np.isfinite(array).all() and array.any()):
                raise InputError(f"{photo}: holds NaN or infinity, or nothing but zeros")
            return digest_of(array[array.any(1)].tobytes())

        return known.of(self._file_of(photo), compute, f"{photo.name}, {self.width} wide")
