"""The few held-out inputs that a run keeps, so that its report needs no data."""

import base64
from pathlib import Path
from typing import Any

from seqcritic.formats.photos import small_jpeg
from seqcritic.formats.splits import Dataset

ITEMS = 24
SIDE = 256


def gallery_of(dataset: Dataset, photos: bool) -> list[dict[str, Any]]:
    """Evenly spaced validation inputs: chosen before any output exists, so never the best."""
    examples = dataset.splits["validation"]
    return [
        {"id": example.id, "references": example.references, **_shown(example.source, photos)}
        for example in examples[:: max(len(examples) // ITEMS, 1)][:ITEMS]
    ]


def _shown(source: Path | str, photos: bool) -> dict[str, str]:
    if isinstance(source, str):
        return {"source": source}
    return {"jpeg": base64.b64encode(small_jpeg(source, SIDE)).decode()} if photos else {}
