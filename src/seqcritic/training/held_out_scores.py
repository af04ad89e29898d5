"""The validation scores that need the policy itself: its loss, and its weighted rating."""

from collections.abc import Sequence

import torch
from torch import Tensor

from seqcritic.data.ratings import rated_pairs
from seqcritic.formats.example import Example
from seqcritic.models.policy import Policy, inputs_per_batch
from seqcritic.objectives.cross_entropy import references_of
from seqcritic.objectives.losses import token_log_probs
from seqcritic.objectives.off_policy import rated_log_probs
from seqcritic.search.state import searching

ROWS_PER_BATCH = 512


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


def held_out_loss(policy: Policy, examples: Sequence[Example]) -> float:
    """Nats per reference token."""
    rows = sum(len(example.references) for example in examples)
    size = inputs_per_batch(policy, ROWS_PER_BATCH // 8 * len(examples) // rows)
    nats = tokens = 0.0
    with searching(policy):
        for start in range(0, len(examples), size):
            batch = policy.collate(examples[start : start + size])
            gold = references_of(policy, batch)
            log_probs, _ = token_log_probs(policy.teacher_force(policy.encode(batch), gold), gold)
            nats, tokens = nats - log_probs.sum().item(), tokens + int(gold.lengths.sum())
    return nats / tokens
