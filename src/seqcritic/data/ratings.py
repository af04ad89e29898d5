"""Rated inputs, as training sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqcritic.formats.example import Example
from seqcritic.metrics.sentences import Floats


@dataclass(frozen=True)
class Ratings:
    """An example's references are its rated texts, and its `ratings` column their ratings."""

    train: list[Example]
    validation: list[Example]

    @property
    def mean(self) -> float:
        return float(rated_pairs(self.train)[2].mean())


def rated_pairs(rated: Sequence[Example]) -> tuple[list[Example], list[str], Floats]:
    examples = [example for example in rated for _ in example.references]
    texts = [text for example in rated for text in example.references]
    return examples, texts, np.array([r for example in rated for r in example.columns["ratings"]])
