"""Where a run's data comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqcritic.errors import InputError
from seqcritic.formats.columns import Columns
from seqcritic.formats.example import Id
from seqcritic.formats.layouts import Reading
from seqcritic.io.encodings import Encoding, with_whole_paths
from seqcritic.runs.migrations import FORMAT

if TYPE_CHECKING:
    from seqcritic.runs.folder import RunFolder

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
    ) -> DataSource:
        """What the user gave; without a path, on top of what a run recorded."""
        given, recorded = _said(given), {}
        if run.is_started:
            recorded = asdict(run.manifest().data)
            if "path" in given:
                older = recorded["format"] != FORMAT
                recorded = {key: recorded[key] for key in ("format", "separate_rows") if older}
        elif "path" not in given and origin:
            earlier = origin.manifest().data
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
    ) -> DataSource:
        """A run's own, with what the user now says of it. `remedy` is for data that is gone."""
        source, given = run.manifest().data, _said(given)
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
    def data(self) -> Path:
        assert self.path
        return Path(self.path)

    @property
    def reading(self) -> Reading:
        columns = Columns(self.source, self.targets)
        return Reading(columns, self.encoding, self.separate_rows, siblings=self.format == FORMAT)


def _said(given: Mapping[str, Any]) -> dict[str, Any]:
    """As plain values, without those that were left out."""
    said = {
        k: str(value) if isinstance(value, Path) else value for k, value in given.items() if value
    }
    if isinstance(said.get("targets"), str):
        said["targets"] = [said["targets"]]
    return said
