"""A trained run with its training data, cut into fixed batches."""

import seqcritic
from seqcritic.api.source import DataSource
from seqcritic.models.hardware import Hardware
from seqcritic.objectives.base import Progress
from seqcritic.training.recipe import load_recipe
from seqcritic.training.stages import Context
from seqcritic.training.trainer import Updater

SAMPLES = 5


class Workload:
    def __init__(self, run, batch_size=32, max_length=None):
        self.captioner = seqcritic.load(run, "cross-entropy", device="cpu")
        self.policy, self.recipe = self.captioner.policy, self.captioner.recipe
        self.decoding = self.recipe.decoding.changed(max_length=max_length)
        source = DataSource(**self.captioner.run.header()["data"])
        self.examples = source.load(self.recipe.data).splits["train"]
        self.captioner.prepare(self.examples)
        self.batch_size = batch_size

    def examples_of(self, number):
        start = number % (len(self.examples) // self.batch_size) * self.batch_size
        return self.examples[start : start + self.batch_size]

    def updater(self, objective, precision="auto", **keys):
        keys |= {"samples": SAMPLES} if objective == "self-critical" else {}
        overrides = {f"{objective}.{key}": value for key, value in keys.items()}
        stage = next(s for s in load_recipe("captions", overrides).stages if s.name == objective)
        built = stage.build(Context(self.policy, self.examples, self.decoding))
        return Updater(self.policy, built, stage, Hardware.choose("cpu", precision))

    def step(self, objective, precision="auto", **keys):
        """A whole update. Its learning rate is 0, so that every case meets the same weights."""
        update = self.updater(objective, precision, **keys)
        return lambda n: update(self.policy.collate(self.examples_of(n)), Progress(0, (n,)), 0.0)
