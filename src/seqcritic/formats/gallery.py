"""The few held-out inputs that a run keeps, so that its report needs no data."""

import base64
import io
from pathlib import Path
from typing import Any

from seqcritic.formats.photos import open_photo
from seqcritic.formats.splits import Dataset

ITEMS = 24
SIDE = 256


def gallery_of(dataset: Dataset) -> list[dict[str, Any]]:
    """Evenly spaced validation inputs: chosen before any output exists, so never the best."""
    examples = dataset.splits["validation"]
    return [
        {"id": example.id, "references": example.references, **_shown(example.source)}
        for example in examples[:: max(len(examples) // ITEMS, 1)][:ITEMS]
    ]


def _shown(source: Path | str) -> dict[str, str]:
    if isinstance(source, str):
        return {"source": source}
    photo, jpeg = open_photo(source, at_least=SIDE), io.BytesIO()
    photo.thumbnail((SIDE, SIDE))
    photo.save(jpeg, "JPEG", quality=85, comment=b"")
    return {"jpeg": base64.b64encode(jpeg.getvalue()).decode()}
