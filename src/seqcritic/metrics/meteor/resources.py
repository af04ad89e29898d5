"""METEOR's data, read from an installed pycocoevalcap because it has licences of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from zipfile import BadZipFile, ZipFile
from zlib import error as BadCompression

from seqcritic.errors import InputError, needs_extra

JAR, PARAPHRASES = "meteor-1.5.jar", "data/paraphrase-en.gz"
_REINSTALL = "pip uninstall pycocoevalcap && pip install pycocoevalcap"


def installed(name: str) -> Path:
    """One of the files in pycocoevalcap's `meteor` folder."""
    for module in ("pycocoevalcap", "py_rust_stemmers"):
        needs_extra(module, "meteor", "METEOR")
    package = find_spec("pycocoevalcap")
    assert package
    folders = package.submodule_search_locations or [str(package.origin)]
    paths = [Path(folder, "meteor", name) for folder in folders]
    for path in paths:
        if path.is_file():
            return path
    # Copies of coco-caption's repository often leave out the large files.
    raise InputError(
        f"METEOR needs {paths[0]}, which is missing. If that is a copy of coco-caption, add the "
        f"file or take the copy off Python's path. Otherwise: {_REINSTALL}"
    )


@contextmanager
def reading(name: str) -> Iterator[Path]:
    path = installed(name)
    try:
        yield path
    except (OSError, EOFError, KeyError, BadZipFile, BadCompression) as error:
        raise InputError(f"METEOR cannot read {path}: {error}. Run: {_REINSTALL}") from None


def word_list(name: str) -> list[str]:
    """The lines of a file inside the jar."""
    with reading(JAR) as path, ZipFile(path) as jar:
        return jar.read(name).decode().splitlines()
