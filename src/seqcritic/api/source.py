"""Where a run's data comes from, and whether it is still the same."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from seqcritic.data.digests import digest_of
from seqcritic.data.photo_set import PhotoSet
from seqcritic.errors import InputError, NoReferences
from seqcritic.formats.captions import Columns
from seqcritic.formats.corpus import corpus_files, load_corpus, task_of
from seqcritic.formats.dataset import load_dataset
from seqcritic.formats.example import Example, Id
from seqcritic.formats.layouts import find_layout
from seqcritic.formats.run import RunFolder
from seqcritic.formats.splits import Dataset, checked_splits
from seqcritic.formats.tasks import CAPTIONS, Task
from seqcritic.formats.unreferenced import load_unreferenced
from seqcritic.training.recipe import Recipe


@dataclass(frozen=True)
class DataSource:
    """Plain values, as run.json stores them."""

    path: str | None = None  # None for a run with ratings alone.
    images: str | None = None
    source: str | None = None
    targets: Sequence[str] = ()
    encoding: str = "utf-8"
    ratings: str | None = None
    rating_scale: str | None = None
    features: str | None = None
    not_held_out: Sequence[Id] = ()  # Moved to the training split.
    left_out: Sequence[Id] = ()  # Taken out of the held-out splits.
    earlier_photos: Sequence[str] = ()  # Folders that the starting run drew on.

    @classmethod
    def of(
        cls, given: dict[str, Any], run: RunFolder, origin: RunFolder | None, trained: bool
    ) -> "DataSource":
        """What the user gave; without a path, on top of what a run recorded."""
        given = {
            key: str(value) if isinstance(value, Path) else value
            for key, value in given.items()
            if value
        }
        recorded: dict[str, Any] = {}
        if "path" not in given and run.is_started:
            recorded = run.header()["data"]
        elif "path" not in given and origin:
            earlier = cls(**origin.header()["data"])
            recorded = asdict(replace(earlier, ratings=None, rating_scale=None))
            if "ratings" in given:
                recorded = {"earlier_photos": [str(f.absolute()) for f in earlier.photo_folders()]}
                recorded["features"] = earlier.features
            elif earlier.ratings and earlier.images:  # That may hold the rated photos alone.
                recorded["earlier_photos"] = [earlier.images]
        found = replace(cls(**recorded | given), left_out=())
        if not (found.path or (found.ratings and trained)):
            raise InputError("Give DATA: a file of captions or texts, or the folder that holds it.")
        if found.rating_scale and not found.ratings:
            raise InputError("--rating-scale has no effect without --ratings. Leave it out.")
        if not found.path and (found.source or found.targets):
            raise InputError("--source and --target name parts of DATA, and none was given.")
        return found

    @classmethod
    def of_run(
        cls,
        run: RunFolder,
        data: str | Path | None,
        images: str | Path | None,
        features: str | Path | None = None,
    ) -> "DataSource":
        """A run's own, or the same where it has moved to."""
        source = cls(**run.header()["data"])
        if data:
            source = replace(source, path=str(data), images=None)
        elif not source.path:
            raise InputError(f"{run.path} was trained on ratings alone. Give --data to score it.")
        elif not Path(source.path).exists():
            raise InputError(f"The run's data is no longer at {source.path}. Give it with --data.")
        places = {"images": images, "features": features}
        return cls(**vars(source) | {key: str(place) for key, place in places.items() if place})

    def as_json(self) -> dict[str, Any]:
        places = {key: vars(self)[key] for key in ("path", "images", "features", "ratings")}
        return asdict(self) | {key: str(Path(p).absolute()) for key, p in places.items() if p}

    def photo_folders(self) -> list[Path]:
        """Where a rated photo may be."""
        folders = [Path(name) for name in (self.images, *self.earlier_photos) if name]
        files = [Path(name) for name in (self.path, self.ratings) if name]
        return [*folders, *(path if path.is_dir() else path.parent for path in files)]

    @property
    def _columns(self) -> Columns:
        return Columns(self.source, tuple(self.targets))

    def task(self) -> Task:
        if self.images or self.features or not self.path:
            return CAPTIONS
        return task_of(Path(self.path), self._columns, self.encoding)

    def files(self, task: Task) -> list[Path]:
        """Those that it reads, which no output may be written over."""
        files, path = [Path(self.ratings)] if self.ratings else [], Path(self.path or "")
        with suppress(InputError):  # It may have moved.
            if self.path and path.exists():
                files += corpus_files(path, task, self._columns) or find_layout(path).files
        return files

    def load(self, recipe: Recipe) -> Dataset:
        assert self.path
        path, images = Path(self.path), Path(self.images) if self.images else None
        options = recipe.data.model_dump(exclude={"max_tokens"}, exclude_none=True)
        options |= {"encoding": self.encoding, "not_held_out": self.not_held_out}
        try:
            if recipe.task is CAPTIONS:
                options["partly"] = bool(images and (self.ratings or self.earlier_photos))
                options["features"] = Path(self.features) if self.features else None
                dataset = load_dataset(path, images, self._columns, **options)
            else:
                dataset = load_corpus(path, recipe.task, self._columns, **options)
        except NoReferences:
            if recipe.needs_references or self.targets or self.features or recipe.task.constrained:
                raise
            options = {key: options[key] for key in ("encoding", "split_seed", "not_held_out")}
            dataset = load_unreferenced(path, recipe.task, images, self.source, **options)
        return self.without_left_out(dataset, recipe.task)

    def without_left_out(self, dataset: Dataset, task: Task) -> Dataset:
        if not (ids := set(self.left_out)):
            return dataset
        splits, counts = dict(dataset.splits), []
        for name, examples in list(splits.items())[1:]:
            splits[name] = [example for example in examples if example.id not in ids]
            counts.append(f"{len(examples) - len(splits[name]):,} {name}")
        note = (
            f"{' and '.join(counts)} {task.item}(s) left their splits, because ratings of them, or "
            "of their references, are trained on."
        )
        notes = [*dataset.notes, note]
        return checked_splits(Path(self.path or ""), splits, notes, task.item, shrunk=True)


def content_of(example: Example, features: PhotoSet | None) -> bytes:
    """A digest of the input: its photo, or its text."""
    if features:
        return features.digests[example.photo]
    return digest_of(example.text.encode())


def fingerprint(examples: Sequence[Example], features: PhotoSet | None) -> str:
    """Changes with any id, reference, column or input, and not with where the files are."""
    total = hashlib.sha256()
    for start in range(0, len(examples), 4096):
        chunk = examples[start : start + 4096]
        rows = [(e.id, e.references, sorted(e.columns.items())) for e in chunk]
        total.update(json.dumps(rows).encode())
        total.update(b"".join(content_of(example, features) for example in chunk))
    return total.hexdigest()
