"""The live prefixes of a search, with the model's and the constraints' states kept in step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import Decoder
from seqcritic.search.constraints import Constraint


@dataclass(frozen=True)
class Hypotheses:
    sequences: Sequences
    log_probs: Tensor  # [rows], under the distribution that was searched or sampled
    scores: Tensor  # [rows], what ranks them: the log-probability after any length penalty


@contextmanager
def searching(policy: Decoder) -> Iterator[None]:
    """No dropout and no gradients."""
    was_training = policy.training
    if was_training:
        policy.train(False)
    try:
        with torch.no_grad():
            yield
    finally:
        if was_training:
            policy.train()
        # Weights cast here have no gradient history, so a later pass must not reuse them.
        torch.clear_autocast_cache()


def generable(logits: Tensor, banned: Sequence[int], temperature: float = 1.0) -> Tensor:
    """Logits of the distribution that we generate from. Search and gradients both use this."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32), copy=True)
    for token in banned:
        logits[:, token] = -torch.inf
    return logits if temperature == 1 else logits.div_(temperature)


class Frontier:
    def __init__(
        self,
        policy: Decoder,
        batch: Batch,
        encoded: Any | None,
        width: int,
        max_length: int,
        constraints: Sequence[Constraint],
    ) -> None:
        self.policy, self.constraints = policy, constraints
        self.prefixes = torch.empty(len(batch), 0, dtype=torch.long, device=batch.device)
        self._last = self.prefixes.new_full((len(batch),), policy.tokenizer.bos)
        encoded = policy.encode(batch) if encoded is None else encoded
        self._state = policy.start(encoded, width, max_length)
        self._constraint_states = [constraint.start(batch) for constraint in constraints]

    def logits(self, temperature: float = 1.0) -> Tensor:
        """[rows, vocabulary]. Call it once before each `advance`."""
        logits, self._state = self.policy.step(self._state, self._last)
        return generable(logits, self.policy.tokenizer.banned, temperature)

    def restrict(self, scores: Tensor) -> Tensor:
        """Apply the constraints in place. A row that they leave no token may end."""
        if self.constraints:
            ending = scores[:, self.policy.tokenizer.eos]
            before = ending.clone()
            for constraint, state in zip(self.constraints, self._constraint_states, strict=True):
                constraint.restrict(state, self.prefixes, scores)
            ending.copy_(torch.where(scores.amax(1).isneginf(), before, ending))
        return scores

    def advance(self, rows: Tensor, tokens: Tensor) -> None:
        """Replace the rows by these extensions of them."""
        self._state, self._last = self.policy.select(self._state, rows), tokens
        self.prefixes = torch.cat([self.prefixes[rows], tokens[:, None]], 1)
        self._constraint_states = [
            constraint.advance(state, rows, tokens)
            for constraint, state in zip(self.constraints, self._constraint_states, strict=True)
        ]
