"""Writing generated outputs and per-item scores."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.conllu import conllu_text
from seqcritic.formats.example import Example, Id
from seqcritic.formats.tasks import CAPTIONS, PARSING, TEXT, Task
from seqcritic.formats.writing import text_writer

Row = dict[str, Any]
ROW_SUFFIXES = (".json", ".jsonl", ".csv")
# What an input's id and its output are called. For captions, as in COCO results.
CAPTION_KEYS, TEXT_KEYS = ("image_id", "caption"), ("id", "output")
NOT_PLAIN_TEXT = (".gz", ".zip", ".tsv", ".xlsx", ".ndjson", ".conllu", ".html")

_RISKY = re.compile(r"'*\s*[=+@-]")  # With leading marks too, so that guarding can be undone.


@dataclass(frozen=True)
class Generated:
    task: Task
    rows: list[Row]  # As a table or JSON would hold them.
    examples: list[Example]  # The input of each row.
    texts: list[str]  # And its output.

    def plain_text(self) -> str:
        return plain_text(self.examples, self.texts, self.task)


@contextmanager
def generated_writer(path: Path | None) -> Iterator[Callable[[Generated], object]]:
    if path is None:
        yield lambda part: None
    elif path.suffix.lower() in ROW_SUFFIXES:
        with row_writer(path) as write:
            yield lambda part: write(part.rows)
    else:
        with text_writer(path) as file:
            yield lambda part: file.write(part.plain_text())


def row_keys(task: Task) -> tuple[str, str]:
    return CAPTION_KEYS if task is CAPTIONS else TEXT_KEYS


def example_rows(examples: Sequence[Example], outputs: Sequence[str], task: Task) -> list[Row]:
    """A text's row holds its source too, since a row's number says little of which input it is."""
    rows = rows_of([example.id for example in examples], outputs, task)
    if task is not TEXT:
        return rows
    return [row | {"source": e.text} for row, e in zip(rows, examples, strict=True)]


def rows_of(ids: Sequence[Id], outputs: Sequence[str], task: Task = CAPTIONS) -> list[Row]:
    keys = row_keys(task)
    return [dict(zip(keys, pair, strict=True)) for pair in zip(ids, outputs, strict=True)]


def check_output_column(name: str | None, path: Path | None) -> None:
    if name and not (path and path.suffix.lower() in ROW_SUFFIXES):
        raise InputError(
            "--output names the outputs' column in a .csv, .json or .jsonl file, and none is "
            "being written. Name such a file, or leave it out."
        )
    if name in ("id", "image_id", "source", "rank", "score", "log_prob"):
        raise InputError(f"--output: the column {name} holds something else. Choose another name.")


def with_output_column(rows: list[Row], task: Task, name: str | None) -> list[Row]:
    usual = row_keys(task)[1]
    return (
        [{name if key == usual else key: row[key] for key in row} for row in rows] if name else rows
    )


def plain_text(examples: Sequence[Example], outputs: Sequence[str], task: Task) -> str:
    """One output a line, or trees as CoNLL-U."""
    if task is PARSING:
        return conllu_text(examples, outputs)
    return "".join(" ".join(re.split("[\r\n]+", output)) + "\n" for output in outputs)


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
                csv.writer(file).writerows(
                    [*[map(_cell, row)] * (not count), map(_cell, row.values())]
                )
            else:
                # ASCII escapes, because COCO's own loader opens files in the platform's encoding.
                line = json.dumps(row)
                file.write(f"{',' * bool(count)}\n{line}" if suffix == ".json" else f"{line}\n")
            count += 1

    with text_writer(path) as file:
        file.write({".csv": "\ufeff", ".json": "["}.get(suffix, ""))  # Excel needs the mark.
        yield write
        file.write("\n]\n" * (suffix == ".json"))


def _cell(value: object) -> object:
    """A spreadsheet must not run a caption or a file name as a formula."""
    return f"'{value}" if isinstance(value, str) and _RISKY.match(value) else value


def unguarded(cell: str) -> str:
    """A cell of our own CSV files, as it was before it was written."""
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell, 1) else cell
