"""An LSTM over packed tokens that form chains or trees.

It visits them depth by depth, so a prefix that several outputs share is run once, and one backward
sweep merges the gradient of every branch into its trunk.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seqcritic.models.linear import Linear


class Levels(NamedTuple):
    order: Tensor  # [tokens], by depth
    places: Tensor  # [tokens], where each is in that order
    parents: tuple[Tensor, ...]  # For each depth, its tokens' rows in the depth before.

    @classmethod
    def of(cls, depths: Tensor, parents: Tensor, batch_index: Tensor) -> Levels:
        """All are [tokens]. At depth 0, a token's parent is its input's starting state."""
        order, sizes = depths.argsort(stable=True), depths.bincount()
        places = order.argsort()
        rows = places - (sizes.cumsum(0) - sizes)[depths]
        above = torch.where(depths == 0, batch_index, rows[parents.clamp(0, len(rows) - 1)])
        return cls(order, places, above[order].split(sizes.tolist()))


class Recurrence(nn.Module):
    """A state is [rows, 2 × width]: the output, then the cell."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.of_input = Linear(inputs, 4 * width)
        self.of_state = Linear(width, 4 * width, bias=False)
        nn.init.ones_(self.of_input.bias[width : 2 * width])  # Remember, at first.

    def forward(self, x: Tensor, levels: Levels, start: Tensor | None = None) -> Tensor:
        """[tokens and filler, inputs] to [tokens and filler, width]."""
        if start is None:
            start = self.of_state.weight.new_zeros(len(levels.parents[0]), 2 * self.width)
        gates = self.of_input(x).index_select(0, levels.order)
        state, states = start, []
        for at_depth, parents in zip(
            gates.split([len(parents) for parents in levels.parents]), levels.parents, strict=True
        ):
            state = self._advance(at_depth, state.index_select(0, parents))
            states.append(state)
        outputs = torch.cat(states)[:, : self.width].index_select(0, levels.places)
        return F.pad(outputs, (0, 0, 0, len(x) - len(outputs)))

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The output, with the filler rows that `x` has, and the next state."""
        state = self._advance(self.of_input(x)[: len(state)], state)
        return F.pad(state[:, : self.width], (0, 0, 0, len(x) - len(state))), state

    def _advance(self, gates: Tensor, state: Tensor) -> Tensor:
        # In the weights' own precision: rounding would build up along a sentence.
        weight = self.of_state.weight
        with torch.autocast(state.device.type, enabled=False):
            output, cell = state.to(weight.dtype).chunk(2, 1)
            summed = torch.addmm(gates.to(weight.dtype), output, weight.T)
            gates, candidate = summed.split([3 * self.width, self.width], 1)
            input_gate, forget_gate, output_gate = gates.sigmoid().chunk(3, 1)
            cell = torch.addcmul(forget_gate * cell, input_gate, candidate.contiguous().tanh())
            return torch.cat([output_gate * cell.tanh(), cell], 1)
