"""CLIPScore and RefCLIPScore (Hessel et al., 2021)."""

import html
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling

from seqcritic.errors import InputError
from seqcritic.metrics.base import Texts
from seqcritic.metrics.pairs import Pairs, f_score
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricContext, MetricOptions
from seqcritic.models.hardware import Hardware
from seqcritic.rewards.embedder import Embedder
from seqcritic.rewards.image_text import ImageText

MODEL = "openai/clip-vit-base-patch32"
# Its main branch holds the weights as a pickle. This revision adds them as safetensors.
REVISION = "c237dc49a33fc61debc9276459120b7eac67e7ef"
PROMPT = "A photo depicts "
WEIGHT = 2.5


class ClipEmbedder(Embedder):
    """It reads photos and captions as the authors' program does."""

    kind = "clipscore"

    def __call__(self, images: Sequence[Image]) -> NDArray[np.float16]:
        side = self.model.config.vision_config.image_size
        return super().__call__([_central_square(image, side) for image in images])

    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return super().texts([PROMPT + html.unescape(html.unescape(text)) for text in texts])


def _central_square(image: Image, side: int) -> Image:
    """As torchvision rounds it. transformers' own crop is a pixel off for some sizes."""
    width, height = (int(side * length / min(image.size)) for length in image.size)
    left, top = round((width - side) / 2), round((height - side) / 2)
    resized = image.resize((width, height), Resampling.BICUBIC)
    return resized.crop((left, top, left + side, top + side))


class ClipScore(ImageText):
    def __init__(self, embedder: Embedder, context: MetricContext) -> None:
        super().__init__(embedder, context)
        self.settings, self._references = f"clipscore:{embedder.settings}", context.references

    @classmethod
    def load_model(cls, options: MetricOptions, **arguments: Any) -> Embedder:
        name = arguments.get("model", MODEL)
        if (key := f"clipscore:{name}") not in options.models:
            # Papers print three digits, and bf16 keeps two.
            hardware = replace(options.hardware or Hardware.choose(), precision="fp32")
            revision = REVISION if name == MODEL else None
            embedder = ClipEmbedder(name, hardware, revision, options.training)
            if embedder.model.config.model_type != "clip":
                raise InputError(f"CLIPScore needs a CLIP model. Use image-text@{name}.")
            options.models[key] = embedder
        return options.models[key]

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        return self.averaged(WEIGHT * self.cosines(outputs.texts, items))


class RefClipScore(ClipScore):
    """The harmonic mean of CLIPScore and the cosine with the nearest reference."""

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        pairs = Pairs(self._references, items)
        ours = self.embedder.texts(outputs.texts)[pairs.outputs]
        theirs = self.embedder.texts([self._references.texts.texts[ref] for ref in pairs.refs])
        nearest = pairs.highest((ours * theirs).sum(1, dtype=float)).clip(min=0)
        return self.averaged(f_score(WEIGHT * self.cosines(outputs.texts, items), nearest))
