"""A stage's recipe keys, and the objective that they describe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from seqcritic.formats.example import Example
from seqcritic.formats.tasks import CAPTIONS, Task
from seqcritic.metrics.registry import needs_references, one_metric
from seqcritic.metrics.selection import LAST, LOSS, NOT_METRICS
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.policy import MAX_LENGTH, Policy, frozen_copy
from seqcritic.objectives import baselines
from seqcritic.objectives.base import Objective
from seqcritic.objectives.beam_optimization import BeamOptimization
from seqcritic.objectives.cross_entropy import CrossEntropy, WithCrossEntropy
from seqcritic.objectives.mixer import Mixer
from seqcritic.objectives.schedule import Schedule, extremes, value_at
from seqcritic.objectives.scheduled_sampling import ScheduledSampling
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.rewards.base import Reward
from seqcritic.rewards.metric import MetricReward
from seqcritic.search.constraints import Constraint
from seqcritic.search.decoding import MAX_BEAM_SIZE, Decoding
from seqcritic.settings import Settings
from seqcritic.training.ratings import Ratings


def _checked_mix(weights: dict[str, float]) -> dict[str, float]:
    mix = {n if n in NOT_METRICS else one_metric(n): weight for n, weight in weights.items()}
    if (alone := mix.keys() & {LAST, LOSS}) and list(mix.values()) != [1.0]:
        raise ValueError(f"{min(alone)} stands alone, with no weight")
    if not any(mix.values()):
        raise ValueError("needs a metric with a weight other than 0")
    return mix


def _between(low: float, high: float) -> AfterValidator:
    def check(setting: Schedule | float) -> Schedule | float:
        if not low <= extremes(setting)[0] <= extremes(setting)[1] <= high:
            raise ValueError(f"must stay between {low} and {high}")
        return setting

    return AfterValidator(check)


Mix = Annotated[
    dict[str, float],
    BeforeValidator(lambda value: {value: 1.0} if isinstance(value, str) else value),
    AfterValidator(_checked_mix),
]


@dataclass(frozen=True)
class Context:
    """What an objective may be built from."""

    policy: Policy
    examples: Sequence[Example]  # The training split; none with ratings alone.
    decoding: Decoding
    metrics: MetricOptions | None = None
    constraints: Sequence[Constraint] = ()  # The task's, and the user's.
    ratings: Ratings | None = None
    estimator: Callable[[bool], Reward] | None = None  # With an image-text model, or without.


class Stage(Settings):
    """What the trainer reads. A subclass adds its method's keys and builds its objective."""

    needs_trained_model: ClassVar[bool] = True
    needs_probabilities: ClassVar[bool] = False  # From the weights that it starts with.

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    objective: str
    epochs: int = Field(ge=1)
    max_steps: int | None = Field(default=None, ge=1)
    batch_size: int = Field(default=32, ge=1)
    micro_batch: int | None = Field(default=None, ge=1)
    learning_rate: float = Field(gt=0)
    warmup: float = Field(default=0.05, ge=0, le=1)
    decay: Literal["cosine", "linear", "none"] = "cosine"
    weight_decay: float = Field(default=0.0, ge=0)
    clip_norm: float = Field(default=1.0, gt=0)
    average: float = Field(default=0.0, ge=0, le=1)
    checkpoint_every: int = Field(default=200, ge=1)
    validate_every: int | None = Field(default=None, ge=1)  # None: once an epoch
    select_by: Mix | None = None

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """Those that depend on the task."""
        return {"select_by": {task.goal: 1.0}}

    @classmethod
    def pretrained_defaults(cls, lora: bool) -> dict[str, Any]:
        """A pretrained model is larger, and has more to lose."""
        rate = 1e-4 if lora else 2e-5
        return {"epochs": 1, "batch_size": 8, "learning_rate": rate, "weight_decay": 0.0}

    @property
    def needs_references(self) -> bool:
        return True

    def fit(self, lengths: Sequence[int]) -> None:
        """Fill in keys that follow from the training references' lengths in tokens, ascending."""

    @property
    def selection(self) -> dict[str, float]:
        """The mix of validation scores that chooses the checkpoint."""
        assert self.select_by is not None
        return self.select_by

    @property
    def metrics(self) -> list[str]:
        return [name for name in self.selection if name not in NOT_METRICS]

    def examples(self, context: Context) -> Sequence[Example]:
        """What an epoch passes over."""
        return context.examples

    def build(self, context: Context) -> Objective:
        raise NotImplementedError


