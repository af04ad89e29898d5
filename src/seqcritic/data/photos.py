"""The photos that a command reads: each is checked, and known by its content."""

import base64
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seqcritic.data.digests import Digests
from seqcritic.data.inputs import InputStore
from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example
from seqcritic.formats.inputs import read_photos
from seqcritic.formats.layouts import Reading
from seqcritic.formats.ratings import Rated
from seqcritic.io.arrays import ArrayFinder
from seqcritic.io.images import PhotoFinder, digest, open_photo, small_jpeg
from seqcritic.progress import track
from seqcritic.runs.source import DataSource

CHUNK = 256  # For one thread at a time.
SHOWN_SIDE = 256


class PhotoStore(InputStore):
    """As it is, for a model that reads pixels. Its subclasses give features."""

    kind, option, threads = "photos", "images", 4

    def __init__(self) -> None:
        self.digests: dict[Path, bytes] = {}
        self._stamps: dict[Path, int] = {}

    @classmethod
    def read(
        cls, paths: Sequence[Path], place: Path | None, reading: Reading, notes: list[str] | None
    ) -> list[Example]:
        return read_photos(paths, place, reading, notes)

    @classmethod
    def find_rated(
        cls, rated: Sequence[Rated], known: Sequence[Example], source: DataSource
    ) -> Sequence[Path | str]:
        """Among those of the `known` data, or in the source's folders."""
        by_id, finders = {str(e.id): e.photo for e in known}, cls._finders(source)
        photos, missing = [], []
        for one in rated:
            found = (finder.find(one.name, one.place) for finder in finders)
            if photo := by_id.get(one.name) or next(filter(None, found), None):
                photos.append(photo if source.features else photo.resolve())
            else:
                missing.append(f"{one.name} ({one.place})")
        if missing:
            raise InputError(
                f"{len(missing):,} rated photo(s) are neither in the data nor in "
                f"{some([finder.folder for finder in finders])}: {some(missing)}. "
                "Point --images at their folder."
            )
        return photos

    @classmethod
    def _finders(cls, source: DataSource) -> Sequence[PhotoFinder | ArrayFinder]:
        return [PhotoFinder(folder) for folder in source.photo_folders() if folder.is_dir()]

    def shown(self, example: Example) -> dict[str, str]:
        return {"jpeg": base64.b64encode(small_jpeg(example.photo, SHOWN_SIDE)).decode()}

    def digest(self, example: Example) -> bytes:
        return self.digests[example.photo]

    def check(self, examples: Sequence[Example], remember: bool = True) -> None:
        """Take each one's digest, and refuse all unreadable ones in one message."""
        known = Digests("photos" if len(examples) > CHUNK else None)  # A few are quicker to read.

        def digests(chunk: Sequence[Example]) -> list[bytes | str]:
            found: list[bytes | str] = []
            for example in chunk:
                try:
                    self._stamps[example.photo] = self._stamp(example.photo)
                    found.append(self._digest(example.photo, known))
                except (InputError, OSError) as error:
                    found.append(f"{example.place}: {error}" if example.place else str(error))
            return found

        problems, chunks = [], [examples[i : i + CHUNK] for i in range(0, len(examples), CHUNK)]
        pool = ThreadPoolExecutor(self.threads)
        try:
            with track(f"Checking {self.kind}", len(examples)) as advance:
                for chunk, found in zip(chunks, pool.map(digests, chunks), strict=True):
                    for example, result in zip(chunk, found, strict=True):
                        if isinstance(result, str):
                            problems.append(result)
                        else:
                            self.digests[example.photo] = result
                    advance(len(chunk))
        finally:
            pool.shutdown(cancel_futures=True)
            if remember:
                known.save()
        if problems:
            listed = some(problems, 1000, "\n  ")
            raise InputError(
                f"Unreadable {self.kind} ({len(problems):,}). Replace them or leave them out:\n"
                f"  {listed}"
            )

    def verify(self, examples: Iterable[Example]) -> None:
        self._verify(example.photo for example in examples)

    def _verify(self, photos: Iterable[Path]) -> None:
        for photo in photos:
            if photo in self._stamps and self._stamps[photo] != self._stamp(photo):
                raise InputError(
                    f"{photo} has changed since this command began. Restore it and run the same "
                    "line again, or train a new run."
                )

    def _stamp(self, photo: Path) -> int:
        try:
            found = self._file_of(photo).stat()
        except OSError:
            return 0
        return hash((found.st_size, found.st_mtime_ns))

    def _file_of(self, photo: Path) -> Path:
        return photo

    def _digest(self, photo: Path, known: Digests) -> bytes:
        def compute() -> bytes:
            if not self._was_read(key := digest(photo)):
                open_photo(photo, at_least=32)
            return key

        return known.of(photo, compute, "photo")

    def _was_read(self, key: bytes) -> bool:
        return False
