"""Photos and texts as vectors of a CLIP or SigLIP model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch.nn import functional as F

from seqcritic.data.features import FeatureCache
from seqcritic.formats.example import Example
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel, prepare_photos
from seqcritic.progress import track

BATCH_SIZE = 32
MAX_REMEMBERED = 50_000  # Texts, and photos that the feature cache lacks.


class Embedder:
    """Unit vectors for photos, which go through the feature cache, and for texts."""

    kind = "embedding"  # Part of its cache's name.

    def __init__(
        self, name: str, hardware: Hardware, revision: str | None = None, training: bool = False
    ) -> None:
        """Only `training` meets the same photos often enough to add them to the cache."""
        self.training = training
        hub, self.hardware = HubModel(name, revision, text=True), hardware
        self.revision = hub.revision
        self.key = f"{hub.key}-{hardware.precision}-{self.kind}"
        self.settings = f"{hub.key},{hardware.precision}"
        self.model = hub.model(dtype=hardware.dtype).to(hardware.device)
        if not hasattr(self.model, "get_text_features"):
            raise hub.unfit("it has no text tower, as CLIP and SigLIP do.")
        self.processor, self.tokenizer = hub.image_processor(), hub.tokenizer()
        self.photos = FeatureCache(self)
        self._texts: dict[str, NDArray[np.float32]] = {}
        self._photos: dict[bytes, NDArray[np.float16]] = {}

    def prepare(self, examples: Sequence[Example]) -> None:
        self.photos.check(examples, remember=self.training)
        if self.training:
            self.photos.fill()

    def __call__(self, images: Sequence[Image]) -> NDArray[np.float16]:
        pixels = prepare_photos(self.processor, images=list(images))["pixel_values"]
        with torch.inference_mode():
            found = self.model.get_image_features(pixels.to(self.model.device, self.model.dtype))
        return F.normalize(found.pooler_output.float())[:, None].half().cpu().numpy()

    def photo_vectors(self, examples: Sequence[Example]) -> NDArray[np.float32]:
        """Remembered, since several metrics and systems ask for the same ones."""

        def encoded(keys: Sequence[bytes]) -> NDArray[np.float16]:
            return self.photos[[by_digest[key] for key in keys]][:, 0]

        digests = list(map(self.photos.digest, examples))
        by_digest = dict(zip(digests, examples, strict=True))
        return _remembered(digests, self._photos, encoded, "Encoding photos").astype(np.float32)

    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Remembered, since samples and rated captions repeat."""
        return _remembered(texts, self._texts, self._embedded, "Reading captions")

    def _embedded(self, texts: Sequence[str]) -> NDArray[np.float32]:
        config = self.model.config
        # SigLIP reads its last position, so it needs the full padding that it was trained with.
        siglip = "siglip" in config.model_type
        tokens = self.tokenizer(
            [text.lower() for text in texts],
            padding="max_length" if siglip else True,
            truncation=True,
            max_length=config.text_config.max_position_embeddings,
            return_attention_mask=not siglip,
            return_tensors="pt",
        )
        with torch.inference_mode(), torch.autocast(self.hardware.device.type, enabled=False):
            found = self.model.get_text_features(**tokens.to(self.hardware.device))
        return F.normalize(found.pooler_output.float()).cpu().numpy()


def _remembered[Key: (str, bytes)](
    keys: Sequence[Key],
    known: dict[Key, Any],
    compute: Callable[[Sequence[Key]], NDArray[Any]],
    title: str,
) -> NDArray[Any]:
    if len(known) > MAX_REMEMBERED:
        known.clear()
    # By length, so that a batch of texts needs little padding.
    new = sorted((key for key in dict.fromkeys(keys) if key not in known), key=len)
    with track(title, len(new)) as advance:
        for start in range(0, len(new), BATCH_SIZE):
            batch = new[start : start + BATCH_SIZE]
            known.update(zip(batch, compute(batch), strict=True))
            advance(len(batch))
    return np.stack([known[key] for key in keys])
