"""Remembering files' digests, so that a start does not read every photo and model again."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from seqcritic.io.cache import cache_folder

KEY_BYTES = 16
RECORD_BYTES = 2 * KEY_BYTES
MOST_RECORDS = 2_000_000  # Past this, the file starts anew.
SETTLED_SECONDS = 3  # A file could change again within its timestamps' resolution.


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]


class Digests:
    """As git does, it trusts a file whose place, size and times are all unchanged."""

    def __init__(self, kind: str | None) -> None:
        """With no `kind`, it remembers nothing."""
        self._file = cache_folder() / f"{kind}.digests" if kind else None
        records = b""
        with suppress(OSError):
            records = self._file.read_bytes() if self._file else b""
        self._known = {
            records[i : i + KEY_BYTES]: records[i + KEY_BYTES : i + RECORD_BYTES]
            for i in range(0, len(records) - RECORD_BYTES + 1, RECORD_BYTES)
        }
        self._new: list[bytes] = []

    def of(self, file: Path, compute: Callable[[], bytes], part: str = "") -> bytes:
        """`part` tells apart several digests that come from one file."""
        found = file.stat()
        times = found.st_mtime_ns, found.st_ctime_ns
        key = digest_of(ascii((str(file), part, found.st_ino, found.st_size, times)).encode())
        if (digest := self._known.get(key)) is None:
            settled, digest = max(times) / 1e9 < time.time() - SETTLED_SECONDS, compute()
            if settled:
                self._new.append(key + digest)
        return digest

    def save(self) -> None:
        """It only saves time, so a disk that refuses it is no fault."""
        if not (self._file and self._new):
            return
        with suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._file.with_suffix(".lock")), self._file.open("ab") as file:
                whole = file.tell() // RECORD_BYTES
                file.truncate(RECORD_BYTES * whole if whole < MOST_RECORDS else 0)
                file.write(b"".join(self._new))
