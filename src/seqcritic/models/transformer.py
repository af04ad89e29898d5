"""A pre-norm Transformer decoder, over photos or over an encoded text."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.models.layers import Keys, Layer, dropout, sinusoids
from seqcritic.models.network import Network
from seqcritic.models.packing import Grid, PrefixTree, fill
from seqcritic.models.policy import MAX_LENGTH, Forced
from seqcritic.models.readers import Reader


@dataclass(frozen=True)
class State:
    """Each input has one pool of cached keys and values, and each row sees some of its slots.

    Selecting rows therefore copies a small mask and never the cache.
    """

    memory: list[Keys]  # For each layer.
    cache: Tensor  # [layers, 2, inputs, heads, capacity, ·]
    owners: Tensor  # [rows]
    mask: Tensor  # [rows, slots in use], 0 or -inf
    position: int


class Transformer(Network):
    positions: Tensor

    def __init__(
        self,
        tokenizer: Vocabulary,
        reader: Reader,
        *,
        layers: int,
        width: int,
        heads: int,
        feedforward: int,
        dropout: float,
    ) -> None:
        stack = (Layer(width, heads, feedforward) for _ in range(layers))
        super().__init__(tokenizer, reader, stack, width, dropout)
        self.register_buffer("positions", sinusoids(MAX_LENGTH, width), persistent=False)

    def encode(self, batch: Batch) -> list[Keys]:
        memory = self._read(batch)
        return [layer.read(*memory) for layer in self.layers]  # type: ignore[operator]

    def start(self, encoded: list[Keys], width: int, max_length: int) -> State:
        memory = [keys.for_steps(self.positions) for keys in encoded]
        first = memory[0].keys_values
        _, inputs, heads, _, size = first.shape
        cache = first.new_empty(len(memory), 2, inputs, heads, width * max_length, size)
        owners = torch.arange(inputs, device=cache.device)
        return State(memory, cache, owners, cache.new_empty(inputs, 0), 0)

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        grid = Grid(state.owners, state.cache.size(2))
        own = state.mask.new_full((grid.tokens, grid.columns), -torch.inf)
        mask = torch.cat([state.mask, own.scatter_(1, grid.column[:, None], 0.0)], 1)
        cache = state.cache[..., : mask.size(1), :]
        logits = self._logits(self._decode(tokens, state.position, grid, mask, state.memory, cache))
        return logits[: grid.tokens], replace(state, mask=mask, position=state.position + 1)

    def select(self, state: State, rows: Tensor) -> State:
        owners, mask = state.owners[rows], state.mask.index_select(0, rows)
        alive, renumbered = owners.unique_consecutive(return_inverse=True)
        if 2 * len(alive) > state.cache.size(2):
            return replace(state, owners=owners, mask=mask)
        # Attention still visits finished inputs, so drop them once they are half of the batch.
        used = mask.size(1)
        cache = state.cache[:, :, : len(alive)]
        cache[..., :used, :] = state.cache[..., :used, :].index_select(2, alive)
        memory = [keys.of_inputs(alive) for keys in state.memory]
        return State(memory, cache, renumbered, mask, state.position)

    def teacher_force(self, encoded: list[Keys], sequences: Sequences) -> Forced:
        tree = PrefixTree.of(sequences, self.tokenizer.bos)
        grid = Grid(tree.owners, encoded[0].inputs, columns_by=8)
        mask = encoded[0].keys_values.new_full((grid.tokens, grid.columns), -torch.inf)
        mask.scatter_(1, grid.column[tree.ancestors], 0.0)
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
