"""The objective seam: a training method is a source of losses for a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from torch import Tensor, nn

from seqcritic.data.batches import Batch
from seqcritic.distributed import SINGLE_PROCESS, DistributedContext
from seqcritic.formats.example import Example
from seqcritic.models.policy import Policy


@dataclass(frozen=True)
class Progress:
    """Where in a stage a step is, and how it is cut up."""

    fraction: float = 0.0  # How much of the stage is done; schedules read it.
    seed: tuple[int, ...] | None = None  # This step's own; None draws from torch's generator.
    micro_batch: int | None = None  # Inputs in one pass through the model.
    distributed: DistributedContext = (
        SINGLE_PROCESS  # The other processes hold the rest of this step's inputs.
    )
    examples: Sequence[Example] = ()  # All of those, where there are other processes.

    def parts(self, policy: Policy, batch: Batch) -> list[Batch]:
        size = self.micro_batch or len(batch)
        if size >= len(batch):
            return [batch]
        return [policy.collate(batch.examples[i : i + size]) for i in range(0, len(batch), size)]


@dataclass(frozen=True)
class Chunk:
    """Part of a step. The update follows the sum of all losses over the sum of all counts."""

    loss: Tensor
    count: int
    statistics: dict[str, tuple[float, float]] = field(default_factory=dict)  # name: (sum, count)


class Objective(nn.Module):
    """A training method. It is a module: its state is checkpointed, and its parameters trained.

    Where each input's loss stands alone, a method is its `chunk`. Otherwise it has a `forward`.
    """

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        """Chunks share no graph, so each can be back-propagated and freed before the next."""
        for part in progress.parts(policy, batch):
            yield self.chunk(policy, part, progress)

    def chunk(self, policy: Policy, batch: Batch, progress: Progress) -> Chunk:
        raise NotImplementedError
