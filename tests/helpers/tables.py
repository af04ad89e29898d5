"""Small tables of texts."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

COLOURS, THINGS = ["red", "blue", "green", "pink"], ["kettle", "wagon", "lantern"]

PAIRS = [(colour, thing) for thing in THINGS for colour in COLOURS]

SOURCES = [f"colour[{colour}], thing[{thing}]" for colour, thing in PAIRS]

GOLD = [[f"A {c} {t} sits on a shelf.", f"There's one {t}, and it is {c}."] for c, t in PAIRS]

NAMES = [f"{n}.jpg" for n in range(len(PAIRS))]


def write(name, rows, encoding="utf-8"):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix in (".csv", ".tsv"):
        with path.open("w", newline="", encoding=encoding) as file:
            writer = csv.DictWriter(file, rows[0], delimiter="," if path.suffix == ".csv" else "\t")
            writer.writeheader()
            writer.writerows(rows)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows))
    else:
        lines = map(json.dumps, rows) if path.suffix == ".jsonl" else rows
        path.write_text("".join(f"{line}\n" for line in lines), encoding)
    return name


def table(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def repeated(source="mr", target="ref"):
    """A row for each reference, with those of one source far apart."""
    return [
        {source: s, target: own[n]} for n in (0, 1) for s, own in zip(SOURCES, GOLD, strict=True)
    ]
