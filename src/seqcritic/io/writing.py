"""Writing files whole or not at all."""

import errno
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from seqcritic.errors import InputError

PARTIAL = ".partial"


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


@contextmanager
def text_writer(path: Path) -> Iterator[TextIO]:
    # A file's name may hold bytes that are no text, and JSON reads these escapes back.
    options = {"encoding": "utf-8", "errors": "backslashreplace", "newline": "\n"}
    with replacing(path) as scratch, scratch.open("w", -1, **options) as file:
        yield file


def write_text(path: Path, text: str) -> None:
    with text_writer(path) as file:
        file.write(text)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")
