"""Tables and JSON rows that pair a source text with one or several targets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.captions import Columns, checked_text, read_records, split_named
from seqcritic.formats.example import Example
from seqcritic.formats.files import TextFile

SOURCE_COLUMNS = ("source", "src", "input", "source_text", "input_text", "prompt")
TARGET_COLUMNS = (
    "target", "tgt", "trg", "target_text", "reference", "ref", "output", "completion", "summary",
)  # fmt: skip


def for_text(columns: Columns) -> Columns:
    return replace(columns, usual_sources=SOURCE_COLUMNS, usual_targets=TARGET_COLUMNS)


def is_json_layout(file: TextFile) -> bool:
    """JSON that is not a list of rows, such as COCO's."""
    return file.suffix == ".json" and not file.text.lstrip().startswith("[")


def text_rows(file: TextFile, columns: Columns) -> Iterator[tuple[str, dict[str, Any]]] | None:
    """Each row with its place; None if the file is no table with these columns."""
    if (rows := read_records(file, for_text(columns))) is None:
        return None
    # Hugging Face's translation sets keep their languages one level down.
    return (
        (place, row | inner if isinstance(inner := row.get("translation"), dict) else row)
        for place, row in rows
    )


def read_pairs(
    file: TextFile, columns: Columns, prefix: str = ""
) -> Iterator[tuple[str | None, Example]]:
    """Each row's split and example. Its id is the row's number, after `prefix`."""
    columns = for_text(columns)
    if (rows := text_rows(file, columns)) is None:
        raise columns.no_header(file)
    for number, (place, row) in enumerate(rows, 1):
        source, targets, others = columns.layout(tuple(row), place)
        cells = [row[name] for name in targets]
        texts = [t for cell in cells for t in (cell if isinstance(cell, list) else [cell])]
        references = tuple(filter(None, (_text(text, place) for text in texts))) or ("",)
        extra = {name: row[name] for name in others.values()}
        key = f"{prefix}{number}" if prefix else number
        split = split_named(row[others["split"]], place) if "split" in others else None
        yield split, Example(key, _text(row[source], place), references, place, extra)


def _text(value: Any, place: str) -> str:
    if isinstance(value, bool | list | dict):
        raise InputError(f"{place}: expected text, found a {type(value).__name__}. Correct it.")
    return checked_text("" if value is None else str(value), place)
