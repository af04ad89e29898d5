"""Reading text, with errors that name the line."""

import codecs
import gzip
import json
import shlex
import zlib
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import webencodings

from seqcritic.errors import BadRow, InputError
from seqcritic.io import parquet, spreadsheets
from seqcritic.io.encodings import Encoding, codec_of, encoding_of

MAX_BYTES = 4 * 10**9  # Of a file that is held in memory, unpacked.
MAX_LINES = 50_000_000
MAX_LINE = 10_000_000  # Characters. A .json file is not read by lines.
CHUNK = 2**20

_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".arrow", ".pkl", ".docx", ".zip")


def unzipped(path: Path) -> Path:
    """The name without `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def packed_shards(folder: Path) -> InputError:
    return InputError(
        f"{folder}: holds WebDataset shards, which are not read. Unpack them, and give the folder "
        f"photos: mkdir photos && cat {shlex.quote(str(folder))}/*.tar | tar -xif - -C photos"
    )


class TextFile:
    """A user's file, gzipped or not. A byte-order mark, if there is one, overrules `encoding`."""

    def __init__(
        self, path: Path, encoding: Encoding | None = None, notes: list[str] | None = None
    ) -> None:
        """What a reader of the results must know of this file is added to `notes`.

        Without `encoding`, it is a file that the option does not reach, and must be UTF-8.
        """
        self.path, self._suffix = path, unzipped(path).suffix.lower()
        self.encoding, self._takes_encoding = encoding or "utf-8", encoding is not None
        self.notes = [] if notes is None else notes
        self._encoding, self._is_own_encoding = encoding_of(path, self.encoding)
        self._codec = codec_of(self._encoding)
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path.")
        if self._suffix == ".tar":
            raise packed_shards(path.parent)
        if self._suffix in _UNREAD:
            raise InputError(
                f"{path}: {self._suffix} is not read. Save it as .csv, .xlsx or .jsonl."
            )

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}:{line}: {message}")

    def bad_row(self, line: int, message: str) -> BadRow:
        return BadRow(f"{self.path}:{line}: {message}")

    def note(self, message: str) -> None:
        # Splits may each have a metadata.jsonl.
        name = Path(*self.path.parts[-2:]) if self.path.stem == "metadata" else self.path.name
        self.notes.append(f"{name}: {message}")

    @cached_property
    def suffix(self) -> str:
        """Hugging Face's datasets, among others, write JSONL into .json files."""
        if self._suffix == ".json":
            first, _, rest = self.opening.partition("\n")
            if first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip()[:1] == "{":
                return ".jsonl"
        if self._suffix == ".jsonl" and self.opening.startswith("["):
            return ".json"
        return self._suffix

    @cached_property
    def opening(self) -> str:
        return next(self._chunks(), "").lstrip()

    @cached_property
    def sheets(self) -> dict[str, list[list[str]]]:
        return spreadsheets.read_sheets(self.path)

    @cached_property
    def text(self) -> str:
        self._check_size()
        return "".join(self._chunks())

    @cached_property
    def lines(self) -> list[str]:
        self._check_size()
        return list(self.stream())

    def stream(self) -> Iterator[str]:
        """The lines, in little memory. No line ends at U+2028 or a form feed."""
        chunks, rest, count = self._chunks(), "", 0
        first = next(chunks, "")
        end = "\r" if "\r" in first and "\n" not in first else "\n"  # As old Macs save them.
        for chunk in chain([first], chunks):
            *whole, rest = (rest + chunk).replace("\r\n", end).split(end)
            count += len(whole)
            if len(rest) > MAX_LINE:
                raise self.error(
                    count + 1,
                    f"this line is past the limit of {MAX_LINE:,} characters. Look for lost "
                    "line breaks.",
                )
            yield from whole
        if rest:
            yield rest

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        """Lines that hold something, stripped, with their numbers."""
        for number, line in enumerate(self.stream(), 1):
            if line := line.strip():
                yield number, line

    def json(self) -> Any:
        return self._json

    @cached_property
    def _json(self) -> Any:
        self._check_size()
        return self.parse_json("".join(self._chunks()), 1)

    def parse_json(self, text: str, first_line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise self.bad_row(
                first_line + error.lineno - 1,
                f"not valid JSON ({error.msg}, column {error.colno}). Correct it there.",
            ) from None
        except RecursionError:
            raise self.error(first_line, "JSON nested too deeply. Flatten it.") from None
        except ValueError:
            raise self.error(
                first_line, "holds a number of thousands of digits. Quote it."
            ) from None

    def _chunks(self) -> Iterator[str]:
        if self._suffix == spreadsheets.SUFFIX:
            yield spreadsheets.as_text(self.path, self.sheets)
            return
        if self._suffix == parquet.SUFFIX:
            raise InputError(f"{self.path}: is a table, and plain text is needed here.")
        self._check_not_utf_8()
        remedy, line = "Save it as UTF-8.", 1
        if self._takes_encoding:
            example = shlex.quote(f"{self.path}=windows-1252")
            remedy = f"Save it as UTF-8, or name its encoding, as in --encoding {example}"
        try:
            for chunk in webencodings.iter_decode(self._bytes(), self._codec, "strict")[0]:
                if "\0" in chunk:
                    line += chunk.count("\n", 0, chunk.index("\0"))
                    raise self.error(line, f"holds a NUL character, as UTF-16 text does. {remedy}")
                line += chunk.count("\n")
                yield chunk
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise self.error(line, f"this is not {self._encoding} text. {remedy}") from None

    def _check_not_utf_8(self) -> None:
        """Most encodings read any bytes, so one that was meant for another file would garble it."""
        if self._is_own_encoding or self._codec.codec_info.name.startswith("utf-8"):
            return
        try:
            decoded = codecs.iterdecode(self._bytes(), "utf-8")
            accented = [text[:1] for text in decoded if not text.isascii()]
        except UnicodeDecodeError:
            return
        if accented and accented[0] != "\ufeff":
            one, other = (shlex.quote(f"{self.path}={n}") for n in ("utf-8", self._encoding))
            raise InputError(
                f"{self.path}: reads as UTF-8 too, and as other text than in {self._encoding}. "
                f"Say which it is: add --encoding {one} or --encoding {other}"
            )

    def _bytes(self) -> Iterator[bytes]:
        try:
            with (open if unzipped(self.path) == self.path else gzip.open)(self.path, "rb") as file:
                yield from iter(partial(file.read, CHUNK), b"")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                f"{self.path}: not a whole gzip file ({error}). Download it again, or rename it."
            ) from None

    def _check_size(self) -> None:
        """In a pass of its own, so that a refusal takes no memory."""
        size, lines = self.path.stat().st_size, 0
        if size <= MAX_BYTES:
            size = 0
            for chunk in self._bytes():
                size, lines = size + len(chunk), lines + chunk.count(b"\n")
                if size > MAX_BYTES or lines > MAX_LINES:
                    break
        if size > MAX_BYTES or lines > MAX_LINES:
            raise InputError(
                f"{self.path}: past the limit of {MAX_BYTES / 1e9:g} GB or {MAX_LINES:,} lines, "
                "unpacked. Use a part of it."
            )
