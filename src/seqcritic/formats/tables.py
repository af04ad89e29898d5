"""CSV, TSV and their relatives: finding the header and reading the rows under it."""

import csv
import io
import re
from collections.abc import Callable, Iterator

from seqcritic.formats.files import TextFile
from seqcritic.formats.photos import is_photo_name

DELIMITERS = "\t,;|"
HEADER_WITHIN_LINES = 10

Row = tuple[int, dict[str, str]]  # The row's first line, and its cells by column name.


def column_key(name: str) -> str:
    """`File Name`, `file-name` and `file_name` are one column."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def read_table(file: TextFile, is_header: Callable[[list[str]], bool]) -> list[Row] | None:
    """The rows below the first line that `is_header` accepts; None if there is no such line."""
    for number, line in enumerate(file.lines[:HEADER_WITHIN_LINES]):
        for delimiter in DELIMITERS:
            header = [cell.strip().strip('"').strip() for cell in line.split(delimiter)]
            if is_header(header):
                named = [column_key(name) for name in header if name]
                if len(set(named)) < len(named):
                    raise file.error(number + 1, "two columns have the same name. Rename one.")
                return list(read_rows(file, delimiter, header, skip=number + 1))
    return None


def read_rows(file: TextFile, delimiter: str, header: list[str], skip: int) -> Iterator[Row]:
    for number, cells in _cells(file, delimiter, skip):
        cells = [cell.strip() for cell in cells]
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise file.error(
                number,
                f"this row has {len(cells)} fields and the table {len(header)} columns. "
                f"Put double quotes around a caption that holds {delimiter!r}.",
            )
        cells += [""] * (len(header) - len(cells))
        yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _cells(file: TextFile, delimiter: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    lines = file.lines[skip:]
    # Scripts write tab- and bar-separated text without quoting, so there a quote is just text
    # unless it wraps whole cells.
    if delimiter in "\t|" and not _quotes_wrap_cells("\n".join(lines), delimiter):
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


def _quotes_wrap_cells(text: str, delimiter: str) -> bool:
    try:
        rows = csv.reader(
            io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        # A quotation that opens in one row and closes in a later one is text too.
        return not any("\n" in cell and delimiter in cell for row in rows for cell in row)
    except csv.Error:
        return False
