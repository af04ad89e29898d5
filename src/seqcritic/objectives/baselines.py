"""What to subtract from a reward. It must not depend on the sample that it is subtracted from."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seqcritic.data.batches import Sequences
from seqcritic.models.policy import DecoderOutput
from seqcritic.objectives.rollout import Rollout, Search
from seqcritic.objectives.schedule import Schedule, value_at
from seqcritic.search.beam import beam_search
from seqcritic.search.sampling import greedy
from seqcritic.search.state import Hypotheses, check_finite


class Estimate(NamedTuple):
    """What a baseline gives."""

    values: Tensor  # [inputs, samples, 1] or [inputs, samples, time]; axes of size 1 broadcast
    loss: Tensor | None = None  # Trains the baseline itself, summed over rows.


class Baseline(nn.Module):
    """What to subtract from rewards. A module: its state is checkpointed, and it may be trained."""

    reads_hidden_states = False
    reads_whole_batch = False  # If so, each step begins with a call of `begin`.

    def begin(self, rewards: Tensor) -> None:
        """Of all the step's samples, from every micro-batch and process: [rows], on the CPU."""

    def search(self, search: Search) -> Sequences | None:
        """An output for each input, if it wants their rewards."""
        return None

    def forward(self, rollout: Rollout) -> Estimate:
        raise NotImplementedError


class NoBaseline(Baseline):
    def forward(self, rollout: Rollout) -> Estimate:
        return Estimate(rollout.rewards.new_zeros(1, 1, 1))


class Searching(Baseline):
    def forward(self, rollout: Rollout) -> Estimate:
        assert rollout.searched is not None
        return Estimate(rollout.searched.to(rollout.rewards).view(-1, 1, 1))


class Greedy(Searching):
    """The reward of the greedy output: self-critical training proper (Rennie et al., 2017)."""

    def search(self, search: Search) -> Sequences:
        return _found_by(greedy, search)


class Beam(Searching):
    """The reward of the beam-search output."""

    def __init__(self, beam_size: Schedule | float = 3, length_penalty: float = 0.0) -> None:
        super().__init__()
        self.size, self.length_penalty = beam_size, length_penalty

    def search(self, search: Search) -> Sequences:
        size = round(value_at(self.size, search.progress.fraction))
        return _found_by(beam_search, search, beam_size=size, length_penalty=self.length_penalty)


class LeaveOneOut(Baseline):
    """The mean reward of the input's other samples (Luo, 2020)."""

    def forward(self, rollout: Rollout) -> Estimate:
        first, samples = rollout.rewards[:, :1], rollout.rewards.size(1)
        _check_others(samples)
        # Measured from the first, so that equal rewards give advantages of exactly 0.
        offsets = rollout.rewards - first
        means = first + (offsets.sum(1, keepdim=True) - offsets) / (samples - 1)
        return Estimate(means[..., None])


class BatchMean(Baseline):
    """The mean reward of the batch's other samples."""

    reads_whole_batch = True

    def begin(self, rewards: Tensor) -> None:
        _check_others(len(rewards))
        self._total, self._others = rewards.sum().item(), len(rewards) - 1

    def forward(self, rollout: Rollout) -> Estimate:
        return Estimate((self._total - rollout.rewards[..., None]) / self._others)


class MovingAverage(Baseline):
    """An average of earlier batches' rewards."""

    reads_whole_batch = True
    average: Tensor

    def __init__(self, momentum: float = 0.9) -> None:
        super().__init__()
        self.momentum = momentum
        self.register_buffer("average", torch.zeros(1, 1, 1))

    def begin(self, rewards: Tensor) -> None:
        self._before = self.average.clone()  # What is subtracted must not hold these samples.
        self.average.lerp_(rewards.mean().to(self.average), 1 - self.momentum)

    def forward(self, rollout: Rollout) -> Estimate:
        return Estimate(self._before)


class Critic(Baseline):
    """Predicts the reward from the decoder's state before each token (Ranzato et al., 2016)."""

    reads_hidden_states = True

    def __init__(self, hidden_width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(hidden_width))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, rollout: Rollout) -> Estimate:
        assert rollout.forced is not None
        rewards = rollout.rewards
        values, errors = self.predict(rollout.forced, rewards.flatten(), rollout.sequences.mask)
        return Estimate(values.view(*rewards.shape, -1), errors.sum())

    def predict(
        self, forced: DecoderOutput, rewards: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Values, [rows, time], and each row's mean squared error within the mask."""
        # Detached: fitting the critic must not move the generator.
        values = ((forced.hidden.detach() * self.weight).sum(1) + self.bias)[forced.at]
        errors = (values - rewards[:, None]).square().where(mask, 0.0)
        return values.detach(), errors.sum(1) / mask.sum(1).clamp(min=1)


# A constructor is given the stage's keys that it names, and `hidden_width` and `length_penalty`.
BASELINES: dict[str, type[Baseline]] = {
    "none": NoBaseline,
    "greedy": Greedy,
    "beam": Beam,
    "leave-one-out": LeaveOneOut,
    "batch-mean": BatchMean,
    "moving-average": MovingAverage,
    "critic": Critic,
}


def _found_by(method: Callable[..., Hypotheses], search: Search, **options: float) -> Sequences:
    found = method(
        search.policy,
        search.batch,
        search.max_length,
        constraints=search.constraints,
        encoded=search.encoded,
        **options,
    )
    check_finite(found.scores)
    return found.sequences


def _check_others(samples: int) -> None:
    if samples < 2:
        raise ValueError("A mean of the other samples needs 2 or more samples, got 1.")
