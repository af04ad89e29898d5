"""Validation inputs as the page shows them: a photo or a text, and the references."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.example import Id
from seqcritic.io.images import digest, small_jpeg
from seqcritic.reports.shown import ShownRun

PHOTO_SIDE = 256

Row = dict[str, Any]


class Inputs:
    """Of runs that share a validation split."""

    def __init__(self, runs: Sequence[ShownRun]) -> None:
        self._runs = runs

    def __getitem__(self, key: Id) -> Row:
        """A run holds the photos that its own page needs. Others are read from the data."""
        if key in self._stored:
            return self._stored[key]
        row = self._located.get(key, {"id": key, "references": []})
        with suppress(InputError, OSError):
            # By its digest, since a run from elsewhere may name any file on this machine.
            if (photo := Path(row.get("photo", ""))).is_file() and (
                digest(photo).hex() == row["digest"]
            ):
                return row | {"jpeg": base64.b64encode(small_jpeg(photo, PHOTO_SIDE)).decode()}
        return row

    @cached_property
    def _stored(self) -> dict[Id, Row]:
        rows = []
        for run in self._runs:
            files = filter(Path.exists, map(run.folder.changed_file, run.results))
            rows += [*run.folder.gallery(), *(r for file in files for r in run.folder.read(file))]
        return {row["id"]: row for row in rows}

    @cached_property
    def _located(self) -> dict[Id, Row]:
        for folder in (run.folder for run in self._runs):
            if folder.inputs_file.exists():
                return {row["id"]: row for row in folder.read(folder.inputs_file)}
        return {}
