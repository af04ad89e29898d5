"""The one training loop. It knows no method and no model."""

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from seqcritic.data.batches import epoch_batches, steps_per_epoch
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.scoring import Scores
from seqcritic.metrics.selection import LAST, LOSS, rank_of
from seqcritic.models.hardware import Hardware
from seqcritic.objectives.base import Objective, Progress
from seqcritic.objectives.stage import Stage
from seqcritic.progress import say, track
from seqcritic.runs.folder import LAST as LAST_WEIGHTS
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.tensors import save_tensors
from seqcritic.training.checkpoint import TrainerState, TrainingCheckpoint
from seqcritic.training.stopping import deferred_stop, stopped_by
from seqcritic.training.trackers import Log
from seqcritic.training.updater import Updater, learning_rate_at, trained_parameters

TOKENS_AT_ONCE = 16_384

Weights = dict[str, Tensor]


@dataclass
class Trainer:
    run: RunFolder
    policy: Any  # A Policy that is a torch module.
    examples: Sequence[Example]
    hardware: Hardware
    validate: Callable[[], Scores]  # Of the policy as it stands.
    lengths: Sequence[int] | None  # Of the examples, to batch by.
    track: Log
    rescore: bool = False  # On resuming, in case `validate` is no longer what it was.
    start: Scores | None = None  # What `validate` gives for the starting weights, if it is known.
    # It is told the state, the stage's number of steps, and whether this one validated.
    show: Callable[[TrainerState, int, bool], None] = lambda *_: None

    def fit(
        self, stage: Stage, objective: Objective, seed: tuple[int, ...], trained: bool
    ) -> TrainerState:
        """Train or resume a stage, and leave its best weights in the policy.

        If the model is `trained` already, its starting weights are a candidate too.
        """
        update = Updater(self.policy, objective, stage, self.hardware)
        distributed = self.hardware.distributed
        checkpoint = TrainingCheckpoint(self.policy, objective, update.optimizer)
        if stage.average:
            checkpoint.average = [p.detach().clone() for p in trained_parameters(self.policy)]
        per_epoch = steps_per_epoch(len(self.examples), stage.batch_size)
        check_shares(stage, len(self.examples), distributed.world_size)
        steps = min(stage.epochs * per_epoch, stage.max_steps or stage.epochs * per_epoch)
        self._begin(stage, checkpoint, steps, trained)
        state, batches = checkpoint.state, None
        self.show(state, steps, trained and state.step == 0)
        began = time.monotonic() - state.seconds

        with deferred_stop() as stop, track(stage.name, steps, state.step) as advance:
            for step in range(state.step, steps):
                # All randomness follows from (seed, step), which makes resuming exact.
                epoch, place = divmod(step, per_epoch)
                if batches is None or place == 0:
                    batches = epoch_batches(
                        len(self.examples), stage.batch_size, (*seed, 0, epoch), self.lengths
                    )
                step_seed, examples = (*seed, 1, step), [self.examples[i] for i in batches[place]]
                micro_batch = stage.micro_batch or self._fitting(batches[place])
                progress = Progress(
                    step / max(steps - 1, 1), step_seed, micro_batch, distributed, examples
                )
                seeds = np.random.SeedSequence(step_seed).generate_state(distributed.world_size)
                self.hardware.seed(int(seeds[distributed.rank]))
                batch = self.policy.collate(distributed.shard(examples))
                record: dict[str, Any] = update(
                    batch, progress, learning_rate_at(stage, step, steps)
                )

                done = state.step = step + 1
                if stage.average:
                    checkpoint.update_average(1 / min(max(stage.average * steps, 1), done))
                if done % (stage.validate_every or per_epoch) == 0 or done == steps:
                    found = self._consider(stage, checkpoint, steps)
                    record |= {
                        "validation": found.scores,
                        "text": (found.text or {}).get("outputs"),
                    }
                state.seconds = time.monotonic() - began
                if distributed.rank == 0:
                    self.run.append_log({"stage": stage.name, "step": done, **record})
                    self.track(stage.name, done, record)
                self.show(state, steps, "validation" in record)
                stopping = max(distributed.all_gather(stop.signal))
                if done % stage.checkpoint_every == 0 or done == steps or stopping:
                    self._save(stage, checkpoint)
                if stopping:
                    break
                shown = "reward" if "reward" in record else "loss"
                advance(1, f"{shown} {record[shown]:.2f}")
            # Also a signal that came during the last save.
            if stopping := max(distributed.all_gather(stop.signal)):
                say(f"{stage.name}: saved at step {state.step}. Run the same line to go on.")
                raise stopped_by(stopping)
        if state.best_step != steps:
            last = self.run.weights_file(stage.name + LAST_WEIGHTS)
            with checkpoint.averaged():
                distributed.on_rank_zero(lambda: save_tensors(last, self.policy.state_dict()))
        self.policy.load_state_dict(checkpoint.best_weights)
        return state

    def _fitting(self, batch: Sequence[int]) -> int | None:
        """How many of its inputs go through at once. One may have dozens of references."""
        if self.lengths is None:
            return None
        return max(TOKENS_AT_ONCE // max(self.lengths[i] for i in batch), 1)

    def _begin(
        self, stage: Stage, checkpoint: TrainingCheckpoint, steps: int, trained: bool
    ) -> None:
        run, resuming = self.run, self.run.checkpoint_file(stage.name).exists()
        if resuming:
            start = _copy_of(self.policy) if self.rescore and trained else None
            checkpoint.restore(run.checkpoint_file(stage.name))
            say(f"{stage.name}: resuming at step {checkpoint.state.step} of {steps}")
            if self.rescore:
                self._rescore(stage, checkpoint, start)
        elif trained:
            checkpoint.state.start = self._consider(stage, checkpoint, steps, self.start).as_json()

        def rewind_log() -> None:
            if not resuming:  # Its checkpoint may have been deleted.
                return run.drop_from_log(stage.name)
            step = checkpoint.state.step
            run.log_file.touch()
            os.truncate(run.log_file, min(checkpoint.state.log_bytes, run.log_file.stat().st_size))
            run.append_log({"stage": stage.name, "step": step, "resumed_at_step": step})

        self.hardware.distributed.on_rank_zero(rewind_log)
        self._save(stage, checkpoint)

    def _save(self, stage: Stage, checkpoint: TrainingCheckpoint) -> None:
        def save() -> None:
            checkpoint.state.log_bytes = self.run.log_file.stat().st_size
            checkpoint.save(self.run.checkpoint_file(stage.name))

        self.hardware.distributed.on_rank_zero(save)

    def _consider(
        self, stage: Stage, checkpoint: TrainingCheckpoint, steps: int, known: Scores | None = None
    ) -> Scores:
        """Validate, and keep the weights if they are the best so far."""
        with checkpoint.averaged():
            found, step = known or self.validate(), checkpoint.state.step
            better = self._offer(stage, checkpoint, found, step)
        names = [name for name in stage.selection if name != LAST] or list(found.scores)[:1]
        shown = ", ".join(f"{n} {found.scores[n]:.{2 if n == LOSS else 1}f}" for n in names)
        mark = " (best so far)" if better and LAST not in stage.selection else ""
        say(f"{stage.name}: step {step} of {steps}, validation {shown}{mark}")
        return found

    def _offer(
        self, stage: Stage, checkpoint: TrainingCheckpoint, found: Scores, step: int
    ) -> bool:
        """The policy's weights. Where nothing tells two apart, the later ones are the better."""
        state = checkpoint.state
        # The first process's, so that all keep the same weights.
        rank = rank_of(found.scores, stage.selection)
        score, others = self.hardware.distributed.all_gather(rank)[0]
        best = state.best_score, state.best_others, state.best_step
        if state.best_score is not None and (score, others, step) < best:
            return False
        state.best_score, state.best_others, state.best_step = score, others, step
        checkpoint.best_weights = _copy_of(self.policy)
        return True

    def _rescore(self, stage: Stage, checkpoint: TrainingCheckpoint, start: Weights | None) -> None:
        """A user's function may have been corrected since, and with it the scale of its scores."""
        state, current = checkpoint.state, _copy_of(self.policy)
        kept = {state.best_step: checkpoint.best_weights} if checkpoint.best_weights else {}
        before, state.best_score = state.best_score, None
        for step, weights in (kept | ({0: start} if start else {})).items():
            self.policy.load_state_dict(weights)
            self._offer(stage, checkpoint, found := self.validate(), step)
            state.start = found.as_json() if step == 0 else state.start
        self.policy.load_state_dict(current)
        if before is not None and not math.isclose(before, state.best_score or 0, rel_tol=1e-3):
            say(
                f"{stage.name}: its scores have changed, so the weights kept so far were scored "
                f"again: {state.best_score:.1f}, where they had {before:.1f}."
            )


def _copy_of(policy: Any) -> Weights:
    return {key: tensor.to("cpu", copy=True) for key, tensor in policy.state_dict().items()}


def check_shares(stage: Stage, examples: int, processes: int) -> None:
    if (fewest := examples // steps_per_epoch(examples, stage.batch_size)) < processes:
        raise InputError(
            f"{stage.name}: a batch of {fewest} cannot be shared among {processes} processes. "
            "Raise batch_size, or start fewer."
        )
