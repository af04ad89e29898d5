"""The feature cache: each photo goes through each frozen encoder once, for all runs."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray

from seqcritic.data.digests import KEY_BYTES
from seqcritic.data.photos import PhotoStore
from seqcritic.distributed import SINGLE_PROCESS, DistributedContext
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.io.cache import cache_folder
from seqcritic.io.images import open_photo
from seqcritic.io.text import TextFile
from seqcritic.io.writing import write_json, writing
from seqcritic.progress import track
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.manifest import Pin

if TYPE_CHECKING:
    from PIL.Image import Image

PHOTOS_PER_BATCH = 8
SHORT_SIDE = 640  # Above what encoders read, and a phone's JPEG decodes far faster at this size.


class ImageEncoder(Protocol):
    @property
    def key(self) -> str:
        """A folder name that changes whenever the features would."""

    def __call__(self, images: Sequence[Image]) -> NDArray[np.float16]:
        """Features, [images, tokens, width]."""


class FeatureCache(PhotoStore):
    """Two files that only grow: `rows.bin`, and in `keys.bin` a content digest for each row.

    A row is on disk before its key is, so a kill at any point leaves a valid cache. Only `fill`
    writes: a photo that the cache lacks is otherwise encoded when it is asked for, and not kept.
    """

    def __init__(self, encoder: ImageEncoder, pin: Pin | None = None) -> None:
        super().__init__()
        self.encoder, self.pin = encoder, pin
        self.folder = cache_folder() / "features" / encoder.key
        self._row_of: dict[bytes, int] = {}
        self._count = 0
        self._rows: NDArray[np.float16] = np.empty(0, np.float16)
        self._latest: dict[bytes, NDArray[np.float16]] = {}  # A batch may be asked for twice.

    def __getitem__(self, examples: Sequence[Example]) -> NDArray[np.float16]:
        """Features of photos that were checked, [examples, tokens, width]."""
        keys = [self.digests[example.photo] for example in examples]
        if len(self._rows) < self._count:
            shape = self._count, *self.shape
            self._rows = np.memmap(self.folder / "rows.bin", np.float16, "r", shape=shape)
        if all(map(self._was_read, keys)):
            return self._rows[[self._row_of[key] for key in keys]]
        found = {key: self._rows[self._row_of[key]] for key in filter(self._was_read, keys)}
        found |= {key: self._latest[key] for key in keys if key in self._latest}
        paths = {key: e.photo for key, e in zip(keys, examples, strict=True) if key not in found}
        for batch in _in_batches(list(paths)):
            found |= zip(batch, self._encode([paths[key] for key in batch]), strict=True)
        self._latest = found
        return np.stack([found[key] for key in keys])

    def check(self, examples: Sequence[Example], remember: bool = True) -> None:
        self._catch_up()
        super().check(examples, remember)

    def save(self, run: RunFolder) -> None:
        if hub := getattr(self.encoder, "hub", None):
            hub.copy_if_local(run.base_folder)

    def _encode(self, photos: Sequence[Path]) -> NDArray[np.float16]:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            rows = self.encoder([open_photo(photo, SHORT_SIDE) for photo in photos])
        self._verify(photos)
        return rows

    def _was_read(self, key: bytes) -> bool:
        return key in self._row_of

    def fill(self, distributed: DistributedContext = SINGLE_PROCESS) -> None:
        """Encode the checked photos that the cache lacks."""
        paths = {key: path for path, key in self.digests.items() if key not in self._row_of}
        keys = list(paths)
        batches = _in_batches(keys)
        if batches:
            with writing(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
        # First each process's share, then what is left: another machine may have its own cache.
        for mine in (distributed.shard(batches), batches):
            distributed.all_gather(None)
            self._catch_up()
            mine = [batch for batch in mine if not all(map(self._was_read, batch))]
            with track("Encoding photos", sum(map(len, mine))) as advance:
                for done, batch in enumerate(mine):
                    # Another command may be filling the same cache.
                    if wanted := [key for key in batch if key not in self._row_of]:
                        rows = self._encode([paths[key] for key in wanted])
                        self._check_space(rows[0].nbytes * (len(keys) - done * PHOTOS_PER_BATCH))
                        self._append(wanted, rows)
                    advance(len(batch))

    def _check_space(self, needed: int) -> None:
        free = shutil.disk_usage(self.folder).free
        if needed > free:
            raise InputError(
                f"{self.folder}: the features need {needed / 1e9:.2f} GB and {free / 1e9:.2f} GB "
                "are free. Free some space, or set SEQCRITIC_CACHE to a folder on another disk."
            )

    def _catch_up(self) -> None:
        """Read the keys written since we last looked, as far as whole rows stand behind them."""
        try:
            self.shape = self.shape or tuple(TextFile(self.folder / "shape.json").json())
            whole_rows = (self.folder / "rows.bin").stat().st_size // self._row_bytes
            with (self.folder / "keys.bin").open("rb") as file:
                file.seek(self._count * KEY_BYTES)
                keys = file.read((whole_rows - self._count) * KEY_BYTES)
        except InputError, OSError:
            return
        for start in range(0, len(keys) - KEY_BYTES + 1, KEY_BYTES):
            self._row_of.setdefault(keys[start : start + KEY_BYTES], self._count)
            self._count += 1

    @property
    def _row_bytes(self) -> int:
        return 2 * self.shape[0] * self.shape[1]

    def _append(self, keys: list[bytes], rows: NDArray[np.float16]) -> None:
        with writing(self.folder), FileLock(self.folder / "lock"):
            if not self.shape:
                write_json(self.folder / "shape.json", rows.shape[1:])
            self._catch_up()
            (self.folder / "rows.bin").touch()
            with (
                (self.folder / "keys.bin").open("ab") as key_file,
                (self.folder / "rows.bin").open("rb+") as row_file,
            ):
                key_file.truncate(self._count * KEY_BYTES)  # Drops keys of rows that were cut off.
                row_file.seek(self._count * self._row_bytes)
                row_file.write(rows.tobytes())
                row_file.flush()
                os.fsync(row_file.fileno())
                key_file.write(b"".join(keys))
            self._catch_up()


def _in_batches(keys: list[bytes]) -> list[list[bytes]]:
    return [keys[i : i + PHOTOS_PER_BATCH] for i in range(0, len(keys), PHOTOS_PER_BATCH)]
