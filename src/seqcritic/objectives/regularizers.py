"""Weighing an objective, and holding the model near its start while that objective pulls."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from seqcritic.data.batches import Batch
from seqcritic.models.policy import Policy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.search.sampling import sample
from seqcritic.search.state import generable


class Scaled(Objective):
    def __init__(self, objective: Objective, weight: float) -> None:
        super().__init__()
        self.objective, self.weight = objective, weight

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        for chunk in self.objective(policy, batch, progress):
            yield replace(chunk, loss=self.weight * chunk.loss)


class WithKl(Objective):
    """Adds weight × KL(reference ‖ model) for each input, along samples of the reference.

    This direction is cross-entropy on the reference's outputs: it resists dropping any of them.
    """

    def __init__(
        self,
        objective: Objective,
        weight: float,
        reference_policy: Policy,
        max_length: int,
        samples: int = 2,
    ) -> None:
        super().__init__()
        self.objective, self.weight = objective, weight
        self.max_length, self.samples = max_length, samples
        # In a tuple, so that it is neither trained nor checkpointed.
        self._reference = (reference_policy,)

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        yield from self.objective(policy, batch, progress)
        yield from super().forward(policy, batch, progress)

    def chunk(self, policy: Policy, batch: Batch, progress: Progress) -> Chunk:
        (reference_policy,), seed = self._reference, progress.seed and (*progress.seed, 1)
        reference_policy.train(False)
        policy.train(False)
        with torch.no_grad():
            encoded = reference_policy.encode(batch)
            drawn = sample(
                reference_policy,
                batch,
                self.max_length,
                samples=self.samples,
                seed=seed,
                encoded=encoded,
            ).sequences
            fixed = reference_policy.teacher_force(encoded, drawn)
        forced = policy.teacher_force(policy.encode(batch), drawn)
        theirs, ours = (
            generable(each.logits()[each.at[drawn.mask]], policy.tokenizer.banned).log_softmax(1)
            for each in (fixed, forced)
        )
        theirs = theirs.detach()
        divergence = (theirs.exp() * (theirs - ours).where(theirs.isfinite(), 0)).sum()
        statistics: dict[str, tuple[float, float]] = {"kl": (divergence.item(), len(drawn))}
        return Chunk(self.weight * divergence / self.samples, 0, statistics)
