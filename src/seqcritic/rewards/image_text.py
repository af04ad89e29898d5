"""A reference-free score: how close a CLIP or SigLIP model puts a caption and its photo."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch.nn import functional as F

from seqcritic.data.features import FeatureCache
from seqcritic.formats.example import Example
from seqcritic.metrics.base import Metric, Texts
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricContext, MetricOptions
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel, prepare_photos
from seqcritic.progress import track

TEXTS_PER_BATCH = 32
MAX_REMEMBERED_TEXTS = 50_000


class Embedder:
    """Unit vectors for photos, which go through the feature cache, and for texts."""

    def __init__(
        self, name: str, hardware: Hardware, revision: str | None = None, training: bool = False
    ) -> None:
        """Only `training` meets the same photos often enough to add them to the cache."""
        self.training = training
        hub, self.hardware = HubModel(name, revision, text=True), hardware
        self.revision = hub.revision
        self.key = f"{hub.key}-{hardware.precision}-embedding"
        self.settings = f"image-text:{hub.key},{hardware.precision}"
        self.model = hub.model(dtype=hardware.dtype).to(hardware.device)
        if not hasattr(self.model, "get_text_features"):
            raise hub.unfit("it has no text tower, as CLIP and SigLIP do.")
        self.processor, self.tokenizer = hub.image_processor(), hub.tokenizer()
        self.photos = FeatureCache(self)
        self._texts: dict[str, NDArray[np.float32]] = {}

    def prepare(self, examples: Sequence[Example]) -> None:
        self.photos.check(examples, remember=self.training)
        if self.training:
            self.photos.fill()

    def __call__(self, images: Sequence[Image]) -> NDArray[np.float16]:
        pixels = prepare_photos(self.processor, images=list(images))["pixel_values"]
        with torch.inference_mode():
            found = self.model.get_image_features(pixels.to(self.model.device, self.model.dtype))
        return F.normalize(found.pooler_output.float())[:, None].half().cpu().numpy()

    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Remembered, since samples and rated captions repeat."""
        if len(self._texts) > MAX_REMEMBERED_TEXTS:
            self._texts.clear()
        new = [text for text in dict.fromkeys(texts) if text not in self._texts]
        for start in range(0, len(new), TEXTS_PER_BATCH):
            batch = new[start : start + TEXTS_PER_BATCH]
            self._texts.update(zip(batch, self._embedded(batch), strict=True))
        return np.stack([self._texts[text] for text in texts])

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
        with torch.inference_mode():
            found = self.model.get_text_features(**tokens.to(self.hardware.device))
        return F.normalize(found.pooler_output.float()).cpu().numpy()


class ImageText(Metric):
    """max(cosine, 0). CLIPScore (Hessel et al., 2021) is 2.5 times this, after a prompt."""

    def __init__(self, embedder: Embedder, examples: Sequence[Example]) -> None:
        self.embedder, self.examples, self.settings = embedder, examples, embedder.settings
        embedder.prepare(examples)

    @classmethod
    def build(cls, context: MetricContext) -> Metric:
        return cls(cls.load_model(context.options), context.examples)

    @classmethod
    def load_model(cls, options: MetricOptions) -> Embedder:
        if (name := options.image_text_model) not in options.models:
            hardware = options.hardware or Hardware.choose()
            options.models[name] = Embedder(name, hardware, training=options.training)
        return options.models[name]

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        scores = np.zeros(len(items))
        rows = [row for row, text in enumerate(outputs.texts) if text.strip()]
        with track("Reading captions", len(rows)) as advance:
            for start in range(0, len(rows), TEXTS_PER_BATCH):
                batch = rows[start : start + TEXTS_PER_BATCH]
                photos = self.embedder.photos[[self.examples[item] for item in items[batch]]]
                texts = self.embedder.texts([outputs.texts[row] for row in batch])
                scores[batch] = (photos[:, 0] * texts).sum(1).clip(min=0)
                advance(len(batch))
        return self.averaged(scores)
