"""An attention LSTM: the first layer asks the input, and the others read the answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.models.encoders import Encoder
from seqcritic.models.layers import Keys, attend, by_head, dropout
from seqcritic.models.linear import Linear
from seqcritic.models.network import Network
from seqcritic.models.packing import Grid, PrefixTree, fill
from seqcritic.models.policy import DecoderOutput
from seqcritic.models.recurrence import Levels, Recurrence


@dataclass(frozen=True)
class State:
    memory: Keys
    layers: list[Tensor]  # For each, [rows, 2 × width]
    batch_index: Tensor  # [rows]


class Lstm(Network):
    def __init__(
        self,
        tokenizer: Vocabulary,
        encoder: Encoder,
        *,
        layers: int,
        width: int,
        heads: int,
        dropout: float,
    ) -> None:
        stack = (Recurrence(width, width) for _ in range(layers))
        super().__init__(tokenizer, encoder, stack, width, dropout)
        self.heads = heads
        self.begin = Linear(width, layers * 2 * width)
        self.query = Linear(2 * width, width)
        self.keys_values = Linear(width, 2 * width)
        self.combine = Linear(3 * width, width)

    def encode(self, batch: Batch) -> State:
        values, mask = self._read(batch)
        mean = values.mean(1) if mask is None else (mask[:, 0].softmax(2).mT * values).sum(1)
        memory = Keys(by_head(self.keys_values(values), self.heads).contiguous(), mask)
        starts = self.begin(mean).tanh().chunk(len(self.layers), 1)
        return State(memory, list(starts), torch.arange(len(batch), device=batch.device))

    def start(self, encoded: State, width: int, max_length: int) -> State:
        return replace(encoded, memory=encoded.memory.for_steps(self.norm.weight))

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        grid, after = Grid(state.batch_index, state.memory.inputs), []

        def run(number: int, x: Tensor) -> Tensor:
            output, cell = self.layers[number].step(x, state.layers[number])  # type: ignore[operator]
            after.append(cell)
            return output

        x = self._decode(tokens, grid, state.memory, run)
        return self._logits(x)[: grid.tokens], replace(state, layers=after)

    def select(self, state: State, rows: Tensor) -> State:
        return State(state.memory, [layer[rows] for layer in state.layers], state.batch_index[rows])

    def teacher_force(self, encoded: State, sequences: Sequences) -> DecoderOutput:
        tree = PrefixTree.of(sequences, self.tokenizer.bos)
        grid = Grid(tree.batch_index, encoded.memory.inputs, columns_by=8)
        parents = tree.ancestors.gather(1, (tree.positions[:, None] - 1).clamp(min=0))[:, 0]
        levels = Levels.of(tree.positions, parents, tree.batch_index)

        def run(number: int, x: Tensor) -> Tensor:
            return self.layers[number](x, levels, encoded.layers[number])

        return self._finish(self._decode(tree.tokens, grid, encoded.memory, run), tree.at)

    def _decode(
        self, tokens: Tensor, grid: Grid, memory: Keys, run: Callable[[int, Tensor], Tensor]
    ) -> Tensor:
        fed = dropout(self._embed(fill(tokens)), self._rate)
        known = torch.cat([fed, dropout(run(0, fed), self._rate)], 1)
        found = grid.gather(attend(grid.spread(self.query(known)), *memory))
        x = self.combine(torch.cat([known, dropout(found, self._rate)], 1)).tanh()
        for number in range(1, len(self.layers)):
            x = x + dropout(run(number, x), self._rate)
        return x
