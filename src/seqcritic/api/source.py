"""Where a run's data comes from, and whether it is still the same."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqcritic.data.features import KEY_BYTES, FeatureCache
from seqcritic.errors import InputError
from seqcritic.formats.captions import Columns
from seqcritic.formats.corpus import load_corpus, task_of
from seqcritic.formats.dataset import load_dataset
from seqcritic.formats.example import Example, Id
from seqcritic.formats.layouts import find_layout
from seqcritic.formats.run import RunFolder
from seqcritic.formats.splits import Dataset
from seqcritic.formats.tasks import CAPTIONS, Task
from seqcritic.training.recipe import Recipe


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
            raise InputError("Give DATA: a file of captions or texts, or the folder that holds it.")
        given: dict[str, Any] = {
            "path": path and str(path),
            "images": images and str(images),
            "source": source,
            "targets": [target] if isinstance(target, str) else list(target),
            "encoding": encoding,
        }
        recorded = otherwise.header()["data"] if otherwise and not path else {}
        return cls(**recorded | {key: value for key, value in given.items() if value})

    @property
    def _columns(self) -> Columns:
        return Columns(self.source, tuple(self.targets))

    def task(self) -> Task:
        return CAPTIONS if self.images else task_of(Path(self.path), self._columns, self.encoding)

    def tables(self) -> list[Path]:
        """Its files that a table of results could be written over."""
        try:
            return list(find_layout(Path(self.path)).files)
        except InputError:  # Parallel files and treebanks have none.
            return []

    def load(self, recipe: Recipe) -> Dataset:
        path, images = Path(self.path), Path(self.images) if self.images else None
        options = recipe.data.model_dump(exclude={"max_tokens"}, exclude_none=True)
        options |= {"encoding": self.encoding, "not_held_out": self.not_held_out}
        if recipe.task is CAPTIONS:
            return load_dataset(path, images, self._columns, **options)
        if images:
            raise InputError(f"--images has no effect on {recipe.task.name}. Leave it out.")
        return load_corpus(path, recipe.task, self._columns, **options)


def content_of(example: Example, features: FeatureCache | None) -> bytes:
    """A digest of the input: its photo, or its text."""
    if features:
        return features.digests[example.photo]
    return hashlib.sha256(example.text.encode()).digest()[:KEY_BYTES]


def fingerprint(examples: Sequence[Example], features: FeatureCache | None) -> str:
    """Changes with any id, reference or input, and not with where the files are."""
    total = hashlib.sha256()
    for example in examples:
        total.update(json.dumps([example.id, example.references]).encode())
        total.update(content_of(example, features))
    return total.hexdigest()
