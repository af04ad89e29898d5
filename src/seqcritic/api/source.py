"""Where a run's data comes from, and whether it is still the same."""

import hashlib
import json
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from seqcritic.data.digests import digest_of
from seqcritic.data.photo_set import PhotoSet
from seqcritic.errors import InputError, NoReferences
from seqcritic.formats.columns import Columns
from seqcritic.formats.corpus import corpus_files, read_corpus, task_of
from seqcritic.formats.dataset import read_dataset
from seqcritic.formats.encodings import Encoding, with_whole_paths
from seqcritic.formats.example import Example, Id, folded
from seqcritic.formats.layouts import Reading, find_layout
from seqcritic.formats.run import FORMAT, RunFolder
from seqcritic.formats.splits import Dataset, Unsplit, checked_splits
from seqcritic.formats.tasks import CAPTIONS, Task
from seqcritic.formats.unreferenced import read_unreferenced
from seqcritic.training.recipe import Recipe

_OF_RATINGS = ("rating_scale", "rating_column", "output")


@dataclass(frozen=True)
class DataSource:
    """Plain values, as run.json stores them."""

    path: str | None = None  # None for a run with ratings alone.
    images: str | None = None
    source: str | None = None
    targets: Sequence[str] = ()
    encoding: Encoding = "utf-8"
    separate_rows: bool = False
    ratings: str | None = None
    rating_scale: str | None = None
    rating_column: str | None = None
    output: str | None = None  # The ratings' column of rated texts.
    features: str | None = None
    not_held_out: Sequence[Id] = ()  # Moved to the training split.
    left_out: Sequence[Id] = ()  # Taken out of the held-out splits.
    earlier_photos: Sequence[str] = ()  # Folders that the starting run drew on.
    # Where held-out splits come from other data: that `data`, its `split_seed`, and the ids to go
    # `without`.
    borrowed: Mapping[str, Any] | None = None
    # In format 3, a table brought along no other splits, and texts were split by their spelling.
    format: int = FORMAT

    @classmethod
    def of(
        cls, given: dict[str, Any], run: RunFolder, origin: RunFolder | None, trained: bool
    ) -> "DataSource":
        """What the user gave; without a path, on top of what a run recorded."""
        given, recorded = _said(given), {}
        if run.is_started:
            recorded = run.header()["data"]
            if "path" in given:
                older = recorded["format"] != FORMAT
                recorded = {key: recorded[key] for key in ("format", "separate_rows") if older}
        elif "path" not in given and origin:
            earlier = cls(**origin.header()["data"])
            recorded = asdict(earlier) | dict.fromkeys(["ratings", *_OF_RATINGS])
            if "ratings" in given:
                recorded = {"earlier_photos": [str(f.absolute()) for f in earlier.photo_folders()]}
                recorded["features"] = earlier.features
            elif earlier.ratings and earlier.images:  # That may hold the rated photos alone.
                recorded["earlier_photos"] = [earlier.images]
        found = replace(cls(**recorded | given), left_out=())
        if not (found.path or (found.ratings and trained)):
            raise InputError("Give DATA: a file of captions or texts, or the folder that holds it.")
        for key in _OF_RATINGS:
            if getattr(found, key) and not found.ratings:
                option = f"--{key.replace('_', '-')}"
                raise InputError(f"{option} has no effect without --ratings. Leave it out.")
        if not found.path and (found.source or found.targets):
            raise InputError("--source and --target name parts of DATA, and none was given.")
        return found

    @classmethod
    def of_run(
        cls, run: RunFolder, remedy: str = "Use another run, or restore that.", **given: Any
    ) -> "DataSource":
        """A run's own, with what the user now says of it. `remedy` is for data that is gone."""
        source, given = cls(**run.header()["data"]), _said(given)
        if "path" in given:
            source = replace(source, images=None)
        elif not source.path:
            raise InputError(
                f"{run.path} was trained on ratings alone, and has no data of its own. {remedy}"
            )
        elif not Path(source.path).exists():
            raise InputError(f"The run's data is no longer at {source.path}. {remedy}")
        return replace(source, **given)

    def as_json(self) -> dict[str, Any]:
        places = {key: vars(self)[key] for key in ("path", "images", "features", "ratings")}
        whole = {key: str(Path(place).absolute()) for key, place in places.items() if place}
        return asdict(self) | whole | {"encoding": with_whole_paths(self.encoding)}

    def photo_folders(self) -> list[Path]:
        """Where a rated photo may be."""
        folders = [Path(name) for name in (self.images, *self.earlier_photos) if name]
        files = [Path(name) for name in (self.path, self.ratings) if name]
        return [*folders, *(path if path.is_dir() else path.parent for path in files)]

    @property
    def reading(self) -> Reading:
        columns = Columns(self.source, self.targets)
        return Reading(columns, self.encoding, self.separate_rows, siblings=self.format == FORMAT)

    def task(self) -> Task:
        if self.images or self.features or not self.path:
            return CAPTIONS
        return task_of(Path(self.path), self.reading)

    def files(self, task: Task) -> list[Path]:
        """Those that it reads, which no output may be written over."""
        files, path = [Path(self.ratings)] if self.ratings else [], Path(self.path or "")
        with suppress(InputError):  # It may have moved.
            if self.path and path.exists():
                files += (
                    corpus_files(path, task, self.reading.columns)
                    or find_layout(path, self.reading).files
                )
        return files

    def load(self, recipe: Recipe) -> Dataset:
        return self.split(self.read(recipe), recipe)

    def read(self, recipe: Recipe, alone: bool = False, references: bool = True) -> Unsplit:
        """A file is read `alone`, or with the other splits beside it."""
        assert self.path
        path, images = Path(self.path), Path(self.images) if self.images else None
        try:
            if recipe.task is not CAPTIONS:
                return read_corpus(path, recipe.task, self.reading, alone)
            return read_dataset(
                path,
                self.reading,
                images,
                max_missing=recipe.data.max_missing or 0.0,
                partly=bool(images and (self.ratings or self.earlier_photos)),
                features=Path(self.features) if self.features else None,
            )
        except NoReferences:
            needed = references and recipe.needs_references
            if needed or self.targets or self.features or recipe.task.constrained:
                raise
            return read_unreferenced(path, recipe.task, self.reading, images)

    def split(self, data: Unsplit, recipe: Recipe, seed: int | None = None) -> Dataset:
        seed = recipe.data.split_seed if seed is None else seed
        dataset = data.split(seed, self.not_held_out, self._lent(recipe), self.format != FORMAT)
        return self.without_left_out(dataset, recipe.task)

    def _lent(self, recipe: Recipe) -> dict[str, list[Example]] | None:
        if not self.borrowed:
            return None
        lender, without = DataSource(**self.borrowed["data"]), set(self.borrowed["without"])
        splits = lender.split(lender.read(recipe), recipe, self.borrowed["split_seed"]).splits
        return {
            name: [example for example in examples if example.id not in without]
            for name, examples in splits.items()
            if name != "train"
        }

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


