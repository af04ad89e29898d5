"""`report` and `table`: runs and sweeps, as one self-contained page or as a table of scores."""

from collections.abc import Sequence
from pathlib import Path

from seqcritic.formats.references import refuse_unread
from seqcritic.io.writing import write_text
from seqcritic.reports.page import render
from seqcritic.reports.table import Table, table_of
from seqcritic.reports.table_formats import SUFFIXES, write_table
from seqcritic.reports.table_rows import page_of
from seqcritic.runs.targets import check_replaceable, check_target, note_written


def report(
    run: str | Path,
    *others: str | Path,
    out: str | Path | None = None,
    split: str | None = None,
    metrics: str | Sequence[str] = (),
) -> Path:
    """Write the page and return its path: report.html or comparison.html in the first folder.

    Each is RUN, SWEEP, or either with :STAGE. An `out` that ends in .md, .csv or .tex gets the
    `table` alone.
    """
    path = Path(out or page_of([run, *others]))
    check_target(path, (".html", *SUFFIXES), ())
    if path.suffix.lower() in SUFFIXES:
        check_replaceable(path)
        write_table(path, table(run, *others, split=split, metrics=metrics))
        note_written(path)
    else:
        refuse_unread("a page", {"--split": split, "--metrics": metrics})
        write_text(path, render([run, *others]))
    return path


def table(
    run: str | Path,
    *others: str | Path,
    split: str | None = None,
    metrics: str | Sequence[str] = (),
) -> Table:
    """Mean and spread over seeds, and differences with intervals over both seeds and items."""
    return table_of([run, *others], split, metrics)
