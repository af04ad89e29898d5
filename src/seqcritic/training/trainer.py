"""The one training loop. It knows no method and no model."""

import math
import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from seqcritic.data.batches import Batch, epoch_batches, steps_per_epoch
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.run import RunFolder
from seqcritic.metrics.scoring import Scores
from seqcritic.models.hardware import Hardware
from seqcritic.objectives.base import Objective, Progress
from seqcritic.objectives.schedule import Schedule, value_at
from seqcritic.progress import say, track
from seqcritic.training.checkpoint import Standing, TrainingState
from seqcritic.training.stages import Stage


class Updater:
    """One optimizer step of a stage."""

    def __init__(self, policy: Any, objective: Objective, stage: Stage, hardware: Hardware) -> None:
        self.policy, self.objective, self.stage = policy, objective.to(hardware.device), stage
        self.hardware = hardware
        parameters = [*policy.parameters(), *objective.parameters()]
        groups = [
            {"params": [p for p in parameters if p.ndim > 1], "weight_decay": stage.weight_decay},
            {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def __call__(self, batch: Batch, progress: Progress, learning_rate: float) -> dict[str, float]:
        self.optimizer.zero_grad()
        loss, count = 0.0, 0
        sums: dict[str, Any] = defaultdict(lambda: np.zeros(2))
        with self.hardware.autocast():
            for chunk in self.objective(self.policy, batch, progress):
                with torch.autocast(self.hardware.device.type, enabled=False):
                    chunk.loss.backward()
                loss, count = loss + chunk.loss.item(), count + chunk.count
                for name, pair in chunk.statistics.items():
                    sums[name] += pair

        # Apart, so that a baseline's own gradient does not shrink the generator's.
        norm = self._average_and_clip(self.policy, count)
        self._average_and_clip(self.objective, count)
        if not math.isfinite(loss + norm):
            raise InputError(
                f"{self.stage.name}: the loss or its gradient is no longer finite. The last "
                "checkpoint is kept. Train a new run with a lower learning_rate."
            )
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.optimizer.step()
        means = {name: float(total / number) for name, (total, number) in sums.items()}
        return {"loss": loss / count, "grad_norm": norm, "learning_rate": learning_rate, **means}

    def _average_and_clip(self, module: nn.Module, count: int) -> float:
        gradients = [p.grad for p in module.parameters() if p.grad is not None]
        norm = float(nn.utils.get_total_norm(gradients)) / count
        for gradient in gradients:
            gradient.mul_(min(1.0, self.stage.clip_norm / (norm + 1e-12)) / count)
        return norm


def learning_rate_at(stage: Stage, step: int, steps: int) -> float:
    warm = round(stage.warmup * steps)
    if step < warm:
        return stage.learning_rate * (step + 1) / warm
    if stage.decay == "none":
        return stage.learning_rate
    decay = Schedule(start=stage.learning_rate, end=0.0, shape=stage.decay)
    return value_at(decay, (step - warm) / (steps - warm))


@dataclass
class Trainer:
    run: RunFolder
    policy: Any  # A Policy that is a torch module.
    examples: Sequence[Example]
    hardware: Hardware
    validate: Callable[[], Scores]  # Of the policy as it stands.
    lengths: Sequence[int] | None = None  # Of the examples, to batch by.

    def fit(
        self, stage: Stage, objective: Objective, seed: tuple[int, ...], trained: bool
    ) -> Standing:
        """Train or resume a stage, and leave its best weights in the policy.

        If the model is `trained` already, its starting weights are a candidate too.
        """
        update = Updater(self.policy, objective, stage, self.hardware)
        state = TrainingState(self.policy, objective, update.optimizer)
        per_epoch = steps_per_epoch(len(self.examples), stage.batch_size)
        steps = min(stage.epochs * per_epoch, stage.max_steps or stage.epochs * per_epoch)
        self._begin(stage, state, steps, trained)
        standing, batches = state.standing, None
        began = time.monotonic() - standing.seconds

        with track(stage.name, steps, standing.step) as advance, _deferred_stop() as stop:
            for step in range(standing.step, steps):
                # All randomness follows from (seed, step), which makes resuming exact.
                epoch, place = divmod(step, per_epoch)
                if batches is None or place == 0:
                    batches = epoch_batches(
                        len(self.examples), stage.batch_size, (*seed, 0, epoch), self.lengths
                    )
                progress = Progress(step / max(steps - 1, 1), (*seed, 1, step))
                torch.manual_seed(int(np.random.SeedSequence(progress.seed).generate_state(1)[0]))
                batch = self.policy.collate([self.examples[i] for i in batches[place]])
                record: dict[str, Any] = update(
                    batch, progress, learning_rate_at(stage, step, steps)
                )

                done = standing.step = step + 1
                if done % (stage.validate_every or per_epoch) == 0 or done == steps:
                    found = self._consider(stage, state, steps)
                    record |= {
                        "validation": found.scores,
                        "text": (found.text or {}).get("outputs"),
                    }
                standing.seconds = time.monotonic() - began
                self.run.append_log({"stage": stage.name, "step": done, **record})
                stopping = stop.is_set()
                if done % stage.checkpoint_every == 0 or done == steps or stopping:
                    self._save(stage, state)
                if stopping:
                    say(f"{stage.name}: saved at step {done}. Run the same line to go on.")
                    raise KeyboardInterrupt
                shown = "reward" if "reward" in record else "loss"
                advance(1, f"{shown} {record[shown]:.2f}")
        self.policy.load_state_dict(state.best_weights)
        return standing

    def _begin(self, stage: Stage, state: TrainingState, steps: int, trained: bool) -> None:
        self.run.log_file.touch()
        if self.run.checkpoint_file(stage.name).exists():
            state.restore(self.run.checkpoint_file(stage.name))
            step = state.standing.step
            say(f"{stage.name}: resuming at step {step} of {steps}")
            os.truncate(self.run.log_file, min(state.standing.log_bytes, self._log_bytes))
            self.run.append_log({"stage": stage.name, "step": step, "resumed_at_step": step})
        elif trained:
            state.standing.start = self._consider(stage, state, steps).as_json()
        self._save(stage, state)

    @property
    def _log_bytes(self) -> int:
        return self.run.log_file.stat().st_size

    def _save(self, stage: Stage, state: TrainingState) -> None:
        state.standing.log_bytes = self._log_bytes
        state.save(self.run.checkpoint_file(stage.name))

    def _consider(self, stage: Stage, state: TrainingState, steps: int) -> Scores:
        """Validate, and keep the weights if they are the best so far."""
        found, standing = self.validate(), state.standing
        scores = found.scores
        score = sum(weight * scores[name] for name, weight in stage.selection.items())
        better = standing.best_score is None or score > standing.best_score
        if better:
            standing.best_score, standing.best_step = score, standing.step
            weights = self.policy.state_dict()
            state.best_weights = {key: weights[key].to("cpu", copy=True) for key in weights}
        shown = ", ".join(f"{name} {scores[name]:.1f}" for name in stage.selection)
        mark = " (best so far)" if better else ""
        say(f"{stage.name}: step {standing.step} of {steps}, validation {shown}{mark}")
        return found


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """A first Ctrl-C lets the step finish and be saved; a second one stops at once."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def note(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
