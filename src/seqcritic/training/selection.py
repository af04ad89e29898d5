"""What chooses a stage's checkpoint, beside the metrics."""

from collections.abc import Sequence

from seqcritic.formats.example import Example
from seqcritic.models.policy import Policy, inputs_per_batch
from seqcritic.objectives.cross_entropy import references_of
from seqcritic.objectives.losses import token_log_probs
from seqcritic.search.frontier import searching
from seqcritic.training.ratings import ROWS_PER_BATCH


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
