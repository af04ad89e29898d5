"""Before the work: can a command write this file, and would that destroy something?"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats.run import RunFolder
from seqcritic.formats.study import is_study


def check_target(path: Path, suffixes: Sequence[str], inputs: Iterable[Path]) -> None:
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is an input of this command or its run. Write to another name.")
    whole = path.resolve()
    for run in map(RunFolder, whole.parents[:3]):
        # A report can be made again, and making it is one of these commands.
        if run.is_started and whole != run.report_file and whole in run.files():
            raise InputError(f"{path} is part of the run in {run.path}. Write to another name.")
    if is_study(path):
        raise InputError(f"{path} is a database, and may hold ratings. Write to another name.")
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{path}: give a file name that ends in {' or '.join(suffixes)}.")
    folder = next(parent for parent in whole.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}: {folder} is no folder that you can write to.")
