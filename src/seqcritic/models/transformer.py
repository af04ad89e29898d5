"""A Transformer decoder over frozen image features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from seqcritic.data.batches import Batch, Sequences
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.formats.example import Example
from seqcritic.models.layers import DecoderLayer, dropout, sinusoids
from seqcritic.models.packing import Grid, PrefixTree
from seqcritic.models.policy import MAX_LENGTH, Forced


class Features(Protocol):
    def __getitem__(self, examples: Sequence[Example]) -> NDArray[np.floating]:
        """[examples, tokens, width]"""


@dataclass(frozen=True)
class State:
    """Each input has one pool of cached keys and values, and each row sees some of its slots.

    Selecting rows therefore copies a small mask and never the cache.
    """

    memory: list[Tensor]  # For each layer, [2, inputs, heads, regions, ·]
    cache: Tensor  # [layers, 2, inputs, heads, capacity, ·]
    owners: Tensor  # [rows]
    mask: Tensor  # [rows, slots in use], 0 or -inf
    position: int


class TransformerCaptioner(nn.Module):
    positions: Tensor

    def __init__(
        self,
        tokenizer: Vocabulary,
        features: Features,
        feature_shape: Sequence[int],  # [tokens, width]
        *,
        layers: int,
        width: int,
        heads: int,
        feedforward: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.tokenizer, self.features = tokenizer, features
        self.hidden_width, self.dropout = width, dropout
        regions, feature_width = feature_shape
        self.project = nn.Linear(feature_width, width)
        self.regions = nn.Parameter(0.02 * torch.randn(regions, width))
        self.memory_norm = nn.LayerNorm(width)
        self.embedding = nn.Embedding(len(tokenizer), width)
        self.register_buffer("positions", sinusoids(MAX_LENGTH, width), persistent=False)
        self.layers = nn.ModuleList(DecoderLayer(width, heads, feedforward) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, len(tokenizer))
        nn.init.normal_(self.embedding.weight, std=width**-0.5)

    @property
    def _rate(self) -> float:
        return self.dropout if self.training else 0.0

    def collate(self, examples: Sequence[Example]) -> Batch:
        return Batch(examples, torch.from_numpy(self.features[examples]).to(self.regions))

    def encode(self, batch: Batch) -> list[Tensor]:
        features = F.layer_norm(batch.inputs, batch.inputs.shape[-1:])
        projected = F.gelu(self.project(dropout(features, self._rate)))
        memory = self.memory_norm(dropout(projected, self._rate) + self.regions)
        return [layer.read(memory) for layer in self.layers]  # type: ignore[operator]

    def start(self, encoded: list[Tensor], width: int, max_length: int) -> State:
        # A CPU compiles a bf16 kernel for each new shape, and every step's attention has one.
        dtype = self.regions.dtype if self.regions.is_cpu else encoded[0].dtype
        memory = [keys_values.detach().to(dtype) for keys_values in encoded]
        _, inputs, heads, _, size = memory[0].shape
        cache = memory[0].new_empty(len(memory), 2, inputs, heads, width * max_length, size)
        owners = torch.arange(inputs, device=cache.device)
        return State(memory, cache, owners, cache.new_empty(inputs, 0), 0)

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        grid = Grid(state.owners, state.cache.size(2))
        own = state.mask.new_full((grid.tokens, grid.columns), -torch.inf)
        mask = torch.cat([state.mask, own.scatter_(1, grid.column[:, None], 0.0)], 1)
        cache = state.cache[..., : mask.size(1), :]
        logits, _ = self._decode(tokens, state.position, grid, mask, state.memory, cache)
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
        memory = [keys_values.index_select(1, alive) for keys_values in state.memory]
        return State(memory, cache, renumbered, mask, state.position)

    def teacher_force(self, encoded: list[Tensor], sequences: Sequences) -> Forced:
        tree = PrefixTree.of(sequences, self.tokenizer.bos)
        grid = Grid(tree.owners, encoded[0].size(1), columns_by=8)
        mask = encoded[0].new_full((grid.tokens, grid.columns), -torch.inf)
        mask.scatter_(1, grid.column[tree.ancestors], 0.0)
        positions = grid.fill(tree.positions)
        return Forced(*self._decode(tree.tokens, positions, grid, mask, encoded, None), tree.at)

    def _decode(
        self,
        tokens: Tensor,  # [tokens]
        positions: Tensor | int,
        grid: Grid,
        mask: Tensor,  # [tokens, slots]
        memory: list[Tensor],
        cache: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        x = self.embedding(grid.fill(tokens)) * self.hidden_width**0.5 + self.positions[positions]
        x = dropout(x, self._rate)
        mask = grid.spread(mask)[:, None]
        for i, layer in enumerate(self.layers):
            x = layer(x, grid, mask, memory[i], None if cache is None else cache[i], self._rate)
        hidden = self.norm(x)
        return self.output(hidden), hidden
