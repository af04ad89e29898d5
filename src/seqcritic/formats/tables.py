"""CSV, TSV, sheets and their relatives: finding the header and reading the rows under it."""

import csv
import io
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from seqcritic.errors import BadRow, InputError, some
from seqcritic.formats.columns import Columns, column_key
from seqcritic.io import spreadsheets
from seqcritic.io.images import is_photo_name
from seqcritic.io.text import TextFile

SUFFIXES = (".csv", ".tsv", spreadsheets.SUFFIX)
DELIMITERS = "\t,;|"
HEADER_WITHIN_LINES = 30

Rows = Iterator[tuple[str, dict[str, str] | BadRow]]  # Each one's place, and its cells by name.


def with_header(file: TextFile, columns: Columns) -> Rows | None:
    """The rows below the first line that has the columns; None if there is no such line."""
    if file.suffix == spreadsheets.SUFFIX:
        return _read_sheet(file, columns)
    # In a file of sentences, one usual name between commas is no header.
    if file.suffix not in SUFFIXES and not columns.targets and columns.needs_target:
        columns = replace(columns, needs_source=True)
    for number, line in enumerate(islice(file.stream(), HEADER_WITHIN_LINES), 1):
        headers = {
            d: [cell.strip().strip('"').strip() for cell in line.split(d)] for d in DELIMITERS
        }
        for delimiter, header in sorted(headers.items(), key=lambda pair: len(pair[1]) == 1):
            if columns.fit(header):
                only = "," if len(header) == 1 and file.suffix == ".csv" else delimiter
                return read_rows(file, only, header, skip=number)
    return None


def by_number(file: TextFile, columns: Columns) -> Rows | None:
    """A table with no header, if the user has named its columns by their numbers."""
    if not (columns.named and all(name.isdecimal() for name in columns.named)):
        return None
    first = next(file.numbered_lines(), (0, ""))[1]
    delimiter = next((d for d in DELIMITERS if d in first), "\t")
    _, cells = next(
        (row for row in _cells(file, delimiter, 0, sys.maxsize) if any(row[1])), (0, [])
    )
    return read_rows(file, delimiter, [str(n) for n in range(1, len(cells) + 1)], skip=0)


def read_rows(file: TextFile, delimiter: str, header: list[str], skip: int) -> Rows:
    remedy = f"Put double quotes around a text that holds {delimiter!r}."
    return _named(file, _cells(file, delimiter, skip, len(header)), header, skip, remedy)


def _read_sheet(file: TextFile, columns: Columns) -> Rows | None:
    found = {}
    for name, rows in file.sheets.items():
        for number, cells in enumerate(rows[:HEADER_WITHIN_LINES], 1):
            if name not in found and columns.fit(header := [cell.strip() for cell in cells]):
                header += [""] * (max(map(len, rows)) - len(header))
                found[name] = _named(file, enumerate(rows[number:], number + 1), header, number, "")
    if len(found) > 1:
        raise InputError(
            f"{file.path}: the data could be in any of the sheets {some(list(found))}. Keep it in "
            "one, with a split column if they are splits."
        )
    return next(iter(found.values()), None)


def _named(
    file: TextFile, rows: Iterable[tuple[int, list[str]]], header: list[str], line: int, remedy: str
) -> Rows:
    keys = [column_key(name) for name in header if name]
    if len(set(keys)) < len(keys):
        raise file.error(line, "two columns have the same name. Rename one.")
    for number, cells in rows:
        cells, place = [cell.strip() for cell in cells], f"{file.path}:{number}"
        if any(cells[len(header) :]):
            cause = f"this row has {len(cells)} fields and the table {len(header)} columns."
            yield place, file.bad_row(number, f"{cause} {remedy}")
            continue
        cells = (cells + [""] * len(header))[: len(header)]
        if any(cells) and (cells != header or not line):
            yield place, {name: cell for name, cell in zip(header, cells, strict=True) if name}


def _cells(
    file: TextFile, delimiter: str, skip: int, columns: int
) -> Iterator[tuple[int, list[str]]]:
    lines = file.lines[skip:]
    # Scripts write tab- and bar-separated text without quoting, so there a quote is just text
    # unless it wraps whole cells.
    if delimiter in "\t|" and _all_in_single_quotes(lines, delimiter):
        rows = ([cell.strip()[1:-1] for cell in line.split(delimiter)] for line in lines)
        yield from enumerate(rows, skip + 1)
        return
    if delimiter in "\t|" and not _quotes_wrap_cells(lines, delimiter, columns):
        yield from enumerate((line.split(delimiter) for line in lines), skip + 1)
        return

    reader = csv.reader(
        io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    number = skip + 1
    remedy = 'Close the quote, and write a quote inside a caption twice ("").'
    try:
        for cells in reader:
            # Two stray quotes would otherwise swallow the rows between them.
            inner = [line for cell in cells if "\n" in cell for line in cell.split("\n")[1:]]
            if any(is_photo_name(part.strip()) for line in inner for part in line.split(delimiter)):
                raise file.error(number, f"a quote that opens here runs into later rows. {remedy}")
            yield number, cells
            number = skip + reader.line_num + 1
    except csv.Error as error:
        raise file.error(number, f"malformed row ({error}). {remedy}") from None


def _all_in_single_quotes(lines: list[str], delimiter: str) -> bool:
    cells = (cell.strip() for line in lines if line.strip() for cell in line.split(delimiter))
    return all(len(cell) > 1 and cell[0] == cell[-1] == "'" for cell in cells)


def _quotes_wrap_cells(lines: list[str], delimiter: str, columns: int) -> bool:
    text, start = io.StringIO("\n".join(lines)), 0
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            spanned, start = filter(None, lines[start : reader.line_num]), reader.line_num
            # A quotation that opens in one row and closes in a later one is text too.
            if any("\n" in cell and delimiter in cell for cell in cells) and all(
                0 < line.count(delimiter) < columns for line in spanned
            ):
                return False
    except csv.Error:
        return False
    return True
