"""Scoring a policy on a split."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from seqcritic.formats.example import Example
from seqcritic.metrics.names import TREE_METRICS, Factories
from seqcritic.metrics.scoring import Scorer, Scores
from seqcritic.metrics.text_measures import TextMeasures


class Evaluation:
    """A split with its references prepared, to score outputs on again and again."""

    def __init__(
        self,
        examples: Sequence[Example],
        training: Sequence[Example],
        metrics: str | Iterable[str],
        photo_metrics: Callable[[Sequence[Example]], Factories],
    ) -> None:
        self.examples = examples
        references = [example.references for example in examples]
        self.scorer = Scorer(references, metrics, extra=photo_metrics(examples))
        self.measures = None
        if not self.scorer.metrics.keys() & set(TREE_METRICS):  # A tree is not text.
            self.measures = TextMeasures(references, (t for e in training for t in e.references))

    def __call__(self, outputs: Sequence[str]) -> Scores:
        return replace(self.scorer(outputs), text=self.measures(outputs) if self.measures else None)
