"""A trained run with its training data, cut into fixed batches."""

import seqcritic
from seqcritic.config.draft import load_recipe
from seqcritic.data.batches import epoch_batches
from seqcritic.models.hardware import Hardware
from seqcritic.objectives.base import Progress
from seqcritic.objectives.stage import Context
from seqcritic.tasks.fitting import Fitted
from seqcritic.tasks.registry import TASKS
from seqcritic.training.updater import Updater

SAMPLES = 5


class Workload:
    def __init__(self, run, batch_size=32, max_length=None, device="cpu"):
        """Without `batch_size`, it is the run's own. `max_length` is for captions alone."""
        self.model = seqcritic.load(run, "cross-entropy", device=device)
        self.device = self.model.hardware.device
        self.policy, self.recipe = self.model.policy, self.model.recipe
        task, sizes = self.model.task, self.recipe.model
        self.name = f"{task.name} {sizes.kind} {sizes.layers} × {sizes.width}"
        self.decoding = self.recipe.decoding.changed(
            max_length=max_length if task is TASKS["captions"] else None
        )
        training = self.model.dataset().splits["train"]
        fitted = Fitted(training, self.policy.tokenizer, self.recipe.data.max_tokens)
        self.recipe.model.fit(task, fitted, grow=False)
        self.examples, self._lengths = fitted.examples, fitted.lengths
        self.cut(batch_size or self.recipe.stages[0].batch_size)
        self.model.prepare(self.examples)

    def cut(self, size):
        self.batch_size = size
        self._batches = self._lengths and epoch_batches(
            len(self.examples), size, [0], self._lengths
        )

    def examples_of(self, number):
        if self._batches:
            return [self.examples[i] for i in self._batches[number]]
        start = number % (len(self.examples) // self.batch_size) * self.batch_size
        return self.examples[start : start + self.batch_size]

    def updater(self, objective, precision="auto", **keys):
        keys |= {"samples": SAMPLES} if objective == "self-critical" else {}
        overrides = {f"{objective}.{key}": value for key, value in keys.items()}
        (stage,) = load_recipe(objective, overrides, self.model.task).stages
        context = Context(self.policy, self.examples, self.decoding, None, self.model.constraints)
        hardware = Hardware.choose(str(self.device), precision)
        return Updater(self.policy, stage.build(context), stage, hardware)

    def step(self, objective, precision="auto", **keys):
        """A whole update. Its learning rate is 0, so that every case meets the same weights."""
        update = self.updater(objective, precision, **keys)

        def take(number):
            update(self.policy.collate(self.examples_of(number)), Progress(0, (number,)), 0.0)
            self.policy.scoring = "probability"

        return take
