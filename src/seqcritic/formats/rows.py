"""The rows of any file that has them: a table, JSONL, a JSON list, lists under keys or Parquet."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from seqcritic.errors import BadRow, InputError, NoReferences, some
from seqcritic.formats import tables
from seqcritic.formats.cells import split_named, unpacked
from seqcritic.formats.columns import WHOLE_LINE, Chosen, Columns, undecided
from seqcritic.formats.splits import split_of
from seqcritic.io import parquet
from seqcritic.io.text import MAX_BYTES, MAX_LINES, TextFile

Cells = dict[str, Any]
Found = Iterator[tuple[str, Cells | BadRow]]  # With their places.

JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".json", *JSON_LINES, ".csv", ".tsv", ".xlsx", parquet.SUFFIX)

FEW_BAD_ROWS, BAD_SHARE = 5, 0.02  # More than both is a file that is being misread.
MOST_LISTS = 8  # With more keys that hold rows, the keys are ids.


class Row(NamedTuple):
    number: int  # From 1, bad rows included.
    place: str
    cells: Cells
    chosen: Chosen
    typed: bool  # Whether its format has lists, so that a string was meant as one.

    def cell(self, name: str) -> Any:
        return self.cells[name] if self.typed else unpacked(self.cells[name])

    @property
    def split(self) -> str | None:
        name = self.chosen.others.get("split")
        return split_named(self.cells[name], self.place) if name else None

    @property
    def other_cells(self) -> Cells:
        return {name: self.cells[name] for name in self.chosen.others.values()}


@dataclass
class Table:
    file: TextFile
    columns: Columns
    rows: Found
    layout: str = ""  # What to say was read, where the columns have no names of the user's.

    def first(self) -> Cells:
        """One of the first rows, with the columns if any has them. It is still read afterwards."""
        seen = list(islice(self.rows, FEW_BAD_ROWS + 1))
        self.rows = chain(seen, self.rows)
        sound = [cells for _, cells in seen if isinstance(cells, dict)]
        return max(sound, key=lambda cells: self.columns.fit(list(cells)), default={})

    def read[T](self, parse: Callable[[Row], T], lenient: bool) -> Iterator[T]:
        """If `lenient`, a few bad rows are left out. The file's notes say what was read."""
        typed, number = self.file.suffix in (".json", *JSON_LINES, parquet.SUFFIX), 0
        skipped, said = Skipped(self.file, lenient), set()
        for number, (place, cells) in enumerate(self.rows, 1):
            try:
                if isinstance(cells, BadRow):
                    raise cells
                chosen = self.columns.choose(tuple(cells), place)
                found = parse(Row(number, place, cells, chosen, typed))
            except (BadRow, NoReferences) as error:
                skipped.add(error, number)
                continue
            if (names := (*chosen.sources, "", *chosen.targets)) not in said:
                said.add(names)
                self.file.note(self.layout or self._described(chosen))
            yield found
        skipped.report(number)

    def _described(self, chosen: Chosen) -> str:
        parts = [f"inputs from {' and '.join(chosen.sources)}"] if chosen.sources else []
        if chosen.targets and self.columns.needs_target:
            parts.append(f"{self.columns.holds} from {some(chosen.targets)}")
        return f"read {', '.join(parts)}."


class Skipped:
    """The bad rows of one file."""

    def __init__(self, file: TextFile, lenient: bool = True) -> None:
        self.file, self.lenient = file, lenient
        self.errors: list[InputError] = []
        self.count = 0

    def add(self, error: InputError, rows: int) -> None:
        self.count += 1
        self.errors = [*self.errors, error][:FEW_BAD_ROWS]
        if not self.lenient or self.count == rows > FEW_BAD_ROWS:
            raise self.errors[0]

    def report(self, rows: int) -> None:
        if not self.count:
            return
        if self.count > max(BAD_SHARE * rows, min(FEW_BAD_ROWS, rows / 5)):
            others = f" {self.count:,} of {rows:,} rows are bad." if self.count > 1 else ""
            raise type(self.errors[0])(f"{self.errors[0]}{others}")
        listed = "".join(f"\n  {error}" for error in self.errors)
        self.file.note(f"left out {self.count:,} bad row(s) of {rows:,}:{listed}")


def open_table(file: TextFile, columns: Columns) -> Table | None:
    """None for a file without rows: plain lines, or JSON from ids to texts."""
    rows: Found | None
    if WHOLE_LINE in columns.named and file.suffix not in (".json", *JSON_LINES, parquet.SUFFIX):
        rows = tables.with_header(file, columns) if len(columns.named) > 1 else None
    elif file.suffix == ".json":
        rows = _json(file, columns)
    elif file.suffix in JSON_LINES:
        rows = _json_lines(file)
    elif file.suffix == parquet.SUFFIX:
        found = enumerate(parquet.read_rows(file.path, MAX_LINES, MAX_BYTES))
        rows = ((f"{file.path}: [{number}]", cells) for number, cells in found)
    else:
        rows = tables.with_header(file, columns) or tables.by_number(file, columns)
    return None if rows is None else _flattened(file, columns, rows)


