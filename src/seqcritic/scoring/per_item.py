"""The file of each item's scores."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from seqcritic.formats.outputs import Row, write_rows
from seqcritic.metrics.scoring import Scores
from seqcritic.runs.targets import check_replaceable, check_target, note_written


def check_per_item(path: Path, inputs: Iterable[Path]) -> None:
    check_target(path, (".csv", ".jsonl"), inputs)
    check_replaceable(path)


def write_per_item(path: Path, rows: Sequence[Row], scores: Scores) -> None:
    for name, values in scores.per_item.items():
        for row, value in zip(rows, values.tolist(), strict=True):
            row[name] = None if math.isnan(value) else value
    write_rows(path, rows)
    note_written(path)
