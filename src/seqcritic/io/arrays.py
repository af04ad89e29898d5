"""Precomputed image features: a folder of .npy or .npz files, or one .npz or HDF5 archive.

An image in an archive goes by the path ARCHIVE/KEY.
"""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqcritic.errors import InputError, needs_extra, some
from seqcritic.io.images import alias, files_under

SINGLE, HDF5 = (".npy", ".npz"), (".h5", ".hdf5")
FEATURE_KEYS = ("feat", "features", "feats", "feature", "image_features", "x")
ID_KEYS = ("image_ids", "image_id", "ids")
COUNT_KEYS = ("num_boxes", "num_regions")
MAX_REGIONS = 4096
# A row holds the id, the width, the height, how many boxes there are, the boxes and the features.
_FROM_TSV = (
    "import base64, os, sys, numpy; os.makedirs('npy', exist_ok=True); [numpy.save(f'npy/{r[0]}', "
    "numpy.frombuffer(base64.b64decode(r[5]), 'float32').reshape(int(r[3]), -1)) "
    "for r in map(str.split, sys.stdin)]"
)


class ArrayReader:
    def __init__(self) -> None:
        self._archives: dict[Path, dict[str, Callable[[], Any]]] = {}

    def sources(self, path: Path) -> list[Path]:
        """Every image that a folder, an archive or a single file holds."""
        if path.is_dir():
            found = list(files_under(path, SINGLE))
        elif path.is_file() and ".tsv" in path.suffixes:
            raise InputError(
                f"{path}: looks like bottom-up features in base64, which are not read. Save them "
                f'as arrays, and give --features npy: python -c "{_FROM_TSV}" '
                f"< {shlex.quote(str(path))}"
            )
        elif not path.is_file() or path.suffix.lower() not in SINGLE + HDF5:
            raise InputError(
                f"{path}: expected a folder of .npy or .npz files, a .npz or HDF5 file."
            )
        else:
            found = [path / key for key in self._archive(path)] or [path]
        if not found:
            raise InputError(f"{path}: holds no .npy or .npz files. Check the path.")
        return found

    def read(self, source: Path) -> NDArray[np.float32]:
        """[regions, width]"""
        with _reading(source):
            if source.parent in self._archives or source.parent.is_file():
                array = np.asarray(self._archive(source.parent)[source.name](), np.float32)
            else:
                array = np.asarray(_features(_open(source)), np.float32)
        if array.ndim == 3 and array.shape[0] != array.shape[1] == array.shape[2]:
            array = array.transpose(1, 2, 0)  # A convolutional map, channels first.
        if not (1 <= array.ndim <= 3 and 0 < array.size <= MAX_REGIONS * array.shape[-1]):
            raise InputError(
                f"{source}: has shape {array.shape}, not [regions, width] with 1 to "
                f"{MAX_REGIONS:,} regions"
            )
        return array.reshape(-1, array.shape[-1])

    def _archive(self, path: Path) -> dict[str, Callable[[], Any]]:
        """How to get each of its images; empty for a file of one image."""
        if path not in self._archives:
            with _reading(path):
                self._archives[path] = _index(_open(path))
        return self._archives[path]


class ArrayFinder:
    """As PhotoFinder: from the names that caption files use to the images' features."""

    def __init__(self, path: Path) -> None:
        self.folder, self._by_alias = path, defaultdict(list)
        if (sources := ArrayReader().sources(path)) == [path]:
            raise InputError(
                f"{path}: does not say which image each row is. Save a .npy file for each image, "
                "or a .npz with the arrays features and image_ids."
            )
        for source in sources:
            self._by_alias[alias(name_of(source))].append(source)

    def find(self, name: str, place: str, near: Path | None = None) -> Path | None:
        found = self._by_alias.get(alias(name), [])
        found = [path for path in found if name_of(path) in (name, Path(name).stem)] or found
        if len(found) > 1:
            raise InputError(f"{place}: {name} could be any of {some(found)}. Keep one of them.")
        return found[0] if found else None


def name_of(source: Path) -> str:
    return source.stem if source.suffix.lower() in SINGLE else source.name


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # NumPy lets the errors of zip, zlib and its header parser through.
        pickled = "pickle" in str(error)
        reason = "it is a pickle or no array at all; save plain numbers" if pickled else error
        raise InputError(f"{path}: cannot be read ({reason})") from None


def _open(path: Path) -> Any:
    if path.suffix.lower() not in HDF5:
        return np.load(path, "r", allow_pickle=False)
    needs_extra("h5py", "hdf5", str(path))
    import h5py

    return h5py.File(path, "r")


def _features(stored: Any) -> Any:
    """An array itself, or the features among an image's several arrays."""
    if not hasattr(stored, "keys"):
        return stored
    keys = [key for key in FEATURE_KEYS if key in stored] or list(stored.keys())
    if len(keys) != 1:
        raise ValueError(f"the features could be any of {some(keys)}; call them features")
    return stored[keys[0]]


def _index(stored: Any) -> dict[str, Callable[[], Any]]:
    keys = list(stored.keys()) if hasattr(stored, "keys") else []
    ids = next((np.asarray(stored[key]) for key in ID_KEYS if key in keys), np.empty(()))
    if ids.ndim == 1:
        stack = _features(stored)
        counts = next((np.asarray(stored[k]) for k in COUNT_KEYS if k in keys), [None] * len(ids))
        names = [Path(i.decode() if isinstance(i, bytes) else str(i)).name for i in ids]
        if not len(stack) == len(counts) == len(set(names)) == len(ids):
            raise ValueError(f"it has {len(stack)} rows for {len(set(names))} different ids")
        return {name: partial(_row, stack, n, counts[n]) for n, name in enumerate(names)}
    if set(keys) & {*FEATURE_KEYS, "arr_0"}:
        return {}
    # Some keep 42_features beside 42_boxes.
    keys = [key for key in keys if key.endswith("_features")] or keys
    return {Path(k).name.removesuffix("_features"): partial(_entry, stored, k) for k in keys}


def _row(stack: Any, number: int, regions: int | None) -> Any:
    return stack[number][:regions]


def _entry(stored: Any, key: str) -> Any:
    return _features(stored[key])