class CrossEntropyStage(Stage):
    needs_trained_model: ClassVar[bool] = False

    epochs: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.1, ge=0)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)

    @classmethod
    def pretrained_defaults(cls, lora: bool) -> dict[str, Any]:
        own = {"epochs": 2, "batch_size": 16, "learning_rate": 5e-4 if lora else 1e-4}
        return super().pretrained_defaults(lora) | own | {"label_smoothing": 0.0}

    def build(self, context: Context) -> Objective:
        return CrossEntropy(self.label_smoothing)


class LaterStage(Stage):
    """One that refines a trained model, and can keep some plain cross-entropy beside its loss."""

    cross_entropy: float = Field(default=0.0, ge=0)

    def build(self, context: Context) -> Objective:
        objective = self.method(context)
        return WithCrossEntropy(objective, self.cross_entropy) if self.cross_entropy else objective

    def method(self, context: Context) -> Objective:
        raise NotImplementedError


class ScheduledSamplingStage(LaterStage):
    needs_probabilities: ClassVar[bool] = True

    epochs: int = Field(default=3, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0)
    weight_decay: float = Field(default=0.1, ge=0)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    gold: Annotated[float | Schedule, _between(0, 1)] = Schedule(start=1.0, end=0.75)
    guess: Literal["sample", "argmax"] = "sample"
    form: Literal["two-pass", "sequential"] = "two-pass"

    @classmethod
    def pretrained_defaults(cls, lora: bool) -> dict[str, Any]:
        return super().pretrained_defaults(lora) | {"label_smoothing": 0.0}

    def method(self, context: Context) -> Objective:
        argmax, sequential = self.guess == "argmax", self.form == "sequential"
        return ScheduledSampling(self.gold, argmax, sequential, self.label_smoothing)


class RewardStage(LaterStage):
    needs_probabilities: ClassVar[bool] = True

    reward: Mix
    reward_eos: bool = True

    @model_validator(mode="after")
    def _eos_is_read(self) -> Self:
        if not (
            self.reward_eos or needs_references(n for n in self.reward if n not in NOT_METRICS)
        ):
            raise ValueError("reward_eos has no effect on this reward. Leave it out")
        return self

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        # A translation has few right answers, and a converged model much to lose.
        gentler = {} if task is CAPTIONS else {"learning_rate": 3e-5, "epochs": 1}
        return {"reward": {task.goal: 1.0}, **gentler}

    @property
    def selection(self) -> dict[str, float]:
        return self.select_by or self.reward

    @property
    def metrics(self) -> list[str]:
        return [*super().metrics, *(name for name in self.reward if name not in NOT_METRICS)]

    def _reward(self, context: Context) -> MetricReward:
        return MetricReward(context.examples, self.reward, self.reward_eos, context.metrics)


