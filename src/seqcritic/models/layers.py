"""The parts of a Transformer, on packed tokens."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seqcritic.models.linear import Linear
from seqcritic.models.packing import Grid

FEW_SLOTS = 512  # Past this, a table of all attention scores takes too much memory.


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


class Keys(NamedTuple):
    """An encoded input, ready to be attended to."""

    keys_values: Tensor  # [2, inputs, heads, slots, width / heads]
    mask: Tensor | None  # [inputs, 1, 1, slots], -inf on padding

    @property
    def inputs(self) -> int:
        return self.keys_values.size(1)

    def for_steps(self, weight: Tensor) -> Keys:
        dtype = step_dtype(self.keys_values, weight)
        mask = None if self.mask is None else self.mask.to(dtype)
        return Keys(self.keys_values.detach().to(dtype), mask)

    def of_inputs(self, kept: Tensor) -> Keys:
        mask = None if self.mask is None else self.mask[kept]
        return Keys(self.keys_values.index_select(1, kept), mask)


def step_dtype(keys_values: Tensor, weight: Tensor) -> torch.dtype:
    """A CPU compiles a bf16 kernel for each new shape, and every step's attention has one."""
    return weight.dtype if weight.is_cpu else keys_values.dtype


def by_head(keys_values: Tensor, heads: int) -> Tensor:
    """[inputs, slots, 2 × width] to [2, inputs, heads, slots, width / heads]."""
    return keys_values.unflatten(2, (2, heads, -1)).permute(2, 0, 3, 1, 4)


def attend(queries: Tensor, keys_values: Tensor, mask: Tensor | None) -> Tensor:
    """[inputs, columns, width] over [2, inputs, heads, slots, width / heads]."""
    keys, values = keys_values
    queries = queries.unflatten(2, (keys.size(1), -1)).transpose(1, 2)
    if queries.is_cpu and keys.dtype != torch.bfloat16:
        with torch.autocast("cpu", enabled=False):  # See step_dtype.
            mixed = F.scaled_dot_product_attention(queries.to(keys.dtype), keys, values, mask)
    elif queries.is_cpu and keys.size(2) <= FEW_SLOTS:
        # In bf16, plain batched products beat the fused CPU kernel several times over.
        scores = (queries * keys.size(3) ** -0.5) @ keys.mT
        mixed = (scores if mask is None else scores.add_(mask)).softmax(3) @ values
    else:
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask)
    return mixed.transpose(1, 2).flatten(2)


class Layer(nn.Module):
    """Self-attention, attention to the input if it `reads` one, and a feed-forward block."""

    def __init__(self, width: int, heads: int, feedforward: int, reads: bool = True) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.self_norm = nn.LayerNorm(width)
        self.self_in = Linear(width, 3 * width)
        self.self_out = Linear(width, width)
        if reads:
            self.cross_norm = nn.LayerNorm(width)
            self.cross_query = Linear(width, width)
            self.cross_in = Linear(width, 2 * width)
            self.cross_out = Linear(width, width)
        self.feed_norm = nn.LayerNorm(width)
        self.feed_in = Linear(width, feedforward)
        self.feed_out = Linear(feedforward, width)

    def read(self, values: Tensor, mask: Tensor | None) -> Keys:
        return Keys(by_head(self.cross_in(values), self.heads).contiguous(), mask)

    def forward(
        self,
        x: Tensor,  # [tokens, width]
        grid: Grid,
        mask: Tensor,  # [inputs, 1, columns, slots], added to the attention scores
        memory: Keys | None,  # from `read`
        cache: Tensor | None,  # [2, inputs, heads, slots, ·]; these tokens take the last slots
        rate: float,
    ) -> Tensor:
        projected = grid.spread(self.self_in(self.self_norm(x)))
        queries, keys_values = projected.split([self.width, 2 * self.width], 2)
        keys_values = by_head(keys_values, self.heads)
        if cache is not None:
            cache[:, :, :, -grid.columns :] = keys_values
            keys_values = cache
        x = x + dropout(self.self_out(grid.gather(attend(queries, keys_values, mask))), rate)
        if memory is not None:
            queries = grid.spread(self.cross_query(self.cross_norm(x)))
            x = x + dropout(self.cross_out(grid.gather(attend(queries, *memory))), rate)
        return x + dropout(self.feed_out(self.feed_in(self.feed_norm(x)).relu_()), rate)
