"""The metrics by name, and scoring a corpus with several of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from seqcritic.errors import InputError
from seqcritic.metrics.bleu import Bleu
from seqcritic.metrics.cider import CiderD
from seqcritic.metrics.rouge import RougeL
from seqcritic.metrics.sentences import Floats, Ints, References, Sentences
from seqcritic.version import __version__


class Metric(Protocol):
    """Built once from references. Statistics add up, so any subset of items can be scored."""

    def statistics(self, outputs: Sentences, items: Ints) -> Floats:
        """[outputs, k], each output against the references of its item."""

    def score(self, statistics: Floats) -> Floats:
        """[..., k] to [...]: rows give item scores and their sum the corpus score, unscaled."""


METRICS: dict[str, Callable[[References], Metric]] = {
    "cider-d": CiderD,
    **{f"bleu-{order}": partial(Bleu, order=order) for order in (1, 2, 3, 4)},
    "rouge-l": RougeL,
}
CAPTION_METRICS = ("cider-d", "bleu-1", "bleu-2", "bleu-3", "bleu-4", "rouge-l")
_GROUPS = {"bleu": CAPTION_METRICS[1:5], "cider": ("cider-d",)}


def metric_names(names: str | Iterable[str]) -> list[str]:
    """Checked names, from a list or from `cider-d,bleu`."""
    typed = names.split(",") if isinstance(names, str) else names
    cleaned = (name.strip().lower().replace("_", "-") for name in typed)
    found = list(dict.fromkeys(each for name in cleaned for each in _GROUPS.get(name, [name])))
    for name in found or [""]:
        if name not in METRICS:
            raise InputError(f"Unknown metric {name!r}. Choose from {', '.join(METRICS)}.")
    return found


@dataclass(frozen=True)
class Scores:
    """All ×100, as papers print them."""

    items: int
    scores: dict[str, float]
    signature: str
    per_item: dict[str, Floats]

    def as_json(self) -> dict[str, Any]:
        return {"items": self.items, "scores": self.scores, "signature": self.signature}


class Scorer:
    """Prepares references once, then scores any number of systems against them."""

    def __init__(
        self, references: Sequence[Sequence[str]], metrics: str | Iterable[str] = CAPTION_METRICS
    ) -> None:
        if not references or not all(references):
            raise InputError("Every output needs at least one reference.")
        prepared = References.of(references)
        self.metrics = {name: METRICS[name](prepared) for name in metric_names(metrics)}
        self.items = len(references)
        counts = sorted({min(map(len, references)), max(map(len, references))})
        self.signature = (
            f"eos:no|idf:corpus|refs:{'-'.join(map(str, counts))}|tok:coco|version:{__version__}"
        )

    def __call__(self, outputs: Sequence[str]) -> Scores:
        if len(outputs) != self.items:
            raise InputError(
                f"There are {len(outputs):,} outputs and references for {self.items:,} items. "
                "Give one output for each item, in the same order."
            )
        sentences, items = Sentences.of(outputs), np.arange(self.items, dtype=np.int64)
        scores, per_item = {}, {}
        for name, metric in self.metrics.items():
            statistics = metric.statistics(sentences, items)
            scores[name] = 100 * float(metric.score(statistics.sum(0)))
            per_item[name] = 100 * metric.score(statistics)
        return Scores(self.items, scores, self.signature, per_item)
