"""The ways in which people save a table."""

import csv
import gzip
import io

import openpyxl


def save(path, rows, encoding="utf-8", **dialect):
    if path.suffix.lower() == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["A sheet of notes comes first."])
        sheet = book.create_sheet("data")
        for row in rows:
            sheet.append(list(row))
        book.save(path)
        return path
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    content = text.getvalue().encode(encoding)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path
