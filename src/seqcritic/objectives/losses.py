"""Losses as pure functions of tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.packing import fill
from seqcritic.models.policy import DecoderOutput, Policy
from seqcritic.search.constraints import Constraint, Rules
from seqcritic.search.state import generable

CPU_BLOCK = 2**18  # Logits at a time: few enough to stay in a core's cache.


def token_log_probs(
    forced: DecoderOutput,
    sequences: Sequences,
    banned: Sequence[int] = (),
    temperature: float = 1.0,
    where: Tensor | None = None,  # [rows, time]; by default, every token
    illegal: Tensor | None = None,  # [prefixes, vocabulary], left out of the softmax
) -> tuple[Tensor, Tensor]:
    """Each token's log-probability, and the vocabulary's mean there: [rows, time], 0 elsewhere."""
    mask = sequences.mask if where is None else where
    needed, prefixes = None, forced.at[mask]
    if where is not None:
        needed, prefixes = prefixes.unique(return_inverse=True)
    logits = forced.logits(needed)
    if illegal is not None:
        logits = logits.masked_fill(
            illegal if needed is None else illegal[fill(needed)], -torch.inf
        )
    picked, means = _LogSoftmax.apply(logits, prefixes, sequences.tokens[mask], banned, temperature)
    zeros = picked.new_zeros(mask.shape)
    return zeros.masked_scatter(mask, picked), zeros.masked_scatter(mask, means[prefixes])


def sampled_log_probs(
    policy: Policy,
    batch: Batch,
    forced: DecoderOutput,
    sequences: Sequences,
    constraints: Sequence[Constraint],
    temperature: float = 1.0,
    where: Tensor | None = None,
) -> Tensor:
    """Under the very distribution that the sampler drew from, constraints included."""
    illegal = _illegal(policy, batch, forced, sequences, constraints) if constraints else None
    banned = policy.tokenizer.banned
    return token_log_probs(forced, sequences, banned, temperature, where, illegal)[0]


def _illegal(
    policy: Policy,
    batch: Batch,
    forced: DecoderOutput,
    sequences: Sequences,
    constraints: Sequence[Constraint],
) -> Tensor:
    """Replays the constraints along the sequences."""
    rules = Rules(constraints, batch[sequences.batch_index], policy.tokenizer.ends)
    illegal = forced.at.new_zeros(len(forced.hidden), len(forced.weight), dtype=torch.bool)
    free = generable(forced.weight.new_zeros(1, len(forced.weight)), policy.tokenizer.banned)
    rows = torch.arange(len(sequences), device=batch.device)
    for time in range(int(sequences.lengths.max())):
        illegal[forced.at[rows, time]] = rules.restrict(free.repeat(len(rows), 1)).isneginf()
        going = (sequences.lengths[rows] > time + 1).nonzero()[:, 0]
        rows = rows[going]
        rules.advance(going, sequences.tokens[rows, time])
    return illegal


def reinforce_loss(
    log_probs: Tensor,  # [rows, time], 0 on padding
    advantages: Tensor,  # [rows, 1] or [rows, time]
) -> Tensor:
    """The REINFORCE surrogate (Williams, 1992), summed over rows."""
    # Summed over time too: dividing by each length would bias the gradient.
    return -(advantages.detach() * log_probs).sum()


class _LogSoftmax(torch.autograd.Function):
    """Chosen entries and row means of a log-softmax, block by block.

    Autograd would make six float32 copies of the logits, a third of a step's time on a CPU.
    """

    @staticmethod
    def forward(
        ctx: Any,
        logits: Tensor,  # [prefixes, vocabulary]
        prefixes: Tensor,  # [tokens]
        tokens: Tensor,  # [tokens]
        banned: Sequence[int],
        temperature: float,
    ) -> tuple[Tensor, Tensor]:
        size = max(CPU_BLOCK // logits.size(1), 1) if logits.is_cpu else len(logits)
        ctx.blocks = [
            (slice(block * size, (block + 1) * size), (prefixes // size == block).nonzero()[:, 0])
            for block in range(-(-len(logits) // size))
        ]
        ctx.settings = banned, temperature
        ctx.save_for_backward(logits, prefixes, tokens)
        dtype = torch.promote_types(logits.dtype, torch.float32)
        picked, means = (logits.new_empty(len(rows), dtype=dtype) for rows in (tokens, logits))
        for rows, inside in ctx.blocks:
            log_probs = generable(logits[rows], banned, temperature).log_softmax(1)
            picked[inside] = log_probs[prefixes[inside] - rows.start, tokens[inside]]
            means[rows] = log_probs.mean(1)
        return picked, means

    @staticmethod
    def backward(ctx: Any, of_picked: Tensor, of_means: Tensor) -> tuple[Tensor | None, ...]:
        logits, prefixes, tokens = ctx.saved_tensors
        banned, temperature = ctx.settings
        of_picked, of_means = of_picked / temperature, of_means / temperature
        of_normalizer = -of_means.index_add(0, prefixes, of_picked)[:, None]
        of_each = of_means[:, None] / logits.size(1)
        gradient = torch.empty_like(logits)
        for rows, inside in ctx.blocks:
            block = generable(logits[rows], banned, temperature).softmax(1)
            block.mul_(of_normalizer[rows]).add_(of_each[rows])
            cells = (prefixes[inside] - rows.start) * logits.size(1) + tokens[inside]
            block.view(-1).index_add_(0, cells, of_picked[inside])
            gradient[rows] = block
        return gradient, None, None, None, None
