"""Scoring a corpus with several metrics, and saying how it was done."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from seqcritic.errors import InputError
from seqcritic.formats.tasks import CAPTION_METRICS
from seqcritic.metrics.base import References, Texts
from seqcritic.metrics.cider import CiderD, Frequencies
from seqcritic.metrics.names import TREE_METRICS, Factories, build, is_own, metric_names
from seqcritic.metrics.sentences import Floats
from seqcritic.version import __version__

FEW_ITEMS = 100


@dataclass(frozen=True)
class Scores:
    """All ×100, as papers print them. NaN stands for a score that is not defined."""

    items: int
    scores: dict[str, float]
    signature: str
    per_item: dict[str, Floats] = field(repr=False)
    notes: list[str]  # What a reader of these scores must know.
    text: dict[str, Any] | None = None  # Measures of the text itself, if they were taken.

    def as_json(self) -> dict[str, Any]:
        scores = {name: None if math.isnan(value) else value for name, value in self.scores.items()}
        found = {"items": self.items, "scores": scores, "signature": self.signature}
        return found | {key: value for key in ("notes", "text") if (value := getattr(self, key))}


class Scorer:
    """Prepares references once, then scores any number of systems against them."""

    def __init__(
        self,
        references: Sequence[Sequence[str]],
        metrics: str | Iterable[str] = CAPTION_METRICS,
        frequencies: Frequencies | None = None,
        extra: Factories | None = None,
    ) -> None:
        names = metric_names(metrics)
        if not references:
            raise InputError("There is nothing to score.")
        if frequencies and "cider-d" not in names:
            raise InputError("Only cider-d reads frequencies. Add it, or leave them out.")
        prepared = References(references)
        extra = {**(extra or {}), "cider-d": partial(CiderD, frequencies=frequencies)}
        self.metrics = {name: build(name, prepared, extra) for name in names}
        self.items = len(references)

        documents = frequencies.items if frequencies else self.items
        self.undefined = {"cider-d"} & set(names) if documents == 1 else set()
        self.notes = []
        if "cider-d" in names and documents < FEW_ITEMS:
            verdict = (
                "is not defined" if self.undefined else "is not comparable with published ones"
            )
            self.notes.append(
                f"This CIDEr-D {verdict}: it weighs words by how rare they are in a corpus, and "
                f"{documents} item(s) are too few to tell. The score command can take them "
                "from a run, or from a larger file of references (score --frequencies)."
            )
        counts = sorted({min(map(len, references)), max(map(len, references))})
        parts = [
            "eos:no",
            f"idf:{frequencies.source if frequencies else 'corpus'}" * ("cider-d" in names),
            f"refs:{'-'.join(map(str, counts))}",
            "tok:coco"
            * bool({n for n in names if not is_own(n)} - {"sacrebleu", "chrf", *TREE_METRICS}),
            *(metric.settings for metric in self.metrics.values()),
            f"version:{__version__}",
        ]
        self.signature = "|".join(filter(None, dict.fromkeys(parts)))

    def statistics(
        self, outputs: Sequence[str], complete: Sequence[bool] = ()
    ) -> dict[str, Floats]:
        if len(outputs) != self.items:
            raise InputError(
                f"There are {len(outputs):,} outputs and references for {self.items:,} items. "
                "Give one output for each item, in the same order."
            )
        texts, items = Texts(outputs, complete=complete), np.arange(self.items, dtype=np.int64)
        return {name: metric.statistics(texts, items) for name, metric in self.metrics.items()}

    def __call__(self, outputs: Sequence[str], complete: Sequence[bool] = ()) -> Scores:
        scores, per_item = {}, {}
        for name, statistics in self.statistics(outputs, complete).items():
            scale = math.nan if name in self.undefined else 100
            scores[name] = scale * float(self.metrics[name].score(statistics.sum(0)))
            per_item[name] = scale * self.metrics[name].item_scores(statistics)
        return Scores(self.items, scores, self.signature, per_item, self.notes)