def _flattened(file: TextFile, columns: Columns, rows: Found) -> Table:
    flat = ((p, _flat(cells, columns) if isinstance(cells, dict) else cells) for p, cells in rows)
    return Table(file, columns, flat)


def no_table(file: TextFile, columns: Columns) -> InputError:
    if file.suffix == ".json":
        keys = list(file.json()) if isinstance(file.json(), dict) else ["no rows"]
        return columns.not_found(str(file.path), keys)
    number, line = next(file.numbered_lines(), (1, "an empty file"))
    names = [name.strip(' "') for name in re.split(f"[{tables.DELIMITERS}]", line)]
    error = columns.not_found(f"{file.path}:{number}", names)
    return NoReferences(f"{error} Without a header, give the columns' numbers, from 1.")


def listed(rows: Any, place: str) -> Found:
    if not isinstance(rows, list):
        raise InputError(f"{place} should be a list. Correct it.")
    for number, row in enumerate(rows):
        row_place = f"{place}[{number}]"
        yield (
            row_place,
            row if isinstance(row, dict) else BadRow(f"{row_place} is no object. Delete it."),
        )


def _flat(cells: Cells, columns: Columns) -> Cells:
    """With a column for each a.b that was named, and for each language of a translation set."""
    if isinstance(inner := cells.get("translation"), dict):
        cells = cells | inner
    for name in (name for name in columns.named if "." in name):
        value: Any = cells
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        cells = cells if value is None else cells | {name: value}
    return cells


def _json_lines(file: TextFile) -> Found:
    for number, line in file.numbered_lines():
        try:
            row = file.parse_json(line, number)
        except BadRow as error:
            row = error
        if not isinstance(row, dict | BadRow):
            row = file.bad_row(number, 'expected an object such as {"image": …, "caption": …}.')
        yield f"{file.path}:{number}", row


def _json(file: TextFile, columns: Columns) -> Found | None:
    data = file.json()
    if isinstance(data, list):
        texts = bool(data) and all(isinstance(item, str | list) for item in data)
        return None if texts else listed(data, f"{file.path}: ")
    if not isinstance(data, dict):
        raise InputError(f"{file.path}: expected a list of rows, or an object that holds one.")
    lists = {
        key: rows
        for key, rows in data.items()
        if isinstance(rows, list) and rows and isinstance(rows[0], dict) and not _is_id(key)
    }
    if 0 < len(lists) <= MOST_LISTS:
        return _under_keys(file, columns, lists)
    if data and all(isinstance(row, dict) for row in data.values()):  # A row for each id.
        keyed = [(f"{file.path}: {key}", {"id": key} | row) for key, row in data.items()]
        if has_columns(_flattened(file, columns, iter(keyed))):
            return iter(keyed)
    if len(data) < 1000 and columns.fit(list(data)):  # A list for each column.
        by_column = {key: cells for key, cells in data.items() if isinstance(cells, list)}
        if len(set(map(len, by_column.values()))) == 1:
            rows = [
                dict(zip(by_column, cells, strict=True))
                for cells in zip(*by_column.values(), strict=True)
            ]
            return listed(rows, f"{file.path}: ")
    return None


def has_columns(table: Table | None) -> bool:
    return table is not None and table.columns.fit(list(table.first()))


def _is_id(key: str) -> bool:
    return re.search(r"[\d.]", key) is not None and split_of(Path(key)) is None


def _under_keys(file: TextFile, columns: Columns, lists: dict[str, list[Any]]) -> Found:
    """KEY.COLUMN names a column of one list. Keys that are splits all count."""

    def rows_of(key: str, split: str | None) -> Found:
        inner = [name for name in columns.named if name.startswith(f"{key}.")]
        for place, cells in listed(lists[key], f"{file.path}: {key}"):
            if isinstance(cells, dict):
                cells = cells | {name: cells.get(name.removeprefix(f"{key}.")) for name in inner}
                cells = {"split": split} | cells if split else cells
            yield place, cells

    firsts = {key: _flattened(file, columns, rows_of(key, None)).first() for key in lists}
    fitting = [key for key in lists if columns.fit(list(firsts[key]))]
    splits = {key: split for key in lists if (split := split_of(Path(key)))}
    if not fitting:
        names = [name for key in lists for name in firsts[key]]
        raise columns.not_found(f"{file.path}: {some(list(lists))}", list(dict.fromkeys(names)))
    if set(fitting) <= splits.keys():
        for key in sorted(splits.keys() - fitting):
            file.note(f"left out {key}, which has no references.")
        return chain.from_iterable(rows_of(key, splits[key]) for key in fitting)
    if len(fitting) > 1:
        chosen = {key: columns.choose(tuple(firsts[key]), str(file.path)) for key in fitting}
        names = [f"{key}.{(inner.targets or inner.sources)[0]}" for key, inner in chosen.items()]
        option = columns.target_option if columns.needs_target else columns.source_option
        raise undecided(str(file.path), "rows", names, option)
    return rows_of(fitting[0], None)
