"""Which encoding each of a command's files is in. Nothing is guessed."""

import codecs
from collections.abc import Iterable, Sequence
from pathlib import Path

import webencodings

from seqcritic.errors import InputError

Encoding = str | Sequence[str]  # Each is FILE=NAME, or a NAME for all the other files.


def encoding_of(path: Path, encoding: Encoding) -> tuple[str, bool]:
    """Its name, and whether that was given for this very file."""
    by_file, general = _parsed(encoding)
    for named, name in by_file.items():
        if _is_named(path, named):
            return name, True
    return general, False


def codec_of(name: str) -> webencodings.Encoding:
    """By the web's name for it, or by Python's."""
    try:
        "".encode(name if webencodings.lookup(name) is None else "utf-8")
    except LookupError, ValueError:
        raise InputError(
            f"Unknown encoding {name!r}. Use a name such as utf-8, windows-1252 or gb18030."
        ) from None
    return webencodings.lookup(name) or webencodings.Encoding(name, codecs.lookup(name))


def check_all_used(encoding: Encoding, files: Iterable[Path]) -> None:
    paths = list(files)
    for named in _parsed(encoding)[0]:
        if not any(_is_named(path, named) for path in paths):
            raise InputError(f"--encoding names {named}, which is not read. Check the path.")


def with_whole_paths(encoding: Encoding) -> Encoding:
    """To be stored, and used from another working folder."""
    by_file, general = _parsed(encoding)
    whole = [f"{p.absolute() if p.exists() else p}={name}" for p, name in by_file.items()]
    return [general, *whole] if whole else general


def _parsed(encoding: Encoding) -> tuple[dict[Path, str], str]:
    parts = [one.rpartition("=") for one in ([encoding] if isinstance(encoding, str) else encoding)]
    general = {name for file, _, name in parts if not file}
    if len(general) > 1:
        raise InputError("Say which file each --encoding is for, as in --encoding a.csv=cp1252.")
    return {Path(file): name for file, _, name in parts if file}, next(iter(general), "utf-8")


def _is_named(path: Path, named: Path) -> bool:
    """A file in the data's folder, or one that has moved, goes by its name alone."""
    return path.exists() and (named.samefile(path) if named.exists() else named.name == path.name)
