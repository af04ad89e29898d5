"""The input side of a built-in model: from photos or texts to vectors to attend to."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from seqcritic.data.batches import source_ids
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.formats.example import Example
from seqcritic.models.layers import Layer, dropout, sinusoids
from seqcritic.models.linear import Linear
from seqcritic.models.packing import Grid, fill
from seqcritic.models.recurrence import Levels, Recurrence

Embed = Callable[[Tensor], Tensor]


class Features(Protocol):
    def __getitem__(self, examples: Sequence[Example]) -> NDArray[np.floating]:
        """[examples, tokens, width]"""


class Memory(NamedTuple):
    values: Tensor  # [inputs, slots, width]
    mask: Tensor | None  # [inputs, 1, 1, slots], -inf on padding


class Encoder(nn.Module):
    shares_embeddings = False  # Whether inputs, outputs and the output layer use one table.

    def collate(self, examples: Sequence[Example]) -> Tensor:
        raise NotImplementedError

    def forward(self, inputs: Tensor, embed: Embed, rate: float) -> Memory:
        raise NotImplementedError


class FeatureEncoder(Encoder):
    """Projects frozen image features. With 0 `regions`, they are a set, padded with zeros."""

    def __init__(self, features: Features, shape: Sequence[int], width: int) -> None:
        super().__init__()
        self.features = features
        regions, feature_width = shape
        self.project = Linear(feature_width, width)
        self.regions = nn.Parameter(0.02 * torch.randn(regions, width))
        self.norm = nn.LayerNorm(width)

    def collate(self, examples: Sequence[Example]) -> Tensor:
        return torch.from_numpy(self.features[examples]).to(self.regions)

    def forward(self, inputs: Tensor, embed: Embed, rate: float) -> Memory:
        features = F.layer_norm(inputs, inputs.shape[-1:])
        projected = dropout(F.gelu(self.project(dropout(features, rate))), rate)
        if len(self.regions):
            return Memory(self.norm(projected + self.regions), None)
        mask = inputs.new_zeros(inputs.shape[:2]).masked_fill_(~inputs.any(2), -torch.inf)
        return Memory(self.norm(projected.to(inputs)), mask[:, None, None])


class TextEncoder(Encoder):
    """Runs its layers on real tokens only."""

    shares_embeddings = True

    def __init__(self, tokenizer: Vocabulary, width: int) -> None:
        super().__init__()
        self.tokenizer, self.norm = tokenizer, nn.LayerNorm(width)

    def collate(self, examples: Sequence[Example]) -> Tensor:
        return source_ids(self.tokenizer, examples, self.norm.weight.device)

    def forward(self, inputs: Tensor, embed: Embed, rate: float) -> Memory:
        real = inputs != self.tokenizer.pad
        grid = Grid(real.nonzero()[:, 0], len(inputs), columns_by=8)
        x = embed(fill(inputs[real]))
        padding = F.pad(~real, (0, grid.columns - real.size(1)), value=True)
        mask = x.new_zeros(padding.shape).masked_fill_(padding, -torch.inf)[:, None, None]
        return Memory(grid.spread(self.norm(self._mix(x, grid, mask, rate))), mask)

    def _mix(self, x: Tensor, grid: Grid, mask: Tensor, rate: float) -> Tensor:
        raise NotImplementedError


class TransformerEncoder(TextEncoder):
    def __init__(
        self, tokenizer: Vocabulary, layers: int, width: int, heads: int, feedforward: int
    ) -> None:
        super().__init__(tokenizer, width)
        self.layers = nn.ModuleList(
            Layer(width, heads, feedforward, reads=False) for _ in range(layers)
        )

    def _mix(self, x: Tensor, grid: Grid, mask: Tensor, rate: float) -> Tensor:
        x = dropout(x + sinusoids(grid.columns, x.size(1)).to(x)[fill(grid.column)], rate)
        for layer in self.layers:
            x = layer(x, grid, mask, None, None, rate)
        return x


class LstmEncoder(TextEncoder):
    """Bidirectional, each direction half the width, with a residual around each layer."""

    def __init__(self, tokenizer: Vocabulary, layers: int, width: int) -> None:
        super().__init__(tokenizer, width)
        self.forwards = nn.ModuleList(Recurrence(width, width // 2) for _ in range(layers))
        self.backwards = nn.ModuleList(Recurrence(width, width - width // 2) for _ in range(layers))

    def _mix(self, x: Tensor, grid: Grid, mask: Tensor, rate: float) -> Tensor:
        tokens = torch.arange(grid.tokens, device=x.device)
        from_end = grid.batch_index.bincount()[grid.batch_index] - 1 - grid.column
        onward = Levels.of(grid.column, tokens - 1, grid.batch_index)
        back = Levels.of(from_end, tokens + 1, grid.batch_index)
        for forward, backward in zip(self.forwards, self.backwards, strict=True):
            fed = dropout(x, rate)
            x = x + torch.cat([forward(fed, onward), backward(fed, back)], 1)
        return dropout(x, rate)
