"""Cross-entropy on the references, alone or beside another objective."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.formats.example import Example
from seqcritic.models.policy import DecoderOutput, Policy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.objectives.losses import token_log_probs
from seqcritic.objectives.stage import Context, Stage

LABEL_SMOOTHING, WEIGHT_DECAY = 0.1, 0.1  # In a stage.


class CrossEntropy(Objective):
    """The mean over all tokens of all references."""

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def chunk(self, policy: Policy, batch: Batch, progress: Progress) -> Chunk:
        gold = references_of(policy, batch)
        return self.scored(policy, _force(policy, batch, gold), gold)

    def scored(self, policy: Policy, forced: DecoderOutput, gold: Sequences) -> Chunk:
        policy.scoring = "probability"  # Whatever its scores were, this loss makes them that.
        log_probs, uniform = token_log_probs(forced, gold)
        loss = surprise = -log_probs.sum()
        if self.label_smoothing:
            loss = (1 - self.label_smoothing) * surprise - self.label_smoothing * uniform.sum()
        tokens = int(gold.lengths.sum())
        return Chunk(loss, tokens, {"cross_entropy": (surprise.item(), tokens)})


class WithCrossEntropy(Objective):
    """Adds weight × a reference's negative log-probability for each input, or for each token.

    Given `examples`, it draws as many of those as the batch has inputs, and uses them instead.
    """

    def __init__(
        self, objective: Objective, weight: float, examples: Sequence[Example] = ()
    ) -> None:
        super().__init__()
        self.objective, self.weight, self.examples = objective, weight, examples

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        yield from self.objective(policy, batch, progress)
        if self.examples:
            count = sum(progress.distributed.all_gather(len(batch)))
            random = np.random.default_rng(progress.seed)
            drawn = random.integers(len(self.examples), size=count).tolist()
            batch = policy.collate([self.examples[n] for n in progress.distributed.shard(drawn)])
        yield from super().forward(policy, batch, progress)

    def chunk(self, policy: Policy, batch: Batch, progress: Progress) -> Chunk:
        gold = references_of(policy, batch)
        surprises = -token_log_probs(_force(policy, batch, gold), gold)[0].sum(1)
        shares = 1 if isinstance(self.objective, CrossEntropy) else row_shares(gold, surprises)
        statistics = (surprises.sum().item(), int(gold.lengths.sum()))
        return Chunk(self.weight * (shares * surprises).sum(), 0, {"cross_entropy": statistics})


def references_of(policy: Policy, batch: Batch) -> Sequences:
    """The batch's references as tokens, a row for each."""
    encode = policy.tokenizer.encode
    ids = [[encode(text) for text in example.references] for example in batch.examples]
    return Sequences.of(ids, batch.device)


def row_shares(gold: Sequences, like: Tensor) -> Tensor:
    """[rows], so that each input weighs 1 however many references it has."""
    return 1 / gold.batch_index.bincount()[gold.batch_index].to(
        torch.promote_types(like.dtype, torch.float32)
    )


def _force(policy: Policy, batch: Batch, gold: Sequences) -> DecoderOutput:
    policy.train()
    return policy.teacher_force(policy.encode(batch), gold)


class LikelihoodStage(Stage):
    """One that can train a model from nothing."""

    needs_trained_model: ClassVar[bool] = False
    groups: ClassVar[tuple[str, ...]] = ("stage", "cross-entropy")

    epochs: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=WEIGHT_DECAY, ge=0)


class CrossEntropyStage(LikelihoodStage):
    generates: ClassVar[bool] = False

    label_smoothing: float = Field(default=LABEL_SMOOTHING, ge=0, lt=1)

    def build(self, context: Context) -> Objective:
        return CrossEntropy(self.label_smoothing)
