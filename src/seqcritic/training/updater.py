"""One optimizer step, over all micro-batches and processes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqcritic.data.batches import Batch
from seqcritic.errors import InputError, enough_memory
from seqcritic.models.hardware import Hardware
from seqcritic.objectives.base import Objective, Progress
from seqcritic.objectives.schedule import Schedule, value_at
from seqcritic.objectives.stage import Stage


class Updater:
    def __init__(self, policy: Any, objective: Objective, stage: Stage, hardware: Hardware) -> None:
        self.policy, self.objective, self.stage = policy, objective.to(hardware.device), stage
        self.hardware = hardware
        self._by_module = [trained_parameters(module) for module in (policy, objective)]
        self._parameters = parameters = [p for group in self._by_module for p in group]
        hardware.distributed.broadcast(
            parameters
        )  # Processors may round the same random draws apart.
        groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": stage.weight_decay},
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def __call__(self, batch: Batch, progress: Progress, learning_rate: float) -> dict[str, float]:
        """`batch` is this process's share."""
        remedy = f"Run the same line with --set {self.stage.name}.micro_batch=N, for a small N."
        with enough_memory(remedy):
            sums = self._backward(batch, progress)
            loss, count = sums["loss"]
            # Apart, so that a baseline's own gradient does not shrink the generator's.
            norm, _ = (self._average_and_clip(weights, count) for weights in self._by_module)
            if not math.isfinite(loss + norm):
                raise InputError(
                    f"{self.stage.name}: the loss or its gradient is no longer finite. The last "
                    "checkpoint is kept. Train a new run with a lower learning_rate."
                )
            for group in self.optimizer.param_groups:
                group["lr"] = learning_rate
            self.optimizer.step()
        self.optimizer.zero_grad()
        means = {name: float(total / number) for name, (total, number) in sums.items()}
        return {"grad_norm": norm, "learning_rate": learning_rate, **means}

    def _backward(self, batch: Batch, progress: Progress) -> dict[str, Any]:
        """Leave all processes' summed gradients, and return its statistics and loss."""
        self.optimizer.zero_grad()
        pairs = []
        with self.hardware.autocast():
            for chunk in self.objective(self.policy, batch, progress):
                with torch.autocast(self.hardware.device.type, enabled=False):
                    chunk.loss.backward()
                pairs += [("loss", (chunk.loss.item(), chunk.count)), *chunk.statistics.items()]

        distributed, parameters = self.hardware.distributed, self._parameters
        everyone = distributed.all_gather((pairs, [p.grad is not None for p in parameters]))
        for parameter, *used in zip(parameters, *(used for _, used in everyone), strict=True):
            if parameter.grad is None and any(used):
                parameter.grad = torch.zeros_like(parameter)
        distributed.all_reduce(p.grad for p in parameters if p.grad is not None)
        sums: dict[str, Any] = defaultdict(lambda: np.zeros(2))
        for name, pair in (pair for theirs, _ in everyone for pair in theirs):
            sums[name] += pair
        return sums

    def _average_and_clip(self, parameters: Sequence[Tensor], count: float) -> float:
        gradients = [p.grad for p in parameters if p.grad is not None]
        norm = float(nn.utils.get_total_norm(gradients) / count)
        for gradient in gradients:
            gradient.mul_(min(1.0, self.stage.clip_norm / (norm + 1e-12)) / count)
        return norm


def trained_parameters(module: nn.Module) -> list[Tensor]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def learning_rate_at(stage: Stage, step: int, steps: int) -> float:
    warm = round(stage.warmup * steps)
    if step < warm:
        return stage.learning_rate * (step + 1) / warm
    if stage.decay == "none":
        return stage.learning_rate
    decay = Schedule(start=stage.learning_rate, end=0.0, shape=stage.decay)
    return value_at(decay, (step - warm) / (steps - warm))
