"""Greedy decoding and sampling: each output follows one path, token by token."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import MAX_LENGTH, Decoder
from seqcritic.search.constraints import Constraint, length_limit
from seqcritic.search.state import (
    DecodingState,
    Hypotheses,
    goes_on,
    needs_probabilities,
    searching,
)

# (probabilities [rows, vocabulary], each output's row, the outputs' numbers, time) -> tokens
Choose = Callable[[Tensor, Tensor, Tensor, int], Tensor]


def greedy(
    policy: Decoder,
    batch: Batch,
    max_length: int | None,
    *,
    constraints: Sequence[Constraint] = (),
    encoded: Any | None = None,
) -> Hypotheses:
    max_length = length_limit(max_length, constraints, batch)
    with searching(policy):
        state = DecodingState(policy, batch, encoded, 1, max_length, constraints)
        return _follow(state, 1, max_length, lambda p, *_: p.max(1).indices)


def sample(
    policy: Decoder,
    batch: Batch,
    max_length: int | None,
    *,
    samples: int = 1,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    seed: Sequence[int] | None = None,
    constraints: Sequence[Constraint] = (),
    encoded: Any | None = None,
) -> Hypotheses:
    """With a seed, an input's samples depend on it and the input's id, not on the batch."""
    needs_probabilities(policy, "Sampling")
    choose = _drawing(uniform_noise(batch, samples, max_length or MAX_LENGTH, seed))
    max_length = length_limit(max_length, constraints, batch)
    with searching(policy):
        state = DecodingState(policy, batch, encoded, samples, max_length, constraints)
        return _follow(state, samples, max_length, choose, temperature, top_k, top_p)


def complete(
    policy: Decoder,
    batch: Batch,
    prefixes: Sequences,  # All of one length, and none ended.
    max_length: int | None,
    *,
    seed: Sequence[int] | None = None,
    constraints: Sequence[Constraint] = (),
    encoded: Any | None = None,
) -> Hypotheses:
    """One sample that goes on from each prefix. Log-probabilities are of the sampled part."""
    needs_probabilities(policy, "Sampling")
    max_length = length_limit(max_length, constraints, batch)
    choose = _drawing(row_noise(batch, prefixes.batch_index, max_length, seed))
    with searching(policy):
        state = DecodingState(
            policy, batch, encoded, 1, max_length, constraints, prefixes.batch_index
        )
        for tokens in prefixes.tokens.T:
            state.step()
            state.advance(torch.arange(len(tokens), device=batch.device), tokens)
        found = _follow(state, 1, max_length, choose)
    return replace(found, sequences=replace(found.sequences, batch_index=prefixes.batch_index))


def draw(sums: Tensor, noise: Tensor) -> Tensor:
    """A token for each row of running sums of probabilities.

    Inverting the sum takes one random number; torch.multinomial takes one a word.
    """
    total = sums[:, -1:]
    point = (noise[:, None] * total).minimum(total.nextafter(0 * total))
    # NaN would point past the end. It shows in the scores, and is reported from there.
    return torch.searchsorted(sums, point, right=True)[:, 0].clamp_(max=sums.size(1) - 1)


def _drawing(noise: Tensor) -> Choose:
    return lambda probabilities, rows, outputs, time: draw(
        probabilities.cumsum(1).index_select(0, rows), noise[outputs, time]
    )


def uniform_noise(batch: Batch, samples: int, length: int, seed: Sequence[int] | None) -> Tensor:
    """[inputs × samples, length]"""
    if seed is None:
        return torch.rand(len(batch) * samples, length, device=batch.device)
    draws = [
        generator.random((samples, length), np.float32) for generator in _generators(batch, seed)
    ]
    return torch.from_numpy(np.concatenate(draws)).to(batch.device)


def row_noise(batch: Batch, batch_index: Tensor, length: int, seed: Sequence[int] | None) -> Tensor:
    """[rows, length], for any number of rows an input. A longer `length` only adds columns."""
    if seed is None:
        return torch.rand(len(batch_index), length, device=batch.device)
    counts = zip(_generators(batch, seed), batch_index.bincount().tolist(), strict=False)
    draws = [generator.random((length, count), np.float32).T for generator, count in counts]
    return torch.from_numpy(np.concatenate(draws)).to(batch.device)


def _generators(batch: Batch, seed: Sequence[int]) -> Iterator[np.random.Generator]:
    ids = (crc32(str(example.id).encode(errors="surrogatepass")) for example in batch.examples)
    return (np.random.default_rng([*seed, i]) for i in ids)


def truncate(probabilities: Tensor, top_k: int | None, top_p: float) -> Tensor:
    """Keep the `top_k` likeliest tokens, then the fewest of those whose mass reaches `top_p`."""
    if top_k is None and top_p >= 1:
        return probabilities
    best, tokens = probabilities.topk(min(top_k or probabilities.size(1), probabilities.size(1)))
    if top_p < 1:
        sums = best.cumsum(1)
        best = best.where(sums - best < top_p * sums[:, -1:], 0)
    return torch.zeros_like(probabilities).scatter_(1, tokens, best / best.sum(1, keepdim=True))


def _follow(
    state: DecodingState,
    samples: int,
    max_length: int,
    choose: Choose,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
) -> Hypotheses:
    """Outputs share a row for as long as they agree, and leave it when they end."""
    outputs = torch.arange(len(state.prefixes) * samples, device=state.prefixes.device)
    batch_index = rows = outputs // samples
    tokens = outputs.new_zeros(len(outputs), max_length)
    lengths, given = torch.zeros_like(outputs), state.prefixes.size(1)
    tokens[:, :given] = state.prefixes[rows]
    for time in range(given, max_length):
        logits = state.restrict(state.logits(temperature))
        probabilities = truncate(logits.softmax(1), top_k, top_p)
        if time == given:
            log_probs = logits.new_zeros(len(outputs))
        chosen = choose(probabilities, rows, outputs, time)
        tokens[outputs, time], lengths[outputs] = chosen, time + 1
        log_probs.index_add_(0, outputs, probabilities[rows, chosen].log())
        going = goes_on(chosen, state.ends).nonzero()[:, 0]
        if not len(going) or time + 1 == max_length:
            break
        outputs, size = outputs[going], logits.size(1)
        extensions, rows = (rows * size + chosen)[going].unique(return_inverse=True)
        state.advance(extensions // size, extensions % size)
    return Hypotheses(Sequences(tokens[:, : time + 1], lengths, batch_index), log_probs, log_probs)
