"""REINFORCE with a baseline: raise the expected reward of the model's own samples."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import torch
from pydantic import AfterValidator, Field, model_validator
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.models.policy import Policy, frozen_copy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.objectives.baselines import BASELINES, Baseline, LeaveOneOut
from seqcritic.objectives.later_stages import RewardStage
from seqcritic.objectives.losses import reinforce_loss, sampled_log_probs
from seqcritic.objectives.rollout import Rollout, Search, rewarded_together, rewards_of
from seqcritic.objectives.schedule import Schedule, between, value_at
from seqcritic.objectives.stage import Context
from seqcritic.plugins import is_plugin
from seqcritic.rewards.base import Reward
from seqcritic.search.constraints import Constraint
from seqcritic.search.decoding import MAX_BEAM_SIZE
from seqcritic.search.sampling import sample
from seqcritic.search.state import Hypotheses, searching
from seqcritic.settings import parameters_of

SAMPLES = 10


class _Drawn(NamedTuple):
    sequences: Sequences
    rewards: Tensor  # [inputs, samples], with the bonus and the penalty
    searched: Tensor | None  # [inputs], of the baseline's own outputs
    statistics: dict[str, tuple[float, float]]


class SelfCritical(Objective):
    """Self-critical training, or REINFORCE with any other baseline.

    Follows the gradient of E[reward + entropy_bonus × nats per token] - kl × KL(model ‖ reference).
    `reference_policy` is frozen, and is needed for `kl` alone.
    """

    def __init__(
        self,
        reward: Reward,
        max_length: int | None,
        baseline: Baseline | None = None,
        samples: int = SAMPLES,
        temperature: Schedule | float = 1.0,
        entropy_bonus: Schedule | float = 0.0,
        constraints: Sequence[Constraint] = (),
        kl: Schedule | float = 0.0,
        reference_policy: Policy | None = None,
    ) -> None:
        super().__init__()
        if kl and reference_policy is None:
            raise ValueError("kl needs a reference_policy.")
        self.reward, self.max_length, self.samples = reward, max_length, samples
        self.baseline, self.constraints = baseline or LeaveOneOut(), constraints
        self.temperature, self.entropy_bonus, self.kl = temperature, entropy_bonus, kl
        # In a tuple, so that it is neither trained nor checkpointed.
        self._reference = (reference_policy if kl else None,)

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        # No dropout: the gradient must be that of the distribution that was sampled.
        policy.train(False)
        whole = self.baseline.reads_whole_batch
        for parts, encoded in rewarded_together(policy, batch, progress, self.reward, whole):
            drawn = self._draw(policy, parts, progress, encoded)
            if whole:
                local = torch.cat([each.rewards.flatten().cpu() for each in drawn])
                self.baseline.begin(torch.cat(progress.distributed.all_gather(local)))
            for part, each in zip(parts, drawn, strict=True):
                yield self._learn(
                    policy,
                    part,
                    progress,
                    policy.encode(part) if encoded is None else encoded,
                    each,
                )

    def _draw(
        self, policy: Policy, parts: Sequence[Batch], progress: Progress, encoded: Any
    ) -> list[_Drawn]:
        sampled, searched = [], []
        for part in parts:
            with searching(policy):
                part_encoded = policy.encode(part) if encoded is None else encoded
            sampled.append(
                sample(
                    policy,
                    part,
                    self.max_length,
                    samples=self.samples,
                    temperature=value_at(self.temperature, progress.fraction),
                    seed=progress.seed,
                    constraints=self.constraints,
                    encoded=part_encoded,
                )
            )
            search = Search(policy, part, part_encoded, progress, self.max_length, self.constraints)
            if (found := self.baseline.search(search)) is not None:
                searched.append(found)
        score = partial(
            rewards_of, parts=parts, policy=policy, reward=self.reward, progress=progress
        )
        earned = score([each.sequences for each in sampled])
        each = zip_longest(parts, sampled, earned, score(searched) if searched else ())
        return [self._shaped(*columns, progress) for columns in each]

    def _shaped(
        self,
        batch: Batch,
        drawn: Hypotheses,
        earned: Tensor,
        searched: Tensor | None,
        progress: Progress,
    ) -> _Drawn:
        """With the entropy bonus and the KL penalty."""
        temperature = value_at(self.temperature, progress.fraction)
        sequences, (reference_policy,) = drawn.sequences, self._reference
        rows = len(sequences)
        tokens = int(sequences.lengths.sum())
        earned = earned.to(drawn.log_probs)
        statistics: dict[str, tuple[float, float]] = {
            "reward": (100 * earned.sum().item(), rows),
            "entropy": (-drawn.log_probs.sum().item(), tokens),
            "length": (tokens, rows),
            "temperature": (temperature, 1),
        }
        # Per token, or babbling on to the length limit would earn the most. The bonus itself
        # depends on the model, and differentiating it gives the 1.
        surprise = -(drawn.log_probs + 1) / sequences.lengths
        rewards = earned + value_at(self.entropy_bonus, progress.fraction) * surprise
        if reference_policy is not None:
            with searching(reference_policy):
                forced = reference_policy.teacher_force(reference_policy.encode(batch), sequences)
                at_reference = sampled_log_probs(
                    reference_policy, batch, forced, sequences, self.constraints, temperature
                )
            drift = drawn.log_probs - at_reference.sum(1)
            rewards = rewards - value_at(self.kl, progress.fraction) * drift
            statistics["kl"] = (drift.sum().item(), rows)
        return _Drawn(sequences, rewards.view(len(batch), self.samples), searched, statistics)

    def _learn(
        self, policy: Policy, batch: Batch, progress: Progress, encoded: Any, drawn: _Drawn
    ) -> Chunk:
        sequences, rewards, searched, statistics = drawn
        rows, forced = len(sequences), None
        if self.baseline.reads_hidden_states:
            forced = policy.teacher_force(encoded, sequences)
        estimate = self.baseline(Rollout(sequences, rewards, forced, searched))
        advantages = (rewards[..., None] - estimate.values).flatten(0, 1)  # [rows, 1 or time]
        per_row = 100 * (advantages * sequences.mask).sum(1) / sequences.lengths
        statistics["advantage"] = (per_row.sum().item(), rows)
        statistics["advantage_std"] = (rows * per_row.std(correction=0).item(), rows)

        if forced is None:
            # A zero advantage has no gradient. One row stays, so that there always is a graph.
            needed = advantages.any(1)
            needed[0] = True
            sequences, advantages = sequences[needed], advantages[needed]
            forced = policy.teacher_force(encoded, sequences)
        temperature = value_at(self.temperature, progress.fraction)
        log_probs = sampled_log_probs(
            policy, batch, forced, sequences, self.constraints, temperature
        )
        loss = reinforce_loss(log_probs, advantages)
        if estimate.loss is not None:
            loss = loss + estimate.loss
            statistics["baseline_loss"] = (estimate.loss.item(), rows)
        return Chunk(loss / self.samples, len(batch), statistics)


def _known_baseline(name: str) -> str:
    if name not in BASELINES and not is_plugin(name):
        raise ValueError(f"should be module:Name or one of {', '.join(map(repr, BASELINES))}")
    return name


class SelfCriticalStage(RewardStage):
    groups: ClassVar[tuple[str, ...]] = ("stage", "reward", "self-critical")
    plugin_key: ClassVar[str] = "baseline"
    plugin_base: ClassVar[type] = Baseline
    supplied: ClassVar[tuple[str, ...]] = ("hidden_width",)

    baseline: Annotated[str, AfterValidator(_known_baseline)] = "leave-one-out"
    beam_size: Annotated[int | Schedule, between(1, MAX_BEAM_SIZE)] | None = None
    momentum: float | None = Field(default=None, ge=0, lt=1)
    samples: int = Field(default=SAMPLES, ge=1, le=MAX_BEAM_SIZE)
    temperature: Annotated[float | Schedule, between(0.001, 1000)] = 1.0
    entropy_bonus: Annotated[float | Schedule, between(0, 1000)] = 0.0
    kl: Annotated[float | Schedule, between(0, 1000)] = 0.0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        choice, kind = f"the {self.baseline} baseline", BASELINES.get(self.baseline, self.plugin)
        if kind:  # A stored run's own baseline is not imported.
            read = {key: each.default for key, each in parameters_of(kind).items()}
            self._completed(self.only_for(choice, read, among=["beam_size", "momentum"]))
        if self.samples == 1 and self.baseline == "leave-one-out":
            raise ValueError(f"{choice} needs 2 or more samples. Raise samples, or use greedy")
        # Batches are evened out, so with a batch_size of 3 or more none has a single input.
        if self.samples == 1 and self.batch_size < 3 and self.baseline == "batch-mean":
            raise ValueError(f"{choice} needs other samples. Raise samples or batch_size")
        return self

    def method(self, context: Context) -> Objective:
        return SelfCritical(
            self._reward(context),
            context.decoding.max_length,
            self._baseline(context),
            self.samples,
            self.temperature,
            self.entropy_bonus,
            context.constraints,
            self.kl,
            frozen_copy(context.policy) if self.kl else None,
        )

    def _baseline(self, context: Context) -> Baseline:
        if self.plugin:
            return self.build_plugin(hidden_width=lambda: context.policy.hidden_width)
        offered = {"length_penalty": context.decoding.length_penalty or 0.0, **vars(self)}
        offered["hidden_width"] = context.policy.hidden_width
        kind = BASELINES[self.baseline]
        return kind(**{k: offered[k] for k in parameters_of(kind) if k in offered})
