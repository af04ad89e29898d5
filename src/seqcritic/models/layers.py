"""The parts of a Transformer decoder, on packed tokens."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seqcritic.models.packing import Grid


def dropout(values: Tensor, rate: float) -> Tensor:
    if not rate or not values.is_cpu:
        return F.dropout(values, rate)
    # On a CPU, drawing the mask is most of the cost: cut each 64-bit draw into four.
    draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = draws.view(torch.int16)[: values.numel()].view(values.shape)
    kept = (draws >= min(round(rate * 2**16), 2**16 - 1) - 2**15).view(torch.uint8)
    return values * kept.to(values.dtype).div_(1 - rate)


def sinusoids(length: int, width: int) -> Tensor:
    rates = torch.exp(torch.arange(0, width, 2) * (-math.log(10_000) / width))
    angles = torch.arange(length)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)[:, :width]


def attend(queries: Tensor, keys_values: Tensor, mask: Tensor | None) -> Tensor:
    """[inputs, columns, width] over [2, inputs, heads, slots, width / heads]."""
    keys, values = keys_values
    queries = queries.unflatten(2, (keys.size(1), -1)).transpose(1, 2)
    if queries.is_cpu and queries.dtype != keys.dtype:
        with torch.autocast("cpu", enabled=False):  # See TransformerCaptioner.start.
            mixed = F.scaled_dot_product_attention(queries.to(keys.dtype), keys, values, mask)
    elif queries.is_cpu and queries.dtype == torch.bfloat16:
        # In bf16, plain batched products beat the fused CPU kernel several times over.
        scores = (queries * keys.size(3) ** -0.5) @ keys.mT
        mixed = (scores if mask is None else scores.add_(mask)).softmax(3) @ values
    else:
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask)
    return mixed.transpose(1, 2).flatten(2)


class DecoderLayer(nn.Module):
    """Self-attention, attention to the input and a feed-forward block, each after a norm."""

    def __init__(self, width: int, heads: int, feedforward: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.self_norm = nn.LayerNorm(width)
        self.self_in = nn.Linear(width, 3 * width)
        self.self_out = nn.Linear(width, width)
        self.cross_norm = nn.LayerNorm(width)
        self.cross_query = nn.Linear(width, width)
        self.cross_in = nn.Linear(width, 2 * width)
        self.cross_out = nn.Linear(width, width)
        self.feed_norm = nn.LayerNorm(width)
        self.feed_in = nn.Linear(width, feedforward)
        self.feed_out = nn.Linear(feedforward, width)

    def read(self, memory: Tensor) -> Tensor:
        """Keys and values of an encoded input."""
        return self._by_head(self.cross_in(memory)).contiguous()

    def forward(
        self,
        x: Tensor,  # [tokens, width]
        grid: Grid,
        mask: Tensor,  # [inputs, 1, columns, slots], added to the attention scores
        memory: Tensor,  # from `read`
        cache: Tensor | None,  # [2, inputs, heads, slots, ·]; these tokens take the last slots
        rate: float,
    ) -> Tensor:
        projected = grid.spread(self.self_in(self.self_norm(x)))
        queries, keys_values = projected.split([self.width, 2 * self.width], 2)
        keys_values = self._by_head(keys_values)
        if cache is not None:
            cache[:, :, :, -grid.columns :] = keys_values
            keys_values = cache
        x = x + dropout(self.self_out(grid.gather(attend(queries, keys_values, mask))), rate)
        queries = grid.spread(self.cross_query(self.cross_norm(x)))
        x = x + dropout(self.cross_out(grid.gather(attend(queries, memory, None))), rate)
        return x + dropout(self.feed_out(self.feed_in(self.feed_norm(x)).relu_()), rate)

    def _by_head(self, keys_values: Tensor) -> Tensor:
        return keys_values.unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
