"""Where a run's data comes from, and whether it is still the same."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqcritic.data.features import FeatureCache
from seqcritic.errors import InputError
from seqcritic.formats.captions import Columns
from seqcritic.formats.dataset import Dataset, load_dataset
from seqcritic.formats.example import Example, Id
from seqcritic.formats.run import RunFolder
from seqcritic.training.recipe import Data


@dataclass(frozen=True)
class DataSource:
    """Plain values, as run.json stores them."""

    path: str
    images: str | None = None
    source: str | None = None
    targets: Sequence[str] = ()
    encoding: str = "utf-8"
    not_held_out: Sequence[Id] = ()

    @classmethod
    def of(
        cls,
        path: str | Path | None,
        images: str | Path | None,
        source: str | None,
        target: str | Sequence[str],
        encoding: str | None,
        otherwise: RunFolder | None,
    ) -> "DataSource":
        """What the user gave; without a path, on top of what a run recorded."""
        if not path and not otherwise:
            raise InputError("Give DATA: a caption file, or the folder that holds it.")
        given: dict[str, Any] = {
            "path": path and str(path),
            "images": images and str(images),
            "source": source,
            "targets": [target] if isinstance(target, str) else list(target),
            "encoding": encoding,
        }
        recorded = otherwise.header()["data"] if otherwise and not path else {}
        return cls(**recorded | {key: value for key, value in given.items() if value})

    def load(self, settings: Data) -> Dataset:
        return load_dataset(
            Path(self.path),
            Path(self.images) if self.images else None,
            Columns(self.source, tuple(self.targets)),
            encoding=self.encoding,
            max_missing=settings.max_missing,
            split_seed=settings.split_seed,
            not_held_out=self.not_held_out,
        )


def fingerprint(examples: Sequence[Example], features: FeatureCache) -> str:
    """Changes with any id, caption or photo, and not with where the files are."""
    total = hashlib.sha256()
    for example in examples:
        total.update(json.dumps([example.id, example.references]).encode())
        total.update(features.digests[example.source])
    return total.hexdigest()
