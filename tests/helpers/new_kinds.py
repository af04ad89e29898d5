"""A metric, an objective and a task, each as one file of the package would hold it."""

import torch
from pydantic import Field

from seqcritic.formats.example import Example
from seqcritic.formats.splits import Unsplit
from seqcritic.metrics.base import Metric
from seqcritic.objectives.cross_entropy import CrossEntropy, LikelihoodStage
from seqcritic.objectives.regularizers import Scaled
from seqcritic.tasks.text import Text


class LengthGap(Metric):
    """It needs torch and the source, and is better when lower."""

    def __init__(self, examples):
        self.lengths = torch.tensor([len(example.text) for example in examples])

    @classmethod
    def build(cls, context):
        return cls(context.examples)

    def statistics(self, outputs, items):
        gaps = torch.tensor(list(map(len, outputs.texts))) - self.lengths[items]
        return self.averaged((gaps.abs() / 100).tolist())


class ScaledStage(LikelihoodStage):
    scale: float = Field(default=2.0, gt=0)

    def build(self, context):
        return Scaled(CrossEntropy(), self.scale)


class Capitals(Text):
    name, goal, metrics = "capitals", "chrf", ("chrf",)

    def read(self, source, alone, max_missing):
        lines = source.data.read_text().splitlines()
        examples = [Example(n, line, (line.upper(),)) for n, line in enumerate(lines, 1)]
        return Unsplit(source.data, {None: examples}, [], self.item)
