"""Scheduled sampling (Bengio et al., 2015): cross-entropy after some of the model's own guesses."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import Policy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.objectives.cross_entropy import (
    LABEL_SMOOTHING,
    WEIGHT_DECAY,
    CrossEntropy,
    references_of,
)
from seqcritic.objectives.later_stages import LaterStage
from seqcritic.objectives.schedule import Schedule, between, value_at
from seqcritic.objectives.stage import Context
from seqcritic.search import sampling
from seqcritic.search.state import DecodingState, generable, searching


class ScheduledSampling(CrossEntropy):
    """Each token is fed as it is in the reference with probability `gold`. Targets never change.

    Guesses come from one teacher-forced pass (Mihaylova and Martins, 2019) or, if `sequential`,
    each after the guesses before it.
    """

    def __init__(
        self,
        gold: Schedule | float,
        argmax: bool = False,
        sequential: bool = False,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(label_smoothing)
        self.gold, self.argmax, self.sequential = gold, argmax, sequential

    def chunk(self, policy: Policy, batch: Batch, progress: Progress) -> Chunk:
        gold = references_of(policy, batch)
        noise = sampling.row_noise(batch, gold.batch_index, 2 * gold.tokens.size(1), progress.seed)
        fed_back = replace(gold, lengths=gold.lengths - 1).mask  # The last token is never fed.
        guessed = fed_back & (noise[:, 0::2] >= value_at(self.gold, progress.fraction))

        policy.train()
        encoded, fed = policy.encode(batch), replace(gold, tokens=gold.tokens.clone())
        if guessed.any():
            with searching(policy):
                guess = self._guess_in_turn if self.sequential else self._guess_at_once
                guess(policy, batch, encoded, fed, guessed, noise[:, 1::2])
        chunk = self.scored(policy, policy.teacher_force(encoded, fed), gold)
        chunk.statistics["guessed"] = (100 * int(guessed.sum()), max(int(fed_back.sum()), 1))
        return chunk

    def _guess_at_once(
        self,
        policy: Policy,
        batch: Batch,
        encoded: Any,
        fed: Sequences,  # Changed in place.
        guessed: Tensor,  # [rows, time]
        noise: Tensor,  # [rows, time]
    ) -> None:
        forced = policy.teacher_force(encoded, fed)
        prefixes = forced.at[guessed]
        logits = forced.logits(prefixes)[: len(prefixes)]
        fed.tokens[guessed] = self._choose(policy, logits, noise[guessed])

    def _guess_in_turn(
        self,
        policy: Policy,
        batch: Batch,
        encoded: Any,
        fed: Sequences,
        guessed: Tensor,
        noise: Tensor,
    ) -> None:
        left = guessed.flip(1).cumsum(1).flip(1)  # A row stops at its last guess.
        rows = left[:, 0].nonzero()[:, 0]
        state = DecodingState(policy, batch, encoded, 1, guessed.size(1), (), fed.batch_index[rows])
        for time in range(guessed.size(1)):
            is_guess = guessed[rows, time]
            logits = state.step()[is_guess]
            fed.tokens[rows[is_guess], time] = self._choose(
                policy, logits, noise[rows[is_guess], time]
            )
            if not len(going := left[rows, time + 1].nonzero()[:, 0]):
                break
            rows = rows[going]
            state.advance(going, fed.tokens[rows, time])

    def _choose(self, policy: Policy, logits: Tensor, noise: Tensor) -> Tensor:
        logits = generable(logits, policy.tokenizer.banned)
        if self.argmax:
            return logits.max(1).indices
        return sampling.draw(logits.softmax(1).cumsum_(1), noise)


class ScheduledSamplingStage(LaterStage):
    needs_probabilities: ClassVar[bool] = True

    epochs: int = Field(default=3, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0)
    weight_decay: float = Field(default=WEIGHT_DECAY, ge=0)
    label_smoothing: float = Field(default=LABEL_SMOOTHING, ge=0, lt=1)
    gold: Annotated[float | Schedule, between(0, 1)] = Schedule(start=1.0, end=0.75)
    guess: Literal["sample", "argmax"] = "sample"
    form: Literal["two-pass", "sequential"] = "two-pass"

    def method(self, context: Context) -> Objective:
        argmax, sequential = self.guess == "argmax", self.form == "sequential"
        return ScheduledSampling(self.gold, argmax, sequential, self.label_smoothing)
