"""Steering the real sampler to every output of a toy model."""

import zlib

import torch

from seqcritic.rewards.base import Output
from toy import (
    EOS,
    VOCABULARY,
    all_outputs,
    example,
    plain_log_probs,
    plain_steps,
)

ITEM = example(0)


def reward(outputs, examples):
    """Arbitrary, and different for an output that was cut off."""
    return [zlib.crc32(repr(output).encode()) / 2**32 for output in outputs]


def rewards(outputs):
    seen = [Output(VOCABULARY.decode(output), output[-1] == EOS) for output in outputs]
    return torch.tensor(reward(seen, None), dtype=torch.float64)


def routes(model, max_length, temperature=1.0, item=ITEM):
    """For each output: its probability, and the random numbers that make the sampler draw it."""
    every = all_outputs(max_length)
    steps = plain_steps(model, item, every, temperature).exp().detach()
    middles = steps.cumsum(2) - steps / 2
    noise = torch.zeros(len(every), max_length, dtype=torch.float64)
    for i, output in enumerate(every):
        noise[i, : len(output)] = middles[i, range(len(output)), list(output)]
    return plain_log_probs(model, item, every, temperature).exp().detach(), noise


def used(baseline):
    """With state that is not zero, so that subtracting it matters."""
    for tensor in baseline.state_dict().values():
        tensor.uniform_(0.2, 0.6)
    return baseline.double()
