"""A run's kept photos, each with every finished stage's caption."""

from typing import Any

from seqcritic.formats.files import TextFile
from seqcritic.formats.run import RunFolder


def captioned_gallery(run: RunFolder) -> list[dict[str, Any]]:
    captions = {}
    for stage in run.results():
        rows = TextFile(run.outputs_file(stage, "validation")).json()
        captions[stage] = {row["image_id"]: row["caption"] for row in rows}
    return [
        {**photo, "captions": {stage: captions[stage][photo["id"]] for stage in captions}}
        for photo in TextFile(run.gallery_file).json()
    ]
