"""The one training loop. It knows no method and no model."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from seqcritic.data.batches import epoch_batches, steps_per_epoch
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.run import RunFolder
from seqcritic.metrics.scoring import Scores
from seqcritic.models.hardware import Hardware
from seqcritic.objectives.base import Objective, Progress
from seqcritic.progress import say, track
from seqcritic.training.checkpoint import Standing, TrainingState
from seqcritic.training.stages import Stage
from seqcritic.training.trackers import Log
from seqcritic.training.updater import Updater, learning_rate_at, trained_parameters


@dataclass
class Trainer:
    run: RunFolder
    policy: Any  # A Policy that is a torch module.
    examples: Sequence[Example]
    hardware: Hardware
    validate: Callable[[], Scores]  # Of the policy as it stands.
    lengths: Sequence[int] | None  # Of the examples, to batch by.
    track: Log

    def fit(
        self, stage: Stage, objective: Objective, seed: tuple[int, ...], trained: bool
    ) -> Standing:
        """Train or resume a stage, and leave its best weights in the policy.

        If the model is `trained` already, its starting weights are a candidate too.
        """
        update, team = Updater(self.policy, objective, stage, self.hardware), self.hardware.team
        state = TrainingState(self.policy, objective, update.optimizer)
        if stage.average:
            state.average = [p.detach().clone() for p in trained_parameters(self.policy)]
        per_epoch = steps_per_epoch(len(self.examples), stage.batch_size)
        check_shares(stage, len(self.examples), team.size)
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
                own = (*seed, 1, step)
                progress = Progress(step / max(steps - 1, 1), own, stage.micro_batch, team)
                torch.manual_seed(
                    int(np.random.SeedSequence(own).generate_state(team.size)[team.rank])
                )
                batch = self.policy.collate([self.examples[i] for i in team.share(batches[place])])
                record: dict[str, Any] = update(
                    batch, progress, learning_rate_at(stage, step, steps)
                )

                done = standing.step = step + 1
                if stage.average:
                    state.update_average(1 / min(max(stage.average * steps, 1), done))
                if done % (stage.validate_every or per_epoch) == 0 or done == steps:
                    found = self._consider(stage, state, steps)
                    record |= {
                        "validation": found.scores,
                        "text": (found.text or {}).get("outputs"),
                    }
                standing.seconds = time.monotonic() - began
                if team.rank == 0:
                    self.run.append_log({"stage": stage.name, "step": done, **record})
                    self.track(stage.name, done, record)
                stopping = any(team.gather(stop.is_set()))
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
        run, resuming = self.run, self.run.checkpoint_file(stage.name).exists()
        if resuming:
            state.restore(run.checkpoint_file(stage.name))
            say(f"{stage.name}: resuming at step {state.standing.step} of {steps}")
        elif trained:
            state.standing.start = self._consider(stage, state, steps).as_json()

        def rewind_log() -> None:
            if not resuming:  # Its checkpoint may have been deleted.
                return run.drop_from_log(stage.name)
            step = state.standing.step
            run.log_file.touch()
            os.truncate(run.log_file, min(state.standing.log_bytes, run.log_file.stat().st_size))
            run.append_log({"stage": stage.name, "step": step, "resumed_at_step": step})

        self.hardware.team.first(rewind_log)
        self._save(stage, state)

    def _save(self, stage: Stage, state: TrainingState) -> None:
        def save() -> None:
            state.standing.log_bytes = self.run.log_file.stat().st_size
            state.save(self.run.checkpoint_file(stage.name))

        self.hardware.team.first(save)

    def _consider(self, stage: Stage, state: TrainingState, steps: int) -> Scores:
        """Validate, and keep the weights if they are the best so far."""
        with state.averaged():
            found, standing = self.validate(), state.standing
            scores = found.scores
            score = sum(weight * scores[name] for name, weight in stage.selection.items())
            score = self.hardware.team.gather(score)[0]  # So that all keep the same weights.
            better = standing.best_score is None or score > standing.best_score
            if better:
                standing.best_score, standing.best_step = score, standing.step
                weights = self.policy.state_dict()
                state.best_weights = {key: weights[key].to("cpu", copy=True) for key in weights}
        shown = ", ".join(f"{name} {scores[name]:.1f}" for name in stage.selection)
        mark = " (best so far)" if better else ""
        say(f"{stage.name}: step {standing.step} of {steps}, validation {shown}{mark}")
        return found


def check_shares(stage: Stage, examples: int, processes: int) -> None:
    if (fewest := examples // steps_per_epoch(examples, stage.batch_size)) < processes:
        raise InputError(
            f"{stage.name}: a batch of {fewest} cannot be shared among {processes} processes. "
            "Raise batch_size, or start fewer."
        )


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
