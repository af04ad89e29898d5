"""`report`: a run as one self-contained page."""

from pathlib import Path

from seqcritic.formats.files import write_text
from seqcritic.formats.run import RunFolder
from seqcritic.reports.page import render


def report(run: str | Path) -> Path:
    """Write the run's report.html from what its folder holds, and return its path."""
    folder = RunFolder(run)
    write_text(folder.report_file, render(folder))
    return folder.report_file
