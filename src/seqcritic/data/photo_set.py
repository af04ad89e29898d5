"""The photos that a command reads: each is checked, and known by its content."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seqcritic.data.digests import Digests
from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example
from seqcritic.formats.photos import digest, open_photo
from seqcritic.progress import track
from seqcritic.team import ALONE, Team

CHUNK = 256  # For one thread at a time.


class PhotoSet:
    """As it is, for a model that reads pixels. Its subclasses give features."""

    called, threads = "photos", 4
    revision: str | None = None  # Of whatever encodes them.

    def __init__(self) -> None:
        self.digests: dict[Path, bytes] = {}
        self._stamps: dict[Path, int] = {}

    def check(self, examples: Sequence[Example], remember: bool = True) -> None:
        """Take each one's digest, and refuse all unreadable ones in one message.

        Unless it is to `remember` the digests, it writes nothing.
        """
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
            with track(f"Checking {self.called}", len(examples)) as advance:
                for chunk, found in zip(chunks, pool.map(digests, chunks), strict=True):
                    for example, own in zip(chunk, found, strict=True):
                        if isinstance(own, str):
                            problems.append(own)
                        else:
                            self.digests[example.photo] = own
                    advance(len(chunk))
        finally:
            pool.shutdown(cancel_futures=True)
            if remember:
                known.save()
        if problems:
            listed = some(problems, 1000, "\n  ")
            raise InputError(
                f"Unreadable {self.called} ({len(problems):,}). Replace them or leave them out:\n"
                f"  {listed}"
            )

    def fill(self, team: Team = ALONE) -> None:
        """Make the checked photos ready to be read."""

    def verify(self, photos: Iterable[Path]) -> None:
        """Before they are read again: are they still what was checked?"""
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
