"""Writing generated outputs and per-item scores."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.conllu import conllu_text
from seqcritic.formats.example import Example, Id
from seqcritic.formats.files import write_text
from seqcritic.formats.tasks import CAPTIONS, PARSING, Task

Row = dict[str, Any]
ROW_SUFFIXES = (".json", ".jsonl", ".csv")
NOT_PLAIN_TEXT = (".gz", ".zip", ".tsv", ".xlsx", ".ndjson", ".conllu", ".html")

_RISKY = re.compile(r"'*\s*[=+@-]")  # With leading marks too, so that guarding can be undone.


def check_target(path: Path, suffixes: Sequence[str], inputs: Iterable[Path]) -> None:
    """Before the work: can we write this file, and would it destroy something?"""
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is an input of this command or its run. Write to another name.")
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{path}: give a file name that ends in {' or '.join(suffixes)}.")


def row_keys(task: Task) -> tuple[str, str]:
    """What an input's id and its output are called. For captions, as in COCO results."""
    return ("image_id", "caption") if task is CAPTIONS else ("id", "output")


def rows_of(ids: Sequence[Id], outputs: Sequence[str], task: Task = CAPTIONS) -> list[Row]:
    keys = row_keys(task)
    return [dict(zip(keys, pair, strict=True)) for pair in zip(ids, outputs, strict=True)]


def plain_text(examples: Sequence[Example], outputs: Sequence[str], task: Task) -> str:
    """One output a line, or trees as CoNLL-U."""
    if task is PARSING:
        return conllu_text(examples, outputs)
    return "".join(" ".join(re.split("[\r\n]+", output)) + "\n" for output in outputs)


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    """As a JSON list, JSONL or CSV."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        buffer = io.StringIO()
        csv.writer(buffer).writerows([*rows[:1], *(map(_cell, row.values()) for row in rows)])
        write_text(path, "\ufeff" + buffer.getvalue())  # Excel needs the mark to read UTF-8.
    else:
        # ASCII escapes, because COCO's own loader opens files in the platform's encoding.
        lines = list(map(json.dumps, rows))
        listed = "[\n" + ",\n".join(lines) + "\n]\n"
        write_text(path, listed if suffix == ".json" else "\n".join(lines) + "\n")


def _cell(value: object) -> object:
    """A spreadsheet must not run a caption or a file name as a formula."""
    return f"'{value}" if isinstance(value, str) and _RISKY.match(value) else value


def unguarded(cell: str) -> str:
    """A cell of our own CSV files, as it was before it was written."""
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell, 1) else cell
