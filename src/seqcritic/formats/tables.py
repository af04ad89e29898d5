"""CSV, TSV, sheets and their relatives: finding the header and reading the rows under it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from seqcritic.errors import InputError, some
from seqcritic.formats import spreadsheets
from seqcritic.formats.files import TextFile
from seqcritic.formats.photos import is_photo_name

DELIMITERS = "\t,;|"
HEADER_WITHIN_LINES = 30

Row = tuple[int, dict[str, str]]  # The row's first line, and its cells by column name.


def column_key(name: str) -> str:
    """`File Name`, `file-name`, `fileName` and `file_name` are one column."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()


def read_table(file: TextFile, is_header: Callable[[list[str]], bool]) -> Iterator[Row] | None:
    """The rows below the first line that `is_header` accepts; None if there is no such line."""
    if file.suffix == spreadsheets.SUFFIX:
        return _read_sheet(file, is_header)
    for number, line in enumerate(islice(file.stream(), HEADER_WITHIN_LINES), 1):
        for delimiter in DELIMITERS:
            header = [cell.strip().strip('"').strip() for cell in line.split(delimiter)]
            if is_header(header):
                return read_rows(file, delimiter, header, skip=number)
    return None


def read_rows(file: TextFile, delimiter: str, header: list[str], skip: int) -> Iterator[Row]:
    remedy = f"Put double quotes around a caption that holds {delimiter!r}."
    return _named(file, _cells(file, delimiter, skip, len(header)), header, skip, remedy)


def _read_sheet(file: TextFile, is_header: Callable[[list[str]], bool]) -> Iterator[Row] | None:
    found = {}
    for name, rows in file.sheets.items():
        for number, cells in enumerate(rows[:HEADER_WITHIN_LINES], 1):
            if name not in found and is_header(header := [cell.strip() for cell in cells]):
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
) -> Iterator[Row]:
    keys = [column_key(name) for name in header if name]
    if len(set(keys)) < len(keys):
        raise file.error(line, "two columns have the same name. Rename one.")
    for number, cells in rows:
        cells = [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            raise file.error(
                number,
                f"this row has {len(cells)} fields and the table {len(header)} columns. {remedy}",
            )
        cells = (cells + [""] * len(header))[: len(header)]
        if any(cells) and cells != header:
            yield number, {name: cell for name, cell in zip(header, cells, strict=True) if name}


def _cells(
    file: TextFile, delimiter: str, skip: int, columns: int
) -> Iterator[tuple[int, list[str]]]:
    lines = file.lines[skip:]
    # Scripts write tab- and bar-separated text without quoting, so there a quote is just text
    # unless it wraps whole cells.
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
