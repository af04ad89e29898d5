"""Spending nothing on padding or on a prefix twice.

Linear layers see a flat list of real tokens. Attention sees the same tokens as one row for each
input, with a mask that shows each token its own ancestors. So an input's keys and values serve
all its samples and beams, and a prefix that they share is computed once.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from seqcritic.data.batches import Sequences


def fill(values: Tensor) -> Tensor:
    """Add filler rows. A CPU compiles a kernel for each new size, so keep sizes few."""
    multiple = max(8, 1 << max(len(values).bit_length() - 5, 0)) if len(values) > 4 else 1
    return F.pad(values, (0, -len(values) % multiple))


class Grid:
    """Moves values between [tokens, width] and [inputs, columns, width].

    The flat side ends with a few filler rows, and empty cells hold copies. Masks and losses must
    ignore both.
    """

    def __init__(self, batch_index: Tensor, inputs: int, columns_by: int = 1) -> None:
        self.tokens, self.inputs, self.batch_index = len(batch_index), inputs, batch_index
        rows = torch.arange(self.tokens, device=batch_index.device)
        self.column = rows - torch.searchsorted(batch_index, batch_index)  # [tokens]
        self.columns = (int(self.column.max()) // columns_by + 1) * columns_by
        cells = batch_index * self.columns + self.column
        self._cell_of = fill(cells)
        self._row_of = cells.new_zeros(inputs * self.columns).scatter_(0, cells, rows)

    def spread(self, flat: Tensor) -> Tensor:
        return _move(flat, self._row_of, self._cell_of).unflatten(0, (self.inputs, self.columns))

    def gather(self, grid: Tensor) -> Tensor:
        return _move(grid.flatten(0, 1), self._cell_of, self._row_of)


def _move(values: Tensor, take: Tensor, give_back: Tensor) -> Tensor:
    if values.requires_grad:
        return _Move.apply(values, take, give_back)
    return values.index_select(0, take)


class _Move(torch.autograd.Function):
    """index_select where only one copy of a row has a gradient: a copy back, not a scatter-add."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, take: Tensor, give_back: Tensor) -> Tensor:
        ctx.save_for_backward(take, give_back)
        return values.index_select(0, take)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        take, give_back = ctx.saved_tensors
        unused = take[give_back] != torch.arange(len(give_back), device=take.device)
        moved = gradient.index_select(0, give_back).index_fill_(0, unused.nonzero()[:, 0], 0)
        return moved, None, None


@dataclass(frozen=True)
class PrefixTree:
    """The distinct prefixes of each input's sequences."""

    tokens: Tensor  # [prefixes], the last token of each; BOS for the empty one
    positions: Tensor  # [prefixes]
    batch_index: Tensor  # [prefixes], ascending
    ancestors: Tensor  # [prefixes, time], itself included, and repeated to fill the row
    at: Tensor  # [rows, time], the prefix that predicts each token

    @classmethod
    def of(cls, sequences: Sequences, bos: int) -> PrefixTree:
        real, batch_index = sequences.mask.cpu().numpy(), sequences.batch_index.cpu().numpy()
        fed = np.roll(sequences.tokens.cpu().numpy(), 1, axis=1)
        fed[:, 0], fed[~real] = bos, -1
        # Sorted, a row shares with the one above it all that it shares with any earlier row.
        order = np.lexsort((*fed.T[::-1], batch_index))
        fed, real, batch_index = fed[order], real[order], batch_index[order]
        shared = np.zeros_like(real)
        same = (fed[1:] == fed[:-1]) & (batch_index[1:] == batch_index[:-1])[:, None]
        shared[1:] = np.logical_and.accumulate(same, axis=1)
        rows, positions = np.nonzero(real & ~shared)
        at = np.zeros_like(fed)
        at[rows, positions] = np.arange(len(rows))
        at = np.maximum.accumulate(at, axis=0)
        ancestors = at[rows[:, None], np.minimum(np.arange(fed.shape[1]), positions[:, None])]
        arrays = (
            fed[rows, positions],
            positions,
            batch_index[rows],
            ancestors,
            at[np.argsort(order)],
        )
        device = sequences.tokens.device
        return cls(*(torch.from_numpy(np.ascontiguousarray(a)).to(device) for a in arrays))

    def mask(self, grid: Grid, like: Tensor) -> Tensor:
        """[prefixes, columns]: 0 where a prefix meets one of its ancestors, -inf elsewhere."""
        mask = like.new_full((grid.tokens, grid.columns), -torch.inf)
        return mask.scatter_(1, grid.column[self.ancestors], 0.0)


@dataclass(frozen=True)
class Pool:
    """Each input has one pool of cached keys and values, and each row sees some of its slots.

    Selecting rows therefore copies a small mask and never the cache.
    """

    cache: Tensor  # [layers, 2, inputs, heads, capacity, ·]
    batch_index: Tensor  # [rows]
    mask: Tensor  # [rows, slots in use], 0 or -inf

    @property
    def in_use(self) -> Tensor:
        return self.cache[..., : self.mask.size(1), :]

    def grown(self) -> tuple[Grid, Pool]:
        """With a new slot for each row: the last of those in use, in the grid's order."""
        grid = Grid(self.batch_index, self.cache.size(2))
        new = self.mask.new_full((grid.tokens, grid.columns), -torch.inf)
        mask = torch.cat([self.mask, new.scatter_(1, grid.column[:, None], 0.0)], 1)
        return grid, Pool(self.cache, self.batch_index, mask)

    def select(self, rows: Tensor) -> tuple[Pool, Tensor | None]:
        """With the inputs that are left, if any were dropped."""
        batch_index, mask = self.batch_index[rows], self.mask.index_select(0, rows)
        alive, renumbered = batch_index.unique_consecutive(return_inverse=True)
        if 2 * len(alive) > self.cache.size(2):
            return Pool(self.cache, batch_index, mask), None
        # Attention still visits finished inputs, so drop them once they are half of the batch.
        smaller = Pool(self.cache[:, :, : len(alive)], renumbered, mask)
        smaller.in_use.copy_(self.in_use.index_select(2, alive))
        return smaller, alive
