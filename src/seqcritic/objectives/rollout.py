"""Samples for a batch, with their rewards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import Forced, Policy
from seqcritic.objectives.base import Progress
from seqcritic.rewards.base import Output, Reward
from seqcritic.search.constraints import Constraint


@dataclass(frozen=True)
class Rollout:
    """What a baseline may look at."""

    policy: Policy
    batch: Batch
    encoded: Any
    progress: Progress
    reward: Reward
    max_length: int | None
    constraints: Sequence[Constraint]
    sequences: Sequences  # inputs × samples rows
    rewards: Tensor  # [inputs, samples]
    forced: Forced | None  # The pass over all rows, for a baseline that reads hidden states.


def rewards_of(sequences: Sequences, policy: Policy, batch: Batch, reward: Reward) -> Tensor:
    """[rows], in float64 on the CPU. Identical outputs for an input are scored once."""
    distinct: dict[tuple[int, ...], int] = {}
    rows = zip(sequences.owners.tolist(), sequences.tolist(), strict=True)
    places = [distinct.setdefault((owner, *ids), len(distinct)) for owner, ids in rows]
    tokenizer, examples = policy.tokenizer, [batch.examples[key[0]] for key in distinct]
    outputs = [
        Output(tokenizer.decode(key[1:], example.source), key[-1] in tokenizer.ends)
        for key, example in zip(distinct, examples, strict=True)
    ]
    values = reward(outputs, examples)
    return torch.from_numpy(np.asarray(values, np.float64)[places])
