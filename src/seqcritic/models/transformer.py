"""A pre-norm Transformer decoder, over photos or over an encoded text."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.models.encoders import Encoder
from seqcritic.models.layers import Keys, Layer, dropout, sinusoids
from seqcritic.models.network import Network
from seqcritic.models.packing import Grid, Pool, PrefixTree, fill
from seqcritic.models.policy import MAX_LENGTH, DecoderOutput


@dataclass(frozen=True)
class State:
    memory: list[Keys]  # For each layer.
    pool: Pool
    position: int


class Transformer(Network):
    positions: Tensor

    def __init__(
        self,
        tokenizer: Vocabulary,
        encoder: Encoder,
        *,
        layers: int,
        width: int,
        heads: int,
        feedforward: int,
        dropout: float,
    ) -> None:
        stack = (Layer(width, heads, feedforward) for _ in range(layers))
        super().__init__(tokenizer, encoder, stack, width, dropout)
        self.register_buffer("positions", sinusoids(MAX_LENGTH, width), persistent=False)

    def encode(self, batch: Batch) -> list[Keys]:
        memory = self._read(batch)
        return [layer.read(*memory) for layer in self.layers]  # type: ignore[operator]

    def start(self, encoded: list[Keys], width: int, max_length: int) -> State:
        memory = [keys.for_steps(self.positions) for keys in encoded]
        first = memory[0].keys_values
        _, inputs, heads, _, size = first.shape
        cache = first.new_empty(len(memory), 2, inputs, heads, width * max_length, size)
        batch_index = torch.arange(inputs, device=cache.device)
        return State(memory, Pool(cache, batch_index, cache.new_empty(inputs, 0)), 0)

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        grid, pool = state.pool.grown()
        x = self._decode(tokens, state.position, grid, pool.mask, state.memory, pool.in_use)
        return self._logits(x)[: grid.tokens], State(state.memory, pool, state.position + 1)

    def select(self, state: State, rows: Tensor) -> State:
        pool, alive = state.pool.select(rows)
        memory = state.memory if alive is None else [k.of_inputs(alive) for k in state.memory]
        return State(memory, pool, state.position)

    def teacher_force(self, encoded: list[Keys], sequences: Sequences) -> DecoderOutput:
        tree = PrefixTree.of(sequences, self.tokenizer.bos)
        grid = Grid(tree.batch_index, encoded[0].inputs, columns_by=8)
        mask = tree.mask(grid, encoded[0].keys_values)
        x = self._decode(tree.tokens, fill(tree.positions), grid, mask, encoded, None)
        return self._finish(x, tree.at)

    def _decode(
        self,
        tokens: Tensor,  # [tokens]
        positions: Tensor | int,
        grid: Grid,
        mask: Tensor,  # [tokens, slots]
        memory: list[Keys],
        cache: Tensor | None,
    ) -> Tensor:
        x = dropout(self._embed(fill(tokens)) + self.positions[positions], self._rate)
        mask = grid.spread(mask)[:, None]
        for i, layer in enumerate(self.layers):
            x = layer(x, grid, mask, memory[i], None if cache is None else cache[i], self._rate)
        return x
