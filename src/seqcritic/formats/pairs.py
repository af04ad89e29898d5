"""Rows that pair a source text with one or several targets."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from seqcritic.errors import BadRow, NoReferences
from seqcritic.formats import tables
from seqcritic.formats.captions import known_layout
from seqcritic.formats.cells import answer_and_question, asked_and_answered, texts_of, turns_of
from seqcritic.formats.columns import PHOTO_COLUMNS, Columns, column_key, is_id_column
from seqcritic.formats.example import Example, Turn, plain, row_id
from seqcritic.formats.rows import Row, no_table, open_table
from seqcritic.formats.splits import Groups
from seqcritic.io.images import is_photo_name
from seqcritic.io.text import TextFile

_OF_IMAGES = re.compile(r'"(images|image_id)"\s*:')


def first_source(file: TextFile, columns: Columns) -> str | None:
    """The first row's input if the file pairs texts, and None if it names photos or is no table."""
    if file.suffix == ".json" and not columns.named and _OF_IMAGES.search(file.opening):
        return None  # Without parsing what may be all of COCO.
    columns = columns.for_text()
    try:
        if known_layout(file, columns) is not None or not (table := open_table(file, columns)):
            return None
    except NoReferences:
        return None
    if not columns.fit(list(cells := table.first())):
        return "" if file.suffix in tables.SUFFIXES and not cells else None  # A header alone.
    keys = set(map(column_key, cells))
    if not columns.source and keys & {*PHOTO_COLUMNS, "image_id"}:
        return None
    sources = columns.choose(tuple(cells), str(file.path)).sources
    value = " ".join(str(cells[name]) for name in sources)
    names_photos = is_photo_name(value.rstrip("'\"]")) or (
        " " not in value and any(map(is_id_column, sources))
    )
    return None if names_photos else value


def read_pairs(
    file: TextFile, columns: Columns, split: str | None = None, before: int = 0
) -> Groups:
    """An example's id is its row's number, after `before` rows of the same `split`."""
    if not (table := open_table(file, columns.for_text())):
        raise no_table(file, columns.for_text())

    def parse(row: Row) -> tuple[str | None, Example]:
        example = input_of(row, row_id(split, before + row.number))
        texts = [text for name in row.chosen.targets for text in _targets(row, name)]
        return row.split or split, _with_references(example, texts)

    groups: Groups = {}
    for name, example in table.read(parse, lenient=True):
        groups.setdefault(name, []).append(example)
    return groups


def input_of(row: Row, key: int | str) -> Example:
    """Several columns stand an empty line apart, and a list has a line for each of its texts."""
    cells = [row.cell(name) for name in row.chosen.sources]
    if len(cells) == 1 and (turns := turns_of(cells[0], row.place)):
        return _asking(asked_and_answered(turns)[0], key, row)
    parts = ("\n".join(texts_of(cell, row.place)) for cell in cells)
    (source,) = texts_of("\n\n".join(filter(None, parts)), row.place)  # To check its length.
    return Example(key, source, (), row.place, row.other_cells)


def merged(examples: Iterable[Example]) -> list[Example]:
    """Those with the same source as one, which has the first one's id and columns."""
    by_source: dict[object, list[Example]] = {}
    for example in examples:
        by_source.setdefault(plain(example.text) or example, []).append(example)
    return [_as_one(same) if len(same) > 1 else same[0] for same in by_source.values()]


def merging_note(rows: int, items: int) -> str:
    return (
        f"Rows with the same source are one item with several references: {rows:,} rows make "
        f"{items:,} items. --separate-rows keeps them apart."
    )


def _as_one(same: Sequence[Example]) -> Example:
    first = replace(same[0], repeats=tuple(example.id for example in same[1:]))
    return _with_references(first, [text for example in same for text in example.references])


def _with_references(example: Example, texts: Iterable[str]) -> Example:
    return replace(example, references=tuple(filter(None, texts)) or ("",))


def _asking(turns: list[Turn], key: int | str, row: Row) -> Example:
    if not turns or turns[-1].role != "user":
        raise BadRow(f"{row.place}: a prompt must end with a user's turn. Correct the row.")
    if len(turns) == 1:
        return Example(key, turns[0].content.strip(), (), row.place, row.other_cells)
    shown = "\n\n".join(f"{turn.role}: {turn.content}" for turn in turns)
    return Example(key, shown, (), row.place, row.other_cells, tuple(turns))


def _targets(row: Row, name: str) -> list[str]:
    if not (turns := turns_of(cell := row.cell(name), row.place)):
        return texts_of(cell, row.place)
    if name in row.chosen.sources:
        return [asked_and_answered(turns)[1]]
    return [answer_and_question(turns, row.place)[0]]
