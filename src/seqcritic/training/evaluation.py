"""Scoring a policy on a split."""

from collections.abc import Sequence
from dataclasses import replace

from seqcritic.formats.example import Example
from seqcritic.metrics.names import TREE_METRICS
from seqcritic.metrics.scoring import Scorer, Scores
from seqcritic.metrics.text_measures import TextMeasures, TrainingText
from seqcritic.rewards.base import InputMetrics
from seqcritic.search.outputs import Candidate


def training_text(examples: Sequence[Example]) -> TrainingText:
    return TrainingText(text for example in examples for text in example.references)


class Evaluation:
    """A split with its references prepared, to score outputs on again and again."""

    def __init__(
        self,
        examples: Sequence[Example],
        training: TrainingText | None,  # Without it, the text is not measured.
        metrics: Sequence[str],  # None at all where there are no references.
        input_metrics: InputMetrics,
    ) -> None:
        references = [example.references for example in examples]
        self.scorer = self.measures = None
        if metrics:
            self.scorer = Scorer(references, metrics, extra=input_metrics(examples))
        if training and not set(metrics) & set(TREE_METRICS):  # A tree is not text.
            self.measures = TextMeasures(references, training)

    def __call__(self, outputs: Sequence[Candidate]) -> Scores:
        texts, complete = [o.text for o in outputs], [o.ended for o in outputs]
        scores = self.scorer(texts, complete) if self.scorer else Scores(len(texts), {}, "", {}, [])
        return replace(scores, text=self.measures(texts) if self.measures else None)