class SelfCriticalStage(RewardStage):
    epochs: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=1.5e-4, gt=0)
    baseline: Literal[
        "none", "greedy", "beam", "leave-one-out", "batch-mean", "moving-average", "critic"
    ] = "leave-one-out"
    beam_size: Annotated[int | Schedule, _between(1, MAX_BEAM_SIZE)] | None = None
    momentum: float | None = Field(default=None, ge=0, lt=1)
    samples: int = Field(default=10, ge=1, le=MAX_BEAM_SIZE)
    temperature: Annotated[float | Schedule, _between(0.001, 1000)] = 1.0
    entropy_bonus: Annotated[float | Schedule, _between(0, 1000)] = 0.0
    kl: Annotated[float | Schedule, _between(0, 1000)] = 0.0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        own: dict[str, Any] = {"beam": {"beam_size": 3}, "moving-average": {"momentum": 0.9}}
        choice = f"the {self.baseline} baseline"
        self.only_for(choice, own.get(self.baseline, {}), among=["beam_size", "momentum"])
        if self.samples == 1 and self.baseline == "leave-one-out":
            raise ValueError(f"{choice} needs 2 or more samples. Raise samples, or use greedy")
        # Batches are evened out, so with a batch_size of 3 or more none has a single input.
        if self.samples == 1 and self.batch_size < 3 and self.baseline == "batch-mean":
            raise ValueError(f"{choice} needs other samples. Raise samples or batch_size")
        return self

    @classmethod
    def pretrained_defaults(cls, lora: bool) -> dict[str, Any]:
        return super().pretrained_defaults(lora) | {"samples": 4}

    @property
    def needs_references(self) -> bool:
        return bool(self.cross_entropy) or LOSS in self.selection or needs_references(self.metrics)

    def method(self, context: Context) -> Objective:
        return SelfCritical(
            self._reward(context),
            context.decoding.max_length,
            self._baseline(context.policy, context.decoding),
            self.samples,
            self.temperature,
            self.entropy_bonus,
            context.constraints,
            self.kl,
            frozen_copy(context.policy) if self.kl else None,
        )

    def _baseline(self, policy: Policy, decoding: Decoding) -> baselines.Baseline:
        if self.beam_size is not None:
            return baselines.Beam(self.beam_size, decoding.length_penalty or 0.0)
        if self.momentum is not None:
            return baselines.MovingAverage(self.momentum)
        if self.baseline == "critic":
            return baselines.Critic(policy.hidden_width)
        return {
            "none": baselines.NoBaseline,
            "greedy": baselines.Greedy,
            "leave-one-out": baselines.LeaveOneOut,
            "batch-mean": baselines.BatchMean,
        }[self.baseline]()


class MixerStage(RewardStage):
    epochs: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=1.5e-4, gt=0)
    forced: Annotated[int | Schedule, _between(0, MAX_LENGTH)] | None = None  # None: from the data
    delta: int = Field(default=3, ge=1)
    forced_weight: float = Field(default=0.3, ge=0)

    def fit(self, lengths: Sequence[int]) -> None:
        if self.forced is None:
            # From the longest reference, the first rounds would sample next to nothing.
            usual = lengths[len(lengths) * 3 // 4] - 1
            self.forced = Schedule(start=float(usual), end=0.0, over=0.8)

    def method(self, context: Context) -> Objective:
        assert self.forced is not None
        return Mixer(
            self._reward(context),
            context.decoding.max_length,
            baselines.Critic(context.policy.hidden_width),
            self.forced,
            self.delta,
            self.forced_weight,
            context.constraints,
        )


class BeamOptimizationStage(LaterStage):
    epochs: int = Field(default=2, ge=1)
    learning_rate: float = Field(default=3e-4, gt=0)
    beam_size: Annotated[int | Schedule, _between(2, MAX_BEAM_SIZE)] = Schedule(
        start=2.0, end=6.0, over=0.5
    )
    cost: Literal["0/1", "1-bleu"] = "0/1"
    scoring: Literal["last", "sum"] = "sum"
    constrained: bool = True

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        free = {"cost": "1-bleu", "learning_rate": 1e-4 if task is CAPTIONS else 5e-5}
        return super().defaults(task) | ({} if task.constrained else free)

    @model_validator(mode="after")
    def _has_no_loss(self) -> Self:
        if LOSS in (self.select_by or ()):
            raise ValueError(f"{LOSS} needs probabilities, and this stage gives none. Use a metric")
        return self

    @property
    def test_beam_size(self) -> int:
        """Training pushes the reference above the last of its beam, so one fewer will hold it."""
        return round(value_at(self.beam_size, 1.0)) - 1

    def method(self, context: Context) -> Objective:
        constraints = context.constraints if self.constrained else ()
        return BeamOptimization(self.beam_size, self.cost == "1-bleu", constraints, self.scoring)


STAGES: dict[str, type[Stage]] = {
    "cross-entropy": CrossEntropyStage,
    "scheduled-sampling": ScheduledSamplingStage,
    "self-critical": SelfCriticalStage,
    "mixer": MixerStage,
    "beam-optimization": BeamOptimizationStage,
}
