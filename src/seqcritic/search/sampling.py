"""Greedy decoding and sampling: each output follows one path, token by token."""

from collections.abc import Callable, Sequence
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import Decoder
from seqcritic.search.constraints import Constraint
from seqcritic.search.frontier import Frontier, Hypotheses, searching

# (probabilities [rows, vocabulary], each output's row, the outputs' numbers, time) -> tokens
Choose = Callable[[Tensor, Tensor, Tensor, int], Tensor]


def greedy(
    policy: Decoder,
    batch: Batch,
    max_length: int,
    *,
    constraints: Sequence[Constraint] = (),
    encoded: Any | None = None,
) -> Hypotheses:
    with searching(policy):
        frontier = Frontier(policy, batch, encoded, 1, max_length, constraints)
        return _follow(frontier, 1, max_length, lambda p, *_: p.max(1).indices)


def sample(
    policy: Decoder,
    batch: Batch,
    max_length: int,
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
    noise = uniform_noise(batch, samples, max_length, seed)

    def draw(probabilities: Tensor, rows: Tensor, outputs: Tensor, time: int) -> Tensor:
        # Inverting the running sum takes one random number; torch.multinomial takes one a word.
        sums = probabilities.cumsum(1).index_select(0, rows)
        total = sums[:, -1:]
        point = (noise[outputs, time, None] * total).minimum(total.nextafter(0 * total))
        return torch.searchsorted(sums, point, right=True)[:, 0]

    with searching(policy):
        frontier = Frontier(policy, batch, encoded, samples, max_length, constraints)
        return _follow(frontier, samples, max_length, draw, temperature, top_k, top_p)


def uniform_noise(batch: Batch, samples: int, length: int, seed: Sequence[int] | None) -> Tensor:
    """[inputs × samples, length]"""
    if seed is None:
        return torch.rand(len(batch) * samples, length, device=batch.device)
    ids = (crc32(str(example.id).encode(errors="surrogatepass")) for example in batch.examples)
    draws = [np.random.default_rng([*seed, i]).random((samples, length), np.float32) for i in ids]
    return torch.from_numpy(np.concatenate(draws)).to(batch.device)


def truncate(probabilities: Tensor, top_k: int | None, top_p: float) -> Tensor:
    """Keep the `top_k` likeliest tokens, then the fewest of those whose mass reaches `top_p`."""
    if top_k is None and top_p >= 1:
        return probabilities
    best, tokens = probabilities.topk(min(top_k or probabilities.size(1), probabilities.size(1)))
    if top_p < 1:
        sums = best.cumsum(1)
        best = best * (sums - best < top_p * sums[:, -1:])
    return torch.zeros_like(probabilities).scatter_(1, tokens, best / best.sum(1, keepdim=True))


def _follow(
    frontier: Frontier,
    samples: int,
    max_length: int,
    choose: Choose,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
) -> Hypotheses:
    """Outputs share a row for as long as they agree, and leave it when they end."""
    outputs = torch.arange(len(frontier.prefixes) * samples, device=frontier.prefixes.device)
    owners = rows = outputs // samples
    tokens = outputs.new_zeros(len(outputs), max_length)
    lengths = torch.zeros_like(outputs)
    for time in range(max_length):
        logits = frontier.restrict(frontier.logits(temperature))
        probabilities = truncate(logits.softmax(1), top_k, top_p)
        if not time:
            log_probs = logits.new_zeros(len(outputs))
        chosen = choose(probabilities, rows, outputs, time)
        tokens[outputs, time], lengths[outputs] = chosen, time + 1
        log_probs.index_add_(0, outputs, probabilities[rows, chosen].log())
        going = (chosen != frontier.policy.tokenizer.eos).nonzero()[:, 0]
        if not len(going) or time + 1 == max_length:
            break
        outputs, size = outputs[going], logits.size(1)
        extensions, rows = (rows * size + chosen)[going].unique(return_inverse=True)
        frontier.advance(extensions // size, extensions % size)
    return Hypotheses(Sequences(tokens[:, : time + 1], lengths, owners), log_probs, log_probs)
