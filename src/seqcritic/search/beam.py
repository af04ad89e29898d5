"""Beam search, on a step that knows nothing of how tokens are scored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import Decoder
from seqcritic.search.constraints import Constraint, length_limit
from seqcritic.search.state import (
    DecodingState,
    Hypotheses,
    goes_on,
    is_beam_optimized,
    needs_probabilities,
    searching,
)

BLOCK = 64


class Extensions(NamedTuple):
    """Each beam's best one-token extensions, best first. All are [beams, candidates]."""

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
    ends: Sequence[int],
) -> Extensions:
    # A row's best size + len(ends) tokens hold its best `size` that do not end.
    per_row = min(size + len(ends), token_scores.size(1))
    best, tokens = _top(token_scores, per_row)
    first_rows = torch.searchsorted(beams, torch.arange(count, device=beams.device))
    ranks = torch.arange(len(beams), device=beams.device) - first_rows[beams]
    table = best.new_full((count, size, per_row), -torch.inf)
    table[beams, ranks] = best + row_scores[:, None]
    scores, places = table.flatten(1).topk(min(1 + len(ends), per_row) * size)
    rows = (first_rows[:, None] + places // per_row).clamp_(max=len(beams) - 1)
    tokens = tokens[rows, places % per_row]
    possible = scores > -torch.inf
    going = possible & goes_on(tokens, ends)
    ended = possible & ~going
    # An EOS that could finish from any rank would favour short outputs.
    ended[:, size:] = False
    return Extensions(scores, rows, tokens, going & (going.cumsum(1) <= size), ended)


def _top(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`topk`, which a CPU does one value at a time, on only the blocks that can hold the best."""
    rows, blocks = len(scores), scores.size(1) // BLOCK
    if not scores.is_cpu or blocks < 4 * count:
        return scores.topk(count)
    whole = scores[:, : blocks * BLOCK].unflatten(1, (blocks, BLOCK))
    rest = scores[:, blocks * BLOCK :]
    chosen = whole.amax(2).topk(count, sorted=False).indices
    candidates = whole[torch.arange(rows)[:, None], chosen].flatten(1)
    best, places = torch.cat([candidates, rest], 1).topk(count)
    block_of = F.pad(chosen, (0, 1), value=blocks).gather(1, places // BLOCK)
    return best, block_of * BLOCK + places % BLOCK


def beam_search(
    policy: Decoder,
    batch: Batch,
    max_length: int | None,
    *,
    beam_size: int,
    length_penalty: float = 0.0,
    n_best: int = 1,
    groups: int = 1,
    diversity: float = 0.0,
    constraints: Sequence[Constraint] = (),
    encoded: Any | None = None,
) -> Hypotheses:
    """For each input, the `n_best` by log-probability / length ** length_penalty. EOS counts.

    With `groups` (Vijayakumar et al., 2016), the beam is split into that many, and each gives
    its share of the `n_best`.

    A beam-optimized model ranks by raw logits instead, as its `scoring` says. Nothing bounds
    those, so its search ends when the best extension does.
    """
    if length_penalty or groups > 1:
        needs_probabilities(policy, "A length penalty" if length_penalty else "A diverse beam")
    max_length, raw = length_limit(max_length, constraints, batch), is_beam_optimized(policy)
    summed = policy.scoring != "last"
    count, size, ends = len(batch) * groups, beam_size // groups, policy.tokenizer.ends
    with searching(policy):
        state = DecodingState(policy, batch, encoded, beam_size, max_length, constraints)
        beams = torch.arange(count, device=batch.device)
        sources = beams // groups  # Our rows' places in the state: groups share the first.
        scores = torch.zeros(count, device=batch.device)
        finished = _Finished(count, -(-n_best // groups), max_length, batch.device)
        for length in range(1, max_length + 1):
            logits = state.logits()
            log_probs = state.restrict(logits if raw else logits.log_softmax(1))
            if groups == 1:
                step = beam_step(log_probs, scores, beams, count, size, ends)
            else:
                log_probs = log_probs[sources]
                step = _diverse_step(log_probs, scores, beams, count, size, ends, groups, diversity)
                step = step._replace(rows=sources[step.rows])
            ending = step.ended | step.live if length == max_length else step.ended
            finished.add(step, ending, state.prefixes, length**length_penalty)
            # Log-probabilities only fall, so this bounds what a row can still reach: stopping
            # here never changes the result.
            bound = step.scores / max_length**length_penalty
            hopeful = step.live & (~step.ended[:, :1] if raw else bound > finished.scores[:, -1:])
            if groups > 1:  # A hopeless row still pushes later groups away.
                hopeful = hopeful.view(len(batch), -1).any(1).repeat_interleave(groups)[:, None]
            beams, ranks = (step.live & hopeful).nonzero(as_tuple=True)
            if not len(beams) or length == max_length:
                break
            scores = step.scores[beams, ranks]
            if not summed:
                scores.zero_()
            sources = torch.arange(len(beams), device=beams.device)
            state.advance(step.rows[beams, ranks], step.tokens[beams, ranks])
        found = finished.hypotheses(length_penalty, groups)
        return replace(found, log_probs=found.log_probs * torch.nan) if raw else found


def _diverse_step(
    log_probs: Tensor,
    scores: Tensor,
    beams: Tensor,  # input × groups + group
    count: int,
    size: int,
    ends: Sequence[int],
    groups: int,
    diversity: float,
) -> Extensions:
    """Groups step in turn, and each pays for tokens that earlier ones have just taken."""
    inputs, steps = count // groups, []
    taken = log_probs.new_zeros(inputs, log_probs.size(1))
    for group in range(groups):
        batch_index = beams // groups
        rows = (beams % groups == group).nonzero()[:, 0]
        # A group that constraints have emptied steps on one impossible row.
        in_group, rows = (
            (scores[rows], rows) if len(rows) else (scores[:1] - torch.inf, beams[:1] * 0)
        )
        priced = log_probs[rows] - diversity * taken[batch_index[rows]]
        step = beam_step(priced, in_group, batch_index[rows], inputs, size, ends)
        # The price steers this choice only: what is carried on is the true log-probability.
        true = step.scores + diversity * taken.gather(1, step.tokens)
        taken.scatter_add_(1, step.tokens, step.live.to(taken.dtype))
        steps.append(step._replace(scores=true, rows=rows[step.rows]))
    return Extensions(*(torch.stack(parts, 1).flatten(0, 1) for parts in zip(*steps, strict=True)))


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

    def hypotheses(self, length_penalty: float, groups: int) -> Hypotheses:
        batch_index, ranks = (self.scores > -torch.inf).nonzero(as_tuple=True)
        tokens, scores = self.tokens[batch_index, ranks], self.scores[batch_index, ranks]
        lengths = (tokens >= 0).sum(1)
        log_probs = scores * lengths.to(scores.dtype) ** length_penalty
        return Hypotheses(
            Sequences(tokens.clamp(min=0), lengths, batch_index // groups), log_probs, scores
        )
