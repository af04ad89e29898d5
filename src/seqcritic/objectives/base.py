"""The objective seam: a training method is a source of losses for a batch."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from torch import Tensor, nn

from seqcritic.data.batches import Batch
from seqcritic.models.policy import Policy


@dataclass(frozen=True)
class Progress:
    fraction: float = 0.0  # How much of the stage is done; schedules read it.
    seed: tuple[int, ...] | None = None  # This step's own; None draws from torch's generator.


@dataclass(frozen=True)
class Chunk:
    """Part of a step. The update follows the sum of all losses over the sum of all counts."""

    loss: Tensor
    count: int
    statistics: dict[str, tuple[float, float]] = field(default_factory=dict)  # name: (sum, count)


class Objective(nn.Module):
    """A module, so that its state is checkpointed and its own parameters are trained."""

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        """Chunks share no graph, so each can be back-propagated and freed before the next."""
        raise NotImplementedError
