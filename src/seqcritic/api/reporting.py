"""`report`: one run, or several side by side, as one self-contained page."""

from pathlib import Path

from seqcritic.io.writing import write_text
from seqcritic.reports.page import render
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.targets import check_target


def report(run: str | Path, *others: str | Path, out: str | Path | None = None) -> Path:
    """Write the page and return its path: report.html or comparison.html in the first run."""
    runs = [RunFolder(path) for path in (run, *others)]
    path = Path(out or runs[0].report_file.with_stem("comparison" if others else "report"))
    check_target(path, (".html",), ())
    write_text(path, render(runs))
    return path
