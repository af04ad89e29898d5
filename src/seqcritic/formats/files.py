"""Reading text, with errors that name the line."""

import gzip
import json
import zlib
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import webencodings

from seqcritic.errors import InputError
from seqcritic.formats import spreadsheets

MAX_BYTES = 4 * 10**9  # Of a file that is held in memory, unpacked.
MAX_LINES = 50_000_000
MAX_LINE = 10_000_000  # Characters. A .json file is not read by lines.
CHUNK = 2**20

_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".arrow", ".pkl", ".docx", ".zip")


def unzipped(path: Path) -> Path:
    """The name without `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


class TextFile:
    """A user's file, gzipped or not. A byte-order mark, if there is one, overrules `encoding`."""

    def __init__(self, path: Path, encoding: str = "utf-8") -> None:
        if webencodings.lookup(encoding) is None:
            raise InputError(
                f"Unknown encoding {encoding!r}. Use a name such as utf-8, windows-1252 or gb18030."
            )
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path.")
        self.path, self.encoding, self._suffix = path, encoding, unzipped(path).suffix.lower()
        if self._suffix in _UNREAD:
            raise InputError(
                f"{path}: {self._suffix} is not read. Save it as .csv, .xlsx or .jsonl."
            )

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}:{line}: {message}")

    @cached_property
    def suffix(self) -> str:
        """Hugging Face's datasets, among others, write JSONL into .json files."""
        if self._suffix == ".json":
            first, _, rest = next(self._chunks(), "").lstrip().partition("\n")
            if first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip()[:1] == "{":
                return ".jsonl"
        return self._suffix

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
        return self.parse_json(self.text, 1)

    def parse_json(self, text: str, first_line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise self.error(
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
        remedy, line = "Save it as UTF-8, or name its encoding, as in --encoding windows-1252.", 1
        try:
            for chunk in webencodings.iter_decode(self._bytes(), self.encoding, "strict")[0]:
                if "\0" in chunk:
                    line += chunk.count("\n", 0, chunk.index("\0"))
                    raise self.error(line, f"holds a NUL character, as UTF-16 text does. {remedy}")
                line += chunk.count("\n")
                yield chunk
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise self.error(line, f"this is not {self.encoding} text. {remedy}") from None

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
