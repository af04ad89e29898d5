"""The paraphrase table as keys. It takes seconds to read, so a copy is kept in the user's cache."""

import gzip
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from seqcritic.errors import InputError
from seqcritic.io.cache import cache_folder
from seqcritic.io.writing import replacing
from seqcritic.metrics.meteor.phrases import line_keys
from seqcritic.metrics.meteor.resources import PARAPHRASES, reading
from seqcritic.metrics.sentences import Ints, Table, empty_table, index_keys
from seqcritic.progress import say

_FORMAT = 1  # Of the cached copy, and so of the keys.
_BLOCK_BYTES = 1 << 22


class Paraphrases(NamedTuple):
    """sources[i] may be said as targets[starts[i]:starts[i + 1]], in the table's order."""

    table: Table  # Of the sources.
    sources: Ints
    starts: Ints
    targets: Ints


def load_paraphrases() -> Paraphrases:
    with reading(PARAPHRASES) as path:
        copy = cache_folder() / f"meteor-{_FORMAT}-{_checksum(path)}.npz"
        arrays = _cached(copy)
        if arrays is None:
            arrays = _read_table(path)
            _keep(arrays, copy)
    sources = arrays["sources"]
    table = empty_table(len(sources))
    index_keys(table, sources, 0, len(sources))
    return Paraphrases(table, **arrays)


def _checksum(path: Path) -> str:
    """A gzip file ends with the CRC and the size of its content."""
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        return file.read().hex()


def _cached(copy: Path) -> dict[str, Ints] | None:
    damaged = OSError, ValueError, EOFError, KeyError, BadZipFile
    with suppress(*damaged), copy.open("rb") as file, np.load(file) as stored:
        return {name: stored[name] for name in ("sources", "starts", "targets")}
    return None


def _keep(arrays: dict[str, Ints], copy: Path) -> None:
    try:
        with replacing(copy) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
    except InputError:
        say(
            f"METEOR cannot keep its paraphrase table in {copy.parent}, so each start takes some "
            "seconds longer. Set SEQCRITIC_CACHE to a folder that can be written."
        )


def _read_table(path: Path) -> dict[str, Ints]:
    """An entry is three lines: a probability, a source and a target. They are sorted by source."""
    blocks = []
    with gzip.open(path) as file:
        while text := file.read(_BLOCK_BYTES) + file.readline():
            blocks.append(np.empty(text.count(b"\n"), np.int64))
            line_keys(text, blocks[-1])
    _, sources, targets = np.concatenate(blocks).reshape(-1, 3).T
    blocks.clear()
    firsts = np.flatnonzero(np.append(True, sources[1:] != sources[:-1]))
    starts = np.append(firsts, len(targets))
    return {"sources": sources[firsts], "starts": starts, "targets": targets.copy()}
