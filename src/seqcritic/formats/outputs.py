"""Writing generated captions and per-item scores."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.example import Id
from seqcritic.formats.files import write_text

Row = dict[str, Any]


def check_target(path: Path, suffixes: Sequence[str], inputs: Iterable[Path]) -> None:
    """Before the work: can we write this file, and would it destroy something?"""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{path}: give a file name that ends in {' or '.join(suffixes)}.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is an input of this command. Write to another name.")


def coco_rows(ids: Sequence[Id], captions: Sequence[str]) -> list[Row]:
    return [{"image_id": i, "caption": text} for i, text in zip(ids, captions, strict=True)]


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    """As a JSON list, JSONL or CSV; as .txt, the captions alone."""
    suffix = path.suffix.lower()
    if suffix == ".txt":
        write_text(path, "".join(f"{row['caption']}\n" for row in rows))
    elif suffix == ".csv":
        buffer = io.StringIO()
        csv.writer(buffer).writerows([rows[0], *(map(_cell, row.values()) for row in rows)])
        write_text(path, "\ufeff" + buffer.getvalue())  # Excel needs the mark to read UTF-8.
    else:
        # ASCII escapes, because COCO's own loader opens files in the platform's encoding.
        lines = list(map(json.dumps, rows))
        listed = "[\n" + ",\n".join(lines) + "\n]\n"
        write_text(path, listed if suffix == ".json" else "\n".join(lines) + "\n")


def _cell(value: object) -> object:
    """A spreadsheet must not run a caption or a file name as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value
