"""Writing generated outputs and per-item scores."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.io.writing import text_writer

Row = dict[str, Any]
ROW_SUFFIXES = (".json", ".jsonl", ".csv")
# What an input's id and its output are called. For captions, as in COCO results.
CAPTION_KEYS, TEXT_KEYS = ("image_id", "caption"), ("id", "output")
NOT_PLAIN_TEXT = (".gz", ".zip", ".tsv", ".xlsx", ".ndjson", ".conllu", ".html")

_RISKY = re.compile(r"'*\s*[=+@-]")  # With leading marks too, so that guarding can be undone.


def check_output_column(name: str | None, path: Path | None) -> None:
    if name and not (path and path.suffix.lower() in ROW_SUFFIXES):
        raise InputError(
            "--output names the outputs' column in a .csv, .json or .jsonl file, and none is "
            "being written. Name such a file, or leave it out."
        )
    if name in ("id", "image_id", "source", "rank", "score", "log_prob"):
        raise InputError(f"--output: the column {name} holds something else. Choose another name.")


def with_output_column(rows: list[Row], usual: str, name: str | None) -> list[Row]:
    if not name:
        return rows
    return [{name if key == usual else key: row[key] for key in row} for row in rows]


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    with row_writer(path) as write:
        write(rows)


@contextmanager
def row_writer(path: Path) -> Iterator[Callable[[Sequence[Row]], None]]:
    """A JSON list, JSONL or CSV, some rows at a time."""
    suffix, count = path.suffix.lower(), 0

    def write(rows: Sequence[Row]) -> None:
        nonlocal count
        for row in rows:
            if suffix == ".csv":
                if not count:
                    csv.writer(file).writerow(map(_cell, row))
                csv.writer(file).writerow(map(_cell, row.values()))
            elif suffix == ".json":
                # ASCII escapes, because COCO's own loader opens files in the platform's encoding.
                file.write(f"{',' if count else ''}\n{json.dumps(row)}")
            else:
                file.write(json.dumps(row) + "\n")
            count += 1

    with text_writer(path) as file:
        file.write({".csv": "\ufeff", ".json": "["}.get(suffix, ""))  # Excel needs the mark.
        yield write
        if suffix == ".json":
            file.write("\n]\n")


def _cell(value: object) -> object:
    """A spreadsheet must not run a caption or a file name as a formula."""
    return f"'{value}" if isinstance(value, str) and _RISKY.match(value) else value


def unguarded(cell: str) -> str:
    """A cell of our own CSV files, as it was before it was written."""
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell, 1) else cell
