"""A base for your own model: write two methods, and every objective and decoder works on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from seqcritic.data.batches import Batch, Sequences
from seqcritic.formats.example import Example
from seqcritic.models.network import Scored
from seqcritic.models.policy import DecoderOutput, Tokenizer


@dataclass(frozen=True)
class State:
    memory: Tensor  # [rows, ...]
    fed: Tensor  # [rows, time]


class PlainPolicy(Scored):
    """A base for your own model: write `read` and `hidden`.

    It keeps no cache, so each step runs the whole prefix. For speed, implement `Policy`.
    """

    def __init__(self, tokenizer: Tokenizer, output: nn.Linear) -> None:
        super().__init__()
        self.tokenizer, self.output, self.hidden_width = tokenizer, output, output.in_features

    def read(self, examples: Sequence[Example]) -> Tensor:
        """Encode the inputs: [inputs, ...]."""
        raise NotImplementedError

    def hidden(self, memory: Tensor, fed: Tensor) -> Tensor:
        """From rows of that and tokens that open with BOS, [rows, time], to [rows, time, width]."""
        raise NotImplementedError

    def collate(self, examples: Sequence[Example]) -> Batch:
        return Batch(examples, self.output.weight.new_empty(len(examples), 0))

    def encode(self, batch: Batch) -> Tensor:
        return self.read(batch.examples)

    def start(self, encoded: Tensor, width: int, max_length: int) -> State:
        return State(encoded, encoded.new_empty(len(encoded), 0, dtype=torch.long))

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        state = State(state.memory, torch.cat([state.fed, tokens[:, None]], 1))
        return self.output(self.hidden(state.memory, state.fed)[:, -1]), state

    def select(self, state: State, rows: Tensor) -> State:
        return State(state.memory[rows], state.fed[rows])

    def teacher_force(self, encoded: Tensor, sequences: Sequences) -> DecoderOutput:
        fed = sequences.tokens.roll(1, 1)
        fed[:, 0] = self.tokenizer.bos
        hidden = self.hidden(encoded[sequences.batch_index], fed).flatten(0, 1)
        at = torch.arange(fed.numel(), device=fed.device).view_as(fed)
        return DecoderOutput(hidden, at, self.output.weight, self.output.bias)
