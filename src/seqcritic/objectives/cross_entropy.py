"""Cross-entropy on the references, alone or beside another objective."""

from collections.abc import Iterator

from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import Policy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.objectives.losses import token_log_probs


class CrossEntropy(Objective):
    """The mean over all tokens of all references."""

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        gold, log_probs, uniform = _force_references(policy, batch)
        loss = surprise = -log_probs.sum()
        if self.label_smoothing:
            loss = (1 - self.label_smoothing) * surprise - self.label_smoothing * uniform.sum()
        tokens = int(gold.lengths.sum())
        yield Chunk(loss, tokens, {"cross_entropy": (surprise.item(), tokens)})


class WithCrossEntropy(Objective):
    """Adds weight × a reference's negative log-probability to an objective that counts inputs."""

    def __init__(self, objective: Objective, weight: float) -> None:
        super().__init__()
        self.objective, self.weight = objective, weight

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        yield from self.objective(policy, batch, progress)
        gold, log_probs, _ = _force_references(policy, batch)
        per_input = -(log_probs.sum(1) / gold.owners.bincount()[gold.owners]).sum()
        surprise = (-log_probs.sum().item(), int(gold.lengths.sum()))
        yield Chunk(self.weight * per_input, 0, {"cross_entropy": surprise})


def _force_references(policy: Policy, batch: Batch) -> tuple[Sequences, Tensor, Tensor]:
    encode = policy.tokenizer.encode
    ids = [[encode(text) for text in example.references] for example in batch.examples]
    gold = Sequences.of(ids, batch.device)
    policy.train()
    forced = policy.teacher_force(policy.encode(batch), gold)
    return gold, *token_log_probs(forced, gold)
