"""The live prefixes of a search, with the model's and the constraints' states kept in step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.errors import InputError
from seqcritic.models.linear import fixed_weights
from seqcritic.models.policy import Decoder
from seqcritic.search.constraints import Constraint, Rules


@dataclass(frozen=True)
class Hypotheses:
    sequences: Sequences
    log_probs: Tensor  # [rows], under the distribution that was searched or sampled, if any
    scores: Tensor  # [rows], what ranks them: the log-probability after any length penalty


@contextmanager
def searching(policy: Decoder) -> Iterator[None]:
    """No dropout and no gradients."""
    was_training = policy.training
    if was_training:
        policy.train(False)
    try:
        with torch.no_grad(), fixed_weights():
            yield
    finally:
        if was_training:
            policy.train()
        # Weights cast here have no gradient history, so a later pass must not reuse them.
        torch.clear_autocast_cache()


def is_beam_optimized(policy: Decoder) -> bool:
    return policy.scoring != "probability"


def no_probabilities(what: str) -> InputError:
    return InputError(
        f"{what} needs probabilities, and a beam-optimized model has scores that only rank a "
        "beam. Use plain beam search, or another stage."
    )


def needs_probabilities(policy: Decoder, what: str) -> None:
    if is_beam_optimized(policy):
        raise no_probabilities(what)


def check_finite(scores: Tensor) -> None:
    if not (len(scores) and scores.isfinite().all()):
        raise InputError(
            "The model's scores are no longer finite. Earlier stages and the last checkpoint are "
            "kept. Train a new run with a lower learning_rate."
        )


def generable(logits: Tensor, banned: Sequence[int], temperature: float = 1.0) -> Tensor:
    """Logits of the distribution that we generate from. Search and gradients both use this."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32), copy=True)
    if banned:
        logits.index_fill_(1, _ids(tuple(banned), logits.device), -torch.inf)
    return logits if temperature == 1 else logits.div_(temperature)


def goes_on(tokens: Tensor, ends: Sequence[int]) -> Tensor:
    return tokens != ends[0] if len(ends) == 1 else ~torch.isin(tokens, tokens.new_tensor(ends))


@lru_cache(maxsize=16)
@torch.inference_mode(False)  # They serve passes with gradients too.
def _ids(tokens: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor(tokens, device=device)


class DecodingState(Rules):
    """It starts with a row for each input or, given `batch_index`, for each of those.

    Each starting row may grow into `width` rows.
    """

    def __init__(
        self,
        policy: Decoder,
        batch: Batch,
        encoded: Any | None,
        width: int,
        max_length: int,
        constraints: Sequence[Constraint],
        batch_index: Tensor | None = None,
    ) -> None:
        rows = batch if batch_index is None else batch[batch_index]
        super().__init__(constraints, rows, policy.tokenizer.ends)
        self.policy = policy
        self._last = self.prefixes.new_full((len(rows),), policy.tokenizer.bos)
        encoded = policy.encode(batch) if encoded is None else encoded
        if batch_index is None:
            self._state = policy.start(encoded, width, max_length)
        else:
            state = policy.start(encoded, width * int(batch_index.bincount().max()), max_length)
            self._state = policy.select(state, batch_index)

    def step(self) -> Tensor:
        """Raw logits, [rows, vocabulary]. Call this or `logits` once before each `advance`."""
        logits, self._state = self.policy.step(self._state, self._last)
        return logits

    def logits(self, temperature: float = 1.0) -> Tensor:
        return generable(self.step(), self.policy.tokenizer.banned, temperature)

    def advance(self, rows: Tensor, tokens: Tensor) -> None:
        self._state, self._last = self.policy.select(self._state, rows), tokens
        super().advance(rows, tokens)
