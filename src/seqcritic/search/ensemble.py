"""Several policies decoding as one."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from seqcritic.data.batches import Batch
from seqcritic.formats.example import Example
from seqcritic.models.policy import Decoder, Scoring, inputs_per_batch
from seqcritic.search.state import generable, needs_probabilities


class Ensemble:
    """Averages its members' probabilities. They share a vocabulary, and may differ in all else."""

    def __init__(self, members: Sequence[Decoder]) -> None:
        for member in members:
            needs_probabilities(member, "An ensemble")
        self.members, self.tokenizer = members, members[0].tokenizer
        self.inputs_per_batch = min(inputs_per_batch(member, 2**31) for member in members)
        self.scoring: Scoring = "probability"

    @property
    def training(self) -> bool:
        return any(member.training for member in self.members)

    def train(self, mode: bool = True) -> None:
        for member in self.members:
            member.train(mode)

    def collate(self, examples: Sequence[Example]) -> Batch:
        return self.members[0].collate(examples)

    def encode(self, batch: Batch) -> list[Any]:
        return [member.encode(member.collate(batch.examples)) for member in self.members]

    def start(self, encoded: list[Any], width: int, max_length: int) -> list[Any]:
        return [m.start(e, width, max_length) for m, e in zip(self.members, encoded, strict=True)]

    def step(self, state: list[Any], tokens: Tensor) -> tuple[Tensor, list[Any]]:
        steps = [
            member.step(part, tokens) for member, part in zip(self.members, state, strict=True)
        ]
        log_probs = [generable(logits, self.tokenizer.banned).log_softmax(1) for logits, _ in steps]
        return torch.stack(log_probs).logsumexp(0), [part for _, part in steps]

    def select(self, state: list[Any], rows: Tensor) -> list[Any]:
        return [member.select(part, rows) for member, part in zip(self.members, state, strict=True)]
