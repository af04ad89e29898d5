"""Scoring a policy on a split."""

from collections.abc import Sequence
from dataclasses import replace

from seqcritic.formats.example import Example
from seqcritic.metrics.registry import reads_option, spec_of
from seqcritic.metrics.scoring import Scorer, Scores
from seqcritic.metrics.spec import MetricOptions
from seqcritic.metrics.text_measures import TextMeasures, TrainingText
from seqcritic.runs.folder import RunFolder
from seqcritic.scoring.request import run_frequencies
from seqcritic.search.decoding import Decoding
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
        options: MetricOptions,
    ) -> None:
        references = [example.references for example in examples]
        self.scorer = self.measures = None
        if metrics:
            self.scorer = Scorer(examples, metrics, options)
        if training and all(spec_of(name).outputs != "trees" for name in metrics):
            self.measures = TextMeasures(references, training)

    def __call__(self, outputs: Sequence[Candidate]) -> Scores:
        texts, complete = [o.text for o in outputs], [o.ended for o in outputs]
        scores = self.scorer(texts, complete) if self.scorer else Scores(len(texts), {}, "", {}, [])
        return replace(scores, text=self.measures(texts, complete) if self.measures else None)


def mbr_options(run: RunFolder, decoding: Decoding, options: MetricOptions) -> MetricOptions:
    """Candidates are no corpus, so n-gram frequencies are those of the training split."""
    if reads_option(decoding.metrics, "frequencies"):
        return replace(options, frequencies=run_frequencies(run))
    return options
