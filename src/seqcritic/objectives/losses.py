"""Losses as pure functions of tensors."""

import torch
from torch import Tensor


def token_log_probs(
    logits: Tensor,  # [prefixes, vocabulary]
    at: Tensor,  # [rows, time], the prefix that predicts each token
    tokens: Tensor,  # [rows, time]
    mask: Tensor,  # [rows, time], True through EOS
) -> tuple[Tensor, Tensor]:
    """Log-probabilities of the tokens and their mean over the vocabulary; 0 on padding."""
    log_probs = logits.log_softmax(1, dtype=torch.promote_types(logits.dtype, torch.float32))
    return log_probs[at, tokens].where(mask, 0.0), log_probs.mean(1)[at].where(mask, 0.0)


def reinforce_loss(
    log_probs: Tensor,  # [rows, time], 0 on padding
    advantages: Tensor,  # [rows, 1] or [rows, time]
) -> Tensor:
    """The REINFORCE surrogate (Williams, 1992), summed over rows."""
    # Summed over time too: dividing by each length would bias the gradient.
    return -(advantages.detach() * log_probs).sum()
