"""REINFORCE with a baseline: raise the expected reward of the model's own samples."""

from collections.abc import Iterator, Sequence

from seqcritic.data.batches import Batch
from seqcritic.models.policy import Policy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.objectives.baselines import Baseline, LeaveOneOut
from seqcritic.objectives.losses import reinforce_loss, sampled_log_probs
from seqcritic.objectives.rollout import Rollout, rewards_of
from seqcritic.objectives.schedule import Schedule, value_at
from seqcritic.rewards.base import Reward
from seqcritic.search.constraints import Constraint
from seqcritic.search.sampling import sample


class SelfCritical(Objective):
    """Follows the gradient of E[reward + entropy_bonus × an output's nats per token]."""

    def __init__(
        self,
        reward: Reward,
        max_length: int | None,
        baseline: Baseline | None = None,
        samples: int = 5,
        temperature: Schedule | float = 1.0,
        entropy_bonus: Schedule | float = 0.0,
        constraints: Sequence[Constraint] = (),
    ) -> None:
        super().__init__()
        self.reward, self.max_length, self.samples = reward, max_length, samples
        self.baseline, self.constraints = baseline or LeaveOneOut(), constraints
        self.temperature, self.entropy_bonus = temperature, entropy_bonus

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        temperature = value_at(self.temperature, progress.fraction)
        # No dropout: the gradient must be that of the distribution that was sampled.
        policy.train(False)
        encoded = policy.encode(batch)
        drawn = sample(
            policy,
            batch,
            self.max_length,
            samples=self.samples,
            temperature=temperature,
            seed=progress.seed,
            constraints=self.constraints,
            encoded=encoded,
        )
        sequences = drawn.sequences
        earned = rewards_of(sequences, policy, batch, self.reward).to(drawn.log_probs)
        # Per token, or babbling on to the length limit would earn the most. The bonus itself
        # depends on the model, and differentiating it gives the 1.
        surprise = -(drawn.log_probs + 1) / sequences.lengths
        rewards = earned + value_at(self.entropy_bonus, progress.fraction) * surprise
        rewards = rewards.view(len(batch), self.samples)

        forced = None
        if self.baseline.reads_hidden_states:
            forced = policy.teacher_force(encoded, sequences)
        estimate = self.baseline(
            Rollout(
                policy,
                batch,
                encoded,
                progress,
                self.reward,
                self.max_length,
                self.constraints,
                sequences,
                rewards,
                forced,
            )
        )
        advantages = (rewards[..., None] - estimate.values).flatten(0, 1)  # [rows, 1 or time]

        rows, tokens = len(sequences), int(sequences.lengths.sum())
        per_row = 100 * (advantages * sequences.mask).sum(1) / sequences.lengths
        statistics: dict[str, tuple[float, float]] = {
            "reward": (100 * earned.sum().item(), rows),
            "advantage": (per_row.sum().item(), rows),
            "advantage_std": (per_row.std(correction=0).item(), 1),
            "entropy": (-drawn.log_probs.sum().item(), tokens),
            "length": (tokens, rows),
            "temperature": (temperature, 1),
        }

        if forced is None:
            # A zero advantage has no gradient. One row stays, so that there always is a graph.
            needed = advantages.any(1)
            needed[0] = True
            sequences, advantages = sequences[needed], advantages[needed]
            forced = policy.teacher_force(encoded, sequences)
        log_probs = sampled_log_probs(
            policy, batch, forced, sequences, self.constraints, temperature
        )
        loss = reinforce_loss(log_probs, advantages)
        if estimate.loss is not None:
            loss = loss + estimate.loss
            statistics["baseline_loss"] = (estimate.loss.item(), rows)
        yield Chunk(loss / self.samples, len(batch), statistics)
