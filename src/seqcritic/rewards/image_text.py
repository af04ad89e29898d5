"""Scores without references, by how close a CLIP or SigLIP model puts a caption and its photo."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqcritic.formats.example import Example
from seqcritic.metrics.base import Metric, Texts
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricContext, MetricOptions
from seqcritic.models.hardware import Hardware
from seqcritic.rewards.embedder import Embedder

SIMILARITIES_AT_ONCE = 1 << 24


def is_written(texts: Sequence[str]) -> NDArray[np.bool_]:
    """An empty text scores 0, whatever a model makes of it."""
    return np.array([bool(text.strip()) for text in texts])


class ImageText(Metric):
    """max(cosine, 0)"""

    def __init__(self, embedder: Embedder, context: MetricContext) -> None:
        self.embedder, self.examples = embedder, context.examples
        self.settings = f"image-text:{embedder.settings}"
        embedder.prepare(self.examples)

    @classmethod
    def build(cls, context: MetricContext) -> Metric:
        return cls(cls.load_model(context.options, **context.arguments), context)

    @classmethod
    def load_model(cls, options: MetricOptions, **arguments: Any) -> Embedder:
        if (
            name := arguments.get("image_text_model", options.image_text_model)
        ) not in options.models:
            hardware = options.hardware or Hardware.choose()
            options.models[name] = Embedder(name, hardware, training=options.training)
        return options.models[name]

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        return self.averaged(self.cosines(outputs.texts, items))

    def cosines(self, texts: Sequence[str], items: Ints) -> Floats:
        photos = self.embedder.photo_vectors([self.examples[item] for item in items])
        cosines = (photos * self.embedder.texts(texts)).sum(1, dtype=float)
        return np.where(is_written(texts), cosines.clip(min=0), 0.0)


class SelfRetrieval(ImageText):
    """Whether a caption puts its own photo among the `top` of all the items' photos."""

    def __init__(self, embedder: Embedder, context: MetricContext) -> None:
        super().__init__(embedder, context)
        self.top = context.arguments["top"]
        # Copies of one photo are no rivals.
        photos: dict[bytes, Example] = {embedder.photos.digest(e): e for e in self.examples}
        row_of = {digest: row for row, digest in enumerate(photos)}
        self._photos = list(photos.values())
        self._rows = np.array([row_of[embedder.photos.digest(e)] for e in self.examples])
        self.settings = f"self-retrieval:{embedder.settings},{len(photos)}-photos"
        if len(photos) <= self.top:
            self.is_defined = False
            self.notes = [f"{context.name} needs more than {self.top} different photo(s)."]

    @cached_property
    def _vectors(self) -> NDArray[np.float32]:
        return self.embedder.photo_vectors(self._photos)

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        """[outputs, 3]: whether it is found, 1, and the reward."""
        photos, texts = self._vectors, self.embedder.texts(outputs.texts)
        ranks, block = np.empty(len(items)), max(SIMILARITIES_AT_ONCE // len(photos), 1)
        for start in range(0, len(items), block):
            cosines = texts[start : start + block] @ photos.T  # [outputs, photos]
            own = np.take_along_axis(cosines, self._rows[items[start : start + block], None], 1)
            ranks[start : start + block] = (cosines >= own).sum(1)  # A tie is a loss.
        ranks[~is_written(outputs.texts)] = np.inf
        # A near miss earns something: among thousands of photos, most samples would earn 0.
        return np.stack([ranks <= self.top, np.ones(len(items)), (self.top / ranks).clip(max=1)], 1)

    def rewards(self, statistics: Floats) -> Floats:
        return statistics[..., 2]
