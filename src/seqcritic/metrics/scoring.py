"""Scoring a corpus with several metrics, and saying how it was done."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.base import References, Texts
from seqcritic.metrics.registry import build, metric_names
from seqcritic.metrics.sentences import Floats
from seqcritic.metrics.spec import MetricOptions
from seqcritic.version import __version__


@dataclass(frozen=True)
class Scores:
    """All ×100, as papers print them. NaN stands for a score that is not defined."""

    items: int
    scores: dict[str, float]
    signature: str
    per_item: dict[str, Floats] = field(repr=False)
    notes: list[str]  # What a reader of these scores must know.
    text: dict[str, Any] | None = None  # Measures of the text itself, if they were taken.
    # [items, k] for each metric. They add up, so any resample of the items can be scored.
    statistics: dict[str, Floats] = field(default_factory=dict, repr=False, compare=False)

    def as_json(self) -> dict[str, Any]:
        scores = {name: None if math.isnan(value) else value for name, value in self.scores.items()}
        found = {"items": self.items, "scores": scores, "signature": self.signature}
        return found | {key: value for key in ("notes", "text") if (value := getattr(self, key))}


class Scorer:
    """Prepares references once, then scores any number of systems against them."""

    def __init__(
        self,
        examples: Sequence[Example],
        metrics: str | Iterable[str],
        options: MetricOptions | None = None,
    ) -> None:
        if not examples:
            raise InputError("There is nothing to score.")
        references = References(example.references for example in examples)
        self.items, options = len(examples), options or MetricOptions()
        self.metrics = {n: build(n, references, examples, options) for n in metric_names(metrics)}
        built, counts = self.metrics.values(), np.diff(references.starts)
        parts = [
            "eos:no",
            *(metric.corpus for metric in built),
            f"refs:{'-'.join(map(str, sorted({counts.min(), counts.max()})))}",
            *(metric.tokens for metric in built),
            *(metric.settings for metric in built),
            f"version:{__version__}",
        ]
        self.signature = "|".join(filter(None, dict.fromkeys(parts)))

    @property
    def notes(self) -> list[str]:
        """So far: a metric learns that it must cut a text only when it scores that text."""
        return list(dict.fromkeys(note for each in self.metrics.values() for note in each.notes))

    def statistics(
        self, outputs: Sequence[str], complete: Sequence[bool] = ()
    ) -> dict[str, Floats]:
        texts, items = Texts(outputs, complete=complete), np.arange(self.items, dtype=np.int64)
        return {name: metric.statistics(texts, items) for name, metric in self.metrics.items()}

    def __call__(self, outputs: Sequence[str], complete: Sequence[bool] = ()) -> Scores:
        scores, per_item, tables = {}, {}, self.statistics(outputs, complete)
        for name, statistics in tables.items():
            scale = 100 if self.metrics[name].is_defined else math.nan
            scores[name] = scale * float(self.metrics[name].score(statistics.sum(0)))
            per_item[name] = scale * self.metrics[name].item_scores(statistics)
        return Scores(self.items, scores, self.signature, per_item, self.notes, statistics=tables)
