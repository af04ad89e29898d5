"""All that resuming a stage needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from seqcritic.runs.tensors import load_tensors, save_tensors
from seqcritic.training.updater import trained_parameters


@dataclass
class TrainerState:
    """How far a stage has come."""

    step: int = 0
    seconds: float = 0.0
    start: dict[str, Any] | None = None  # The starting weights on validation data.
    best_score: float | None = None
    best_others: float = 0.0  # The other metrics' sum, which settles a tie.
    best_step: int = 0
    log_bytes: int = 0  # What the log holds past this was written after the checkpoint.


@dataclass
class TrainingCheckpoint:
    policy: nn.Module
    objective: nn.Module
    optimizer: torch.optim.Optimizer
    state: TrainerState = field(default_factory=TrainerState)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    average: list[Tensor] = field(default_factory=list)  # Of the trained weights, if one is kept.

    @torch.no_grad()
    def update_average(self, share: float) -> None:
        for average, weight in zip(self.average, trained_parameters(self.policy), strict=True):
            average.lerp_(weight, share)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Lend the policy its averaged weights."""

        def swap() -> None:
            for average, weight in zip(self.average, trained_parameters(self.policy), strict=False):
                average.data, weight.data = weight.data, average.data

        swap()
        try:
            yield
        finally:
            swap()

    def save(self, path: Path) -> None:
        """One file, so that its parts are always from the same step."""
        groups = {
            "policy": self.policy.state_dict(),
            "objective": self.objective.state_dict(),
            "best": self.best_weights,
            "average": {str(n): weight for n, weight in enumerate(self.average)},
            **{str(n): moments for n, moments in self.optimizer.state_dict()["state"].items()},
        }
        tensors = {f"{name}/{key}": group[key] for name, group in groups.items() for key in group}
        save_tensors(path, tensors, asdict(self.state))

    def restore(self, path: Path) -> None:
        tensors, notes = load_tensors(path, "Delete it to start this stage again.")
        groups: dict[str, dict[str, Tensor]] = {"objective": {}, "best": {}, "average": {}}
        for key, tensor in tensors.items():
            name, _, rest = key.partition("/")
            groups.setdefault(name, {})[rest] = tensor
        self.policy.load_state_dict(groups.pop("policy"))
        self.objective.load_state_dict(groups.pop("objective"))
        self.best_weights, self.state = groups.pop("best"), TrainerState(**notes)
        for number, weight in groups.pop("average").items():
            self.average[int(number)].copy_(weight)
        moments = {int(number): group for number, group in groups.items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