def _said(given: Mapping[str, Any]) -> dict[str, Any]:
    """As plain values, without those that were left out."""
    said = {
        k: str(value) if isinstance(value, Path) else value for k, value in given.items() if value
    }
    if isinstance(said.get("targets"), str):
        said["targets"] = [said["targets"]]
    return said


def content_of(example: Example, features: PhotoSet | None) -> bytes:
    """A digest of the input: its photo, or its text in any spacing, case or Unicode form."""
    if features:
        return features.digests[example.photo]
    return digest_of(folded(example.text).encode())


def is_among(example: Example, features: PhotoSet | None, trained_on: Container[bytes]) -> bool:
    """Runs of format 3 list their texts as those were spelled."""
    return content_of(example, features) in trained_on or _exact(example, features) in trained_on


def _exact(example: Example, features: PhotoSet | None) -> bytes:
    return features.digests[example.photo] if features else digest_of(example.text.encode())


def fingerprint(examples: Sequence[Example], features: PhotoSet | None) -> str:
    """Changes with any id, reference, column or input, and not with where the files are."""
    total = hashlib.sha256()
    for start in range(0, len(examples), 4096):
        chunk = examples[start : start + 4096]
        rows = [(e.id, e.references, sorted(e.columns.items())) for e in chunk]
        total.update(json.dumps(rows, default=str).encode())
        total.update(b"".join(_exact(example, features) for example in chunk))
    return total.hexdigest()
