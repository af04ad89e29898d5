"""Reading text with errors that name the line, and writing files whole or not at all."""

import errno
import gzip
import json
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import webencodings

from seqcritic.errors import InputError

MAX_UNZIPPED_BYTES = 2 * 10**9
PARTIAL = ".partial"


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
        self.path = path
        self.suffix = unzipped(path).suffix.lower()
        self.encoding = encoding

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}:{line}: {message}")

    @cached_property
    def text(self) -> str:
        remedy = "Save it as UTF-8, or name its encoding, as in --encoding windows-1252."
        try:
            text: str = webencodings.decode(self._bytes(), self.encoding, "strict")[0]
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.error(line, f"this is not {self.encoding} text. {remedy}") from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise self.error(line, f"holds a NUL character, as UTF-16 text does. {remedy}")
        return text

    def _bytes(self) -> bytes:
        if unzipped(self.path) == self.path:
            return self.path.read_bytes()
        try:
            with gzip.open(self.path) as file:
                content = file.read(MAX_UNZIPPED_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                f"{self.path}: not a whole gzip file ({error}). Download it again, or rename it."
            ) from None
        if len(content) > MAX_UNZIPPED_BYTES:
            raise InputError(f"{self.path}: unpacks to more than the limit of 2 GB. Use a part.")
        return content

    @cached_property
    def lines(self) -> list[str]:
        # str.splitlines would also end a line at a form feed, U+2028 or a stray carriage return.
        lines = self.text.replace("\r\n", "\n").split("\n" if "\n" in self.text else "\r")
        return lines if lines[-1] else lines[:-1]

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        """Lines that hold something, stripped, with their numbers."""
        for number, line in enumerate(self.lines, 1):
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


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """The system's own message names neither the file nor what to do."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space" if full else "Check the folder"
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. What was saved before is kept. "
            f"{remedy}, then run the same line again."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once it is written in full."""
    scratch = path.with_name(f".{secrets.token_hex(6)}{PARTIAL}")  # Two may write one file at once.
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")
