"""Excel workbooks, as rows of the text that their cells show."""

import csv
import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError, some

SUFFIX = ".xlsx"
MAX_UNPACKED_BYTES = 10**9
MAX_COLUMNS = 1000  # Formatting may run on to the sheet's edge.


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The visible ones that hold something. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    sheets = {}
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # Of its styles.
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs record the wrong ones.
                rows = [[unescape(_shown(c)) for c in row[:MAX_COLUMNS]] for row in sheet.rows]
                if sheet.sheet_state == "visible" and any(map(any, rows)):
                    sheets[sheet.title] = rows
    except Exception as error:  # openpyxl lets its zip, XML and lookup errors through.
        raise InputError(
            f"{path}: cannot be read as a workbook ({error}). Save it again, with no password."
        ) from None
    return sheets


def as_text(path: Path, sheets: dict[str, list[list[str]]]) -> str:
    """For a sheet without a header: a line for each row, with tabs between its cells."""
    if len(sheets) > 1:
        raise InputError(
            f"{path}: none of its sheets ({some(list(sheets))}) has the columns that are needed. "
            "Name the columns, or keep one sheet."
        )
    rows = [[" ".join(cell.split()) for cell in row] for row in next(iter(sheets.values()), [])]
    if not any(any(row[1:]) for row in rows):
        return "".join(f"{''.join(row)}\n" for row in rows)
    csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        digits = cell.number_format  # 000 shows 7 as 007.
        return str(int(value)).zfill(len(digits) if set(digits) == {"0"} else 0)
    return "" if value is None else str(value)
