"""Beam search, on a step that knows nothing of how tokens are scored."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import Policy
from seqcritic.search.constraints import Constraint
from seqcritic.search.frontier import Frontier, Hypotheses, searching


class Extensions(NamedTuple):
    """Each beam's best one-token extensions, best first. All are [beams, 2 × size]."""

    scores: Tensor
    rows: Tensor
    tokens: Tensor
    live: Tensor  # The best `size` that do not end.
    ended: Tensor  # Those that end and are among the best `size` of all.


def beam_step(
    token_scores: Tensor,  # [rows, vocabulary]
    row_scores: Tensor,  # [rows], added to them
    beams: Tensor,  # [rows], the beam of each row, ascending
    count: int,
    size: int,
    eos: int,
) -> Extensions:
    # A row's best size + 1 tokens hold its best `size` that are not EOS.
    per_row = min(size + 1, token_scores.size(1))
    best, tokens = token_scores.topk(per_row)
    first_rows = torch.searchsorted(beams, torch.arange(count, device=beams.device))
    ranks = torch.arange(len(beams), device=beams.device) - first_rows[beams]
    table = best.new_full((count, size, per_row), -torch.inf)
    table[beams, ranks] = best + row_scores[:, None]
    scores, places = table.flatten(1).topk(2 * size)
    rows = (first_rows[:, None] + places // per_row).clamp_(max=len(beams) - 1)
    tokens = tokens[rows, places % per_row]
    possible = scores > -torch.inf
    going = possible & (tokens != eos)
    ended = possible & ~going
    # An EOS that could finish from any rank would favour short outputs.
    ended[:, size:] = False
    return Extensions(scores, rows, tokens, going & (going.cumsum(1) <= size), ended)


def beam_search(
    policy: Policy,
    batch: Batch,
    max_length: int,
    *,
    beam_size: int,
    length_penalty: float = 0.0,
    constraints: Sequence[Constraint] = (),
    encoded: Any | None = None,
) -> Hypotheses:
    """For each input, the best log-probability / length ** length_penalty. EOS counts."""
    with searching(policy):
        frontier = Frontier(policy, batch, encoded, beam_size, max_length, constraints)
        beams = torch.arange(len(batch), device=batch.device)
        scores = torch.zeros(len(batch), device=batch.device)
        finished = _Finished(len(batch), 1, max_length, batch.device)
        for length in range(1, max_length + 1):
            log_probs = frontier.restrict(frontier.logits().log_softmax(1))
            step = beam_step(log_probs, scores, beams, len(batch), beam_size, policy.tokenizer.eos)
            ending = step.ended | step.live if length == max_length else step.ended
            finished.add(step, ending, frontier.prefixes, length**length_penalty)
            # Log-probabilities only fall, so this bounds what a row can still reach: stopping
            # here never changes the result.
            hopeful = step.scores / max_length**length_penalty > finished.scores[:, -1:]
            beams, ranks = (step.live & hopeful).nonzero(as_tuple=True)
            if not len(beams) or length == max_length:
                break
            scores = step.scores[beams, ranks]
            frontier.advance(step.rows[beams, ranks], step.tokens[beams, ranks])
        return finished.hypotheses(length_penalty)


class _Finished:
    """Each beam's best few finished hypotheses, best first."""

    def __init__(self, beams: int, keep: int, max_length: int, device: torch.device) -> None:
        self.scores = torch.full((beams, keep), -torch.inf, device=device)
        self.tokens = torch.full((beams, keep, max_length), -1, device=device)

    def add(self, step: Extensions, ending: Tensor, prefixes: Tensor, divisor: float) -> None:
        if not ending.any():
            return
        tokens = torch.cat([prefixes[step.rows], step.tokens[..., None]], 2)
        tokens = F.pad(tokens, (0, self.tokens.size(2) - tokens.size(2)), value=-1)
        scores = torch.where(ending, step.scores / divisor, -torch.inf)
        self.scores, kept = torch.cat([self.scores, scores], 1).topk(self.scores.size(1))
        self.tokens = torch.cat([self.tokens, tokens], 1).take_along_dim(kept[..., None], 1)

    def hypotheses(self, length_penalty: float) -> Hypotheses:
        owners, ranks = (self.scores > -torch.inf).nonzero(as_tuple=True)
        tokens, scores = self.tokens[owners, ranks], self.scores[owners, ranks]
        lengths = (tokens >= 0).sum(1)
        log_probs = scores * lengths.to(scores.dtype) ** length_penalty
        return Hypotheses(Sequences(tokens.clamp(min=0), lengths, owners), log_probs, scores)
