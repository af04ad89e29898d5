"""Samples for a batch, with their rewards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.formats.example import Example
from seqcritic.models.policy import DecoderOutput, Policy
from seqcritic.objectives.base import Progress
from seqcritic.rewards.base import Output, Reward, is_itemwise
from seqcritic.search.constraints import Constraint


@dataclass(frozen=True)
class Search:
    """What a baseline needs to decode an output of its own for each input."""

    policy: Policy
    batch: Batch
    encoded: Any
    progress: Progress
    max_length: int | None
    constraints: Sequence[Constraint]


@dataclass(frozen=True)
class Rollout:
    """What a baseline may look at."""

    sequences: Sequences  # inputs × samples rows
    rewards: Tensor  # [inputs, samples]
    forced: DecoderOutput | None  # The pass over all rows, for a baseline that reads hidden states.
    searched: Tensor | None  # [inputs], the rewards of the baseline's own outputs


def rewarded_together(
    policy: Policy, batch: Batch, progress: Progress, reward: Reward, whole: bool = False
) -> Iterator[tuple[list[Batch], Any]]:
    """Micro-batches, in the groups that one call of the reward must see.

    A group of one comes with its encoding. Several at once would defeat micro-batches, so
    those are made once to sample and once more to learn.
    """
    parts = progress.parts(policy, batch)
    for group in [[part] for part in parts] if is_itemwise(reward) and not whole else [parts]:
        yield group, policy.encode(group[0]) if len(group) == 1 else None


def rewards_of(
    rows: Sequence[Sequences],  # For each of the parts.
    parts: Sequence[Batch],
    policy: Policy,
    reward: Reward,
    progress: Progress,
) -> list[Tensor]:
    """Each [rows], in float64 on the CPU. Identical outputs for an input are scored once."""
    tokenizer, examples = policy.tokenizer, [e for part in parts for e in part.examples]
    distinct: list[dict[tuple[int, ...], int]] = [{} for _ in examples]
    places, firsts = [], accumulate(map(len, parts), initial=0)
    for group, first in zip(rows, firsts, strict=False):
        for input_index, ids in zip(
            (group.batch_index + first).tolist(), group.tolist(), strict=True
        ):
            places.append(
                (
                    input_index,
                    distinct[input_index].setdefault(tuple(ids), len(distinct[input_index])),
                )
            )
    outputs = [
        [Output(tokenizer.decode(ids, example.source), ids[-1] in tokenizer.ends) for ids in group]
        for group, example in zip(distinct, examples, strict=True)
    ]
    if (distributed := progress.distributed).world_size == 1 or is_itemwise(reward):
        values: Sequence[list[float]] = _scored(outputs, examples, reward)
    else:
        everyone = distributed.unshard(outputs)
        values = distributed.shard(
            distributed.on_rank_zero(lambda: _scored(everyone, progress.examples, reward))
        )
    flat = torch.tensor(
        [values[input_index][place] for input_index, place in places], dtype=torch.float64
    )
    return list(flat.split([len(group) for group in rows]))


def _scored(
    outputs: Sequence[list[Output]], examples: Sequence[Example], reward: Reward
) -> list[list[float]]:
    """From each input's outputs to their rewards, in one call."""
    flat = [output for group in outputs for output in group]
    inputs = [example for group, example in zip(outputs, examples, strict=True) for _ in group]
    values = np.asarray(reward(flat, inputs), np.float64).tolist() if flat else []
    return [values[start:end] for start, end in pairwise(accumulate(map(len, outputs), initial=0))]
