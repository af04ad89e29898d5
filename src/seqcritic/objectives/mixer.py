"""MIXER (Ranzato et al., 2016): cross-entropy on a reference's start, REINFORCE on the rest."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from seqcritic.data.batches import Batch, Sequences
from seqcritic.data.ratings import Ratings
from seqcritic.models.policy import MAX_LENGTH, Policy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.objectives.baselines import Critic
from seqcritic.objectives.cross_entropy import references_of, row_shares
from seqcritic.objectives.later_stages import RewardStage
from seqcritic.objectives.losses import reinforce_loss, sampled_log_probs, token_log_probs
from seqcritic.objectives.rollout import rewarded_together, rewards_of
from seqcritic.objectives.schedule import Schedule, between, value_at
from seqcritic.objectives.stage import Context
from seqcritic.rewards.base import Reward
from seqcritic.search.constraints import Constraint
from seqcritic.search.sampling import complete
from seqcritic.search.state import Hypotheses

DELTA, FORCED_WEIGHT = 3, 0.3


class _Drawn(NamedTuple):
    rows: Sequences  # One for each reference: its forced start, and then the sample.
    going: Tensor  # [rows], False where the reference ended within the forced part
    sampled: Hypotheses | None  # Those that went on.


class Mixer(Objective):
    """The first `forced` tokens, rounded down to a multiple of `delta`, are the reference's.

    Their negative log-probability counts `forced_weight` times. The rest is sampled, once for
    each reference, and the reward is that of the whole output.
    """

    def __init__(
        self,
        reward: Reward,
        max_length: int | None,
        critic: Critic,
        forced: Schedule | float,
        delta: int = DELTA,
        forced_weight: float = FORCED_WEIGHT,
        constraints: Sequence[Constraint] = (),
    ) -> None:
        super().__init__()
        self.reward, self.max_length, self.critic = reward, max_length, critic
        self.forced, self.delta, self.forced_weight = forced, delta, forced_weight
        self.constraints = constraints

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        split = int(value_at(self.forced, progress.fraction)) // self.delta * self.delta
        split = min(split, self.max_length or split)
        policy.train(False)  # The gradient must be that of the distribution that was sampled.
        for parts, encoded in rewarded_together(policy, batch, progress, self.reward):
            drawn = [self._draw(policy, part, progress, encoded, split) for part in parts]
            sampled = [each.rows[each.going] for each in drawn]
            rewards = rewards_of(sampled, parts, policy, self.reward, progress)
            for part, each, earned in zip(parts, drawn, rewards, strict=True):
                part_encoded = policy.encode(part) if encoded is None else encoded
                yield self._learn(policy, part, part_encoded, each, earned, split)

    def _draw(
        self, policy: Policy, batch: Batch, progress: Progress, encoded: Any, split: int
    ) -> _Drawn:
        gold = references_of(policy, batch)
        rows = Sequences(gold.tokens[:, :split], gold.lengths.clamp(max=split), gold.batch_index)
        # A reference that ends within the forced part gets cross-entropy alone.
        going = (gold.lengths > split) & (split != self.max_length)
        if not going.any():
            return _Drawn(rows, going, None)
        drawn = complete(
            policy,
            batch,
            rows[going],
            self.max_length,
            seed=progress.seed,
            constraints=self.constraints,
            encoded=encoded,
        )
        tokens = F.pad(rows.tokens, (0, drawn.sequences.tokens.size(1) - split))
        tokens[going], rows.lengths[going] = drawn.sequences.tokens, drawn.sequences.lengths
        return _Drawn(Sequences(tokens, rows.lengths, rows.batch_index), going, drawn)

    def _learn(
        self,
        policy: Policy,
        batch: Batch,
        encoded: Any,
        completed: _Drawn,
        earned: Tensor,
        split: int,
    ) -> Chunk:
        rows, going, drawn = completed
        forced = policy.teacher_force(encoded, rows)
        shares = row_shares(rows, forced.weight)
        given = rows.mask & (torch.arange(rows.tokens.size(1), device=batch.device) < split)
        loss, statistics = forced.hidden.new_zeros(()), {"forced": (float(split), 1.0)}
        if split:
            log_probs, _ = token_log_probs(forced, rows, where=given)
            loss = loss - self.forced_weight * (shares * log_probs.sum(1)).sum()
            statistics["cross_entropy"] = (-log_probs.sum().item(), int(given.sum()))
        if drawn:
            count = len(drawn.sequences)
            sampled, rewards = rows.mask & ~given, drawn.log_probs.new_zeros(len(rows))
            rewards[going] = earned.to(rewards)
            values, errors = self.critic.predict(forced, rewards, sampled)
            log_probs = sampled_log_probs(
                policy, batch, forced, rows, self.constraints, where=sampled
            )
            advantages = shares[:, None] * (rewards[:, None] - values)
            loss = loss + reinforce_loss(log_probs, advantages) + (shares * errors).sum()
            statistics |= {
                "reward": (100 * rewards.sum().item(), count),
                "baseline_loss": (errors.sum().item(), count),
                "entropy": (-drawn.log_probs.sum().item(), int(sampled.sum())),
                "length": (int(drawn.sequences.lengths.sum()), count),
            }
        return Chunk(loss, len(batch), statistics)


class MixerStage(RewardStage):
    forced: Annotated[int | Schedule, between(0, MAX_LENGTH)] | None = None  # None: from the data
    delta: int = Field(default=DELTA, ge=1)
    forced_weight: float = Field(default=FORCED_WEIGHT, ge=0)

    def keys_from_data(self, lengths: Sequence[int], ratings: Ratings | None) -> dict[str, Any]:
        if self.forced is not None:
            return {}
        # From the longest reference, the first rounds would sample next to nothing.
        usual = lengths[len(lengths) * 3 // 4] - 1
        return {"forced": Schedule(start=float(usual), end=0.0, over=0.8)}

    @property
    def needs_references(self) -> bool:
        return True

    def method(self, context: Context) -> Objective:
        assert self.forced is not None
        return Mixer(
            self._reward(context),
            context.decoding.max_length,
            Critic(context.policy.hidden_width),
            self.forced,
            self.delta,
            self.forced_weight,
            context.constraints,
        )
