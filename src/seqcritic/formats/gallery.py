"""The few held-out photos that a run keeps, so that its report needs no data."""

import base64
import io
from typing import Any

from seqcritic.formats.dataset import Dataset
from seqcritic.formats.photos import open_photo

PHOTOS = 24
SIDE = 256


def gallery_of(dataset: Dataset) -> list[dict[str, Any]]:
    """Evenly spaced validation photos: chosen before any caption exists, so never the best."""
    examples = dataset.splits["validation"]
    gallery = []
    for example in examples[:: max(len(examples) // PHOTOS, 1)][:PHOTOS]:
        photo, jpeg = open_photo(example.source, at_least=SIDE), io.BytesIO()
        photo.thumbnail((SIDE, SIDE))
        photo.save(jpeg, "JPEG", quality=85, comment=b"")
        encoded = base64.b64encode(jpeg.getvalue()).decode()
        gallery.append({"id": example.id, "references": example.references, "jpeg": encoded})
    return gallery
