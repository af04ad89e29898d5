"""A system's outputs, as a file gives them: with ids, with their source texts, or in order."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats import tables
from seqcritic.formats.captions import Entry, known_layout, without_header
from seqcritic.formats.cells import answer_and_question, identifier, texts_of, turns_of
from seqcritic.formats.columns import IMAGES, SOURCES, WHOLE_LINE, Columns, column_key, is_id_column
from seqcritic.formats.example import Id, plain
from seqcritic.formats.lines import all_hold_tabs, checked_lines, keyed_lines
from seqcritic.formats.outputs import unguarded
from seqcritic.formats.pairs import input_of
from seqcritic.formats.rows import Found, Row, no_table, open_table
from seqcritic.io.text import TextFile


@dataclass(frozen=True)
class Results:
    path: Path
    texts: list[str]
    places: list[str]
    ids: list[Id] | None = None
    sources: list[str] | None = None  # In their `plain` form.
    names: list[str] | None = None  # Of the photos.
    id_column: str | None = None  # By its key.
    is_plain: bool = False  # Whether they are a file's lines.


def read_results(
    file: TextFile,
    source: str | None = None,
    output: str | None = None,
    texts: bool = False,
    several: bool = False,
) -> Results:
    """`source` may name a column of the references alone. With `texts`, the inputs are texts.

    With `several`, a list of outputs gives one result for each.
    """
    source = None if source and source.isdecimal() else source  # That counts in the references.
    usual = (*SOURCES, ("id",), *IMAGES) if texts else IMAGES
    columns = replace(
        Columns(source, usual_sources=usual, source_option=None).for_outputs(output),
        needs_source=False,
    )
    found = _read(file, columns, texts, several)
    if not found.texts:
        raise InputError(f"{file.path}: holds no outputs. Check that it is the right file.")
    return found


def output_of(row: Row) -> str:
    return _only(_outputs_of(row), row.place)


def _outputs_of(row: Row) -> list[str]:
    (name,) = row.chosen.targets
    if turns := turns_of(cell := row.cell(name), row.place):
        return [answer_and_question(turns, row.place)[0]]
    if cell is None:
        raise InputError(f'{row.place}: the output is missing. Write "" for an empty one.')
    return texts_of(cell, row.place)


def _read(file: TextFile, columns: Columns, texts: bool, several: bool) -> Results:
    unnamed = replace(columns, source=None)
    if (known := known_layout(file, unnamed)) is not None:
        return _of_entries(file, [entry for entry in known if entry.captions], several)
    if table := open_table(file, columns):
        if file.suffix == ".csv":
            table.rows = _unguarded(table.rows)
        read = table.read(
            lambda row: (row, _outputs_of(row) if several else [output_of(row)]), False
        )
        rows = [(row, text) for row, cell in read for text in cell]
        return _of_rows(file, [row for row, _ in rows], [text for _, text in rows], texts)
    if (entries := without_header(file, unnamed, lenient=False)) is not None:
        return _of_entries(file, entries, several)
    if file.suffix == ".json":  # A list of texts.
        places = [f"{file.path}: [{n}]" for n in range(len(file.json()))]
        pairs = zip(file.json(), places, strict=True)
        return Results(
            file.path, [_only(texts_of(cell, place), place) for cell, place in pairs], places
        )
    named = columns.targets not in ((), (WHOLE_LINE,))
    if file.lines and (named or (file.suffix in tables.SUFFIXES[:2] and not columns.targets)):
        raise InputError(
            f"{no_table(file, columns)} If each line is an output, give --output {WHOLE_LINE}."
        )
    lines = checked_lines(file)
    places = [f"{file.path}:{number}" for number in range(1, len(lines) + 1)]
    if not columns.targets and (keyed := keyed_lines(lines)):
        file.note(f"read an id and an output from each line, as in {next(iter(keyed))}.")
        places, ids = list(compress(places, lines)), list(keyed)
        return Results(
            file.path, [*keyed.values()], places, ids, names=[*map(str, ids)], is_plain=True
        )
    if all_hold_tabs(lines):
        file.note("every line holds a tab. If it is a table, put a header above it.")
    return Results(file.path, lines, places, is_plain=True)


def _unguarded(rows: Found) -> Found:
    """As the cells were before we wrote them, if we did."""
    for place, cells in rows:
        yield (
            place,
            {k: unguarded(v) for k, v in cells.items()} if isinstance(cells, dict) else cells,
        )


def _of_entries(file: TextFile, entries: list[Entry], several: bool) -> Results:
    if several:
        entries = [replace(entry, captions=[text]) for entry in entries for text in entry.captions]
    texts, places = [_only(e.captions, e.place) for e in entries], [e.place for e in entries]
    return Results(
        file.path, texts, places, [e.id for e in entries], names=[e.name for e in entries]
    )


def _of_rows(file: TextFile, rows: list[Row], outputs: list[str], texts: bool) -> Results:
    found = Results(file.path, outputs, [row.place for row in rows])
    keyed = [row for row in rows if row.chosen.sources]
    if not keyed:
        return found
    if len(keyed) < len(rows):
        place = next(row.place for row in rows if not row.chosen.sources)
        raise InputError(f"{place}: this row names no input, though others do. Fill it in.")
    if texts and not is_id_column(rows[0].chosen.sources[0]):
        return replace(found, sources=[plain(input_of(row, 0).text) for row in rows])
    names = [identifier(row.cells, row.chosen.sources[0], row.place) for row in rows]
    ids = [
        identifier(row.cells, key, row.place)
        if (key := row.chosen.others.get("image_id"))
        else name
        for row, name in zip(rows, names, strict=True)
    ]
    return replace(
        found, ids=ids, names=list(map(str, names)), id_column=column_key(rows[0].chosen.sources[0])
    )


def _only(texts: list[str], place: str) -> str:
    if len(texts) != 1:
        raise InputError(f"{place}: an item needs exactly one output, not {len(texts)}. Keep one.")
    return texts[0]
