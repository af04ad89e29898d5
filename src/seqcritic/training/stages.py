"""A stage's recipe keys, and the objective that they describe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from seqcritic.formats.example import Example
from seqcritic.metrics.names import Factories, one_metric
from seqcritic.models.policy import Policy
from seqcritic.objectives import baselines
from seqcritic.objectives.base import Objective
from seqcritic.objectives.cross_entropy import CrossEntropy, WithCrossEntropy
from seqcritic.objectives.schedule import Schedule, extremes
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.rewards.metric import MetricReward
from seqcritic.search.decoding import MAX_BEAM_SIZE, Decoding
from seqcritic.settings import Settings


def _checked_mix(weights: dict[str, float]) -> dict[str, float]:
    mix = {one_metric(name): weight for name, weight in weights.items()}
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
    examples: Sequence[Example]  # The training split.
    decoding: Decoding
    metrics: Factories | None = None  # Those that need more than references.


class Stage(Settings):
    """What the trainer reads. A subclass adds its method's keys and builds its objective."""

    needs_trained_model: ClassVar[bool] = True

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    objective: str
    epochs: int = Field(ge=1)
    max_steps: int | None = Field(default=None, ge=1)
    batch_size: int = Field(default=32, ge=1)
    learning_rate: float = Field(gt=0)
    warmup: float = Field(default=0.05, ge=0, le=1)
    decay: Literal["cosine", "linear", "none"] = "cosine"
    weight_decay: float = Field(default=0.0, ge=0)
    clip_norm: float = Field(default=1.0, gt=0)
    checkpoint_every: int = Field(default=200, ge=1)
    validate_every: int | None = Field(default=None, ge=1)  # None: once an epoch
    select_by: Mix | None = None

    @property
    def selection(self) -> dict[str, float]:
        """The mix of validation scores that chooses the checkpoint."""
        return self.select_by or {"cider-d": 1.0}

    @property
    def metrics(self) -> list[str]:
        return list(self.selection)

    def build(self, context: Context) -> Objective:
        raise NotImplementedError


class CrossEntropyStage(Stage):
    needs_trained_model: ClassVar[bool] = False

    epochs: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.1, ge=0)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)

    def build(self, context: Context) -> Objective:
        return CrossEntropy(self.label_smoothing)


class SelfCriticalStage(Stage):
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
    reward: Mix = Field(default={"cider-d": 1.0})
    reward_eos: bool = True
    cross_entropy: float = Field(default=0.0, ge=0)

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

    @property
    def selection(self) -> dict[str, float]:
        return self.select_by or self.reward

    @property
    def metrics(self) -> list[str]:
        return [*self.selection, *self.reward]

    def build(self, context: Context) -> Objective:
        policy, decoding = context.policy, context.decoding
        assert decoding.max_length is not None
        objective = SelfCritical(
            MetricReward(context.examples, self.reward, self.reward_eos, context.metrics),
            decoding.max_length,
            self._baseline(policy, decoding),
            self.samples,
            self.temperature,
            self.entropy_bonus,
        )
        return WithCrossEntropy(objective, self.cross_entropy) if self.cross_entropy else objective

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


STAGES: dict[str, type[Stage]] = {
    "cross-entropy": CrossEntropyStage,
    "self-critical": SelfCriticalStage,
}
