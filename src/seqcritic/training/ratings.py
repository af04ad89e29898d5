"""Rated inputs in training, and the held-out score that chooses their checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from seqcritic.formats.example import Example
from seqcritic.models.policy import Policy, inputs_per_batch
from seqcritic.objectives.cross_entropy import references_of
from seqcritic.objectives.off_policy import rated_log_probs
from seqcritic.rewards.estimator import rated_pairs
from seqcritic.search.frontier import searching

ROWS_PER_BATCH = 512


@dataclass(frozen=True)
class Ratings:
    """An example's references are its rated texts, and its `ratings` column their ratings."""

    train: list[Example]
    validation: list[Example]

    @property
    def mean(self) -> float:
        return float(rated_pairs(self.train)[2].mean())


class HeldOutRating:
    """The mean held-out rating, ×100, weighted towards the texts whose probability has risen.

    A text's weight is the sigmoid of its log-probability's gain over the median gain. At the
    start, that gives the plain mean. Unbounded importance weights would let one text decide.
    """

    def __init__(self, policy: Policy, examples: Sequence[Example]) -> None:
        self.policy, self.examples = policy, examples
        self.ratings = torch.from_numpy(rated_pairs(examples)[2])
        self.start = self._log_probs()

    def __call__(self) -> float:
        gains = self._log_probs() - self.start
        weights = (gains - gains.median()).sigmoid()
        return 100 * float(weights @ self.ratings / weights.sum())

    def _log_probs(self) -> Tensor:
        size = inputs_per_batch(
            self.policy, ROWS_PER_BATCH * len(self.examples) // len(self.ratings)
        )
        parts = []
        with searching(self.policy):
            for start in range(0, len(self.examples), size):
                batch = self.policy.collate(self.examples[start : start + size])
                rated = references_of(self.policy, batch)
                parts.append(rated_log_probs(self.policy, batch, rated)[0])
        return torch.cat(parts).cpu().double()
