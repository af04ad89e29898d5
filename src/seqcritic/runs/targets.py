"""Before the work: can a command write this file, and would that destroy something?"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats.study import is_study
from seqcritic.io.cache import cache_folder
from seqcritic.io.images import digest
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.sweep import SweepFolder

MOST_NOTED = 100_000  # Past this, the list starts anew.


def check_target(path: Path, suffixes: Sequence[str], inputs: Iterable[Path]) -> None:
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is an input of this command or its run. Write to another name.")
    whole = path.resolve()
    for run in map(RunFolder, whole.parents[:3]):
        # A report can be made again, and making it is one of these commands.
        if run.is_started and whole != run.report_file and whole in run.files():
            raise InputError(f"{path} is part of the run in {run.path}. Write to another name.")
    if whole == SweepFolder(whole.parent).file and whole.exists():
        raise InputError(f"{path} is part of the sweep in {path.parent}. Write to another name.")
    if is_study(path):
        raise InputError(f"{path} is a database, and may hold ratings. Write to another name.")
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{path}: give a file name that ends in {' or '.join(suffixes)}.")
    folder = next(parent for parent in whole.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}: {folder} is no folder that you can write to.")


def check_replaceable(path: Path) -> None:
    """Nothing tells references from outputs, so we replace only what we wrote ourselves."""
    if path.is_file() and path.stat().st_size and digest(path).hex() not in _written():
        raise InputError(
            f"{path} exists, and is not as seqcritic wrote it: it may hold references. Write to "
            "another name, or delete it first."
        )


def note_written(path: Path) -> None:
    with suppress(OSError):  # Without a cache, the next command asks.
        cache_folder().mkdir(parents=True, exist_ok=True)
        known = _written()
        with (cache_folder() / "written.txt").open("a" if len(known) < MOST_NOTED else "w") as file:
            file.write(f"{digest(path).hex()}\n")


def _written() -> list[str]:
    try:
        return (cache_folder() / "written.txt").read_text("ascii", "replace").split()
    except OSError:
        return []
