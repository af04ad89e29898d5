"""The reward seam."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from numpy.typing import ArrayLike

from seqcritic.formats.example import Example


class Output(NamedTuple):
    text: str  # As a user would see it, whatever the model's tokenizer.
    ended: bool  # False if the length limit cut it off.


class Reward(Protocol):
    def __call__(self, outputs: Sequence[Output], examples: Sequence[Example]) -> ArrayLike:
        """One number for each output; `examples[i]` is the input of `outputs[i]`."""


def is_itemwise(reward: Reward) -> bool:
    """Whether it says that an output's reward does not depend on the others in the call."""
    return getattr(reward, "itemwise", False)
