"""The recipe keys that every stage has, and what a stage builds its objective from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from seqcritic.data.ratings import Ratings
from seqcritic.formats.example import Example
from seqcritic.metrics.registry import one_metric
from seqcritic.metrics.selection import LAST, LOSS, NOT_METRICS
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.policy import Policy
from seqcritic.objectives.base import Objective
from seqcritic.rewards.base import Reward
from seqcritic.search.constraints import Constraint
from seqcritic.search.decoding import Decoding
from seqcritic.settings import Pluggable


def _checked_mix(weights: dict[str, float]) -> dict[str, float]:
    mix = {n if n in NOT_METRICS else one_metric(n): weight for n, weight in weights.items()}
    if (alone := mix.keys() & {LAST, LOSS}) and list(mix.values()) != [1.0]:
        raise ValueError(f"{min(alone)} stands alone, with no weight")
    if not any(mix.values()):
        raise ValueError("needs a metric with a weight other than 0")
    return mix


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


class Stage(Pluggable):
    """What the trainer reads. A subclass adds its method's keys and builds its objective."""

    needs_trained_model: ClassVar[bool] = True
    needs_probabilities: ClassVar[bool] = False  # From the weights that it starts with.
    generates: ClassVar[bool] = True  # In training.
    # The names under which a task or a model source may give it other defaults; the last one wins.
    groups: ClassVar[tuple[str, ...]] = ("stage",)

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
    def defaults(cls, goal: str) -> dict[str, Any]:
        """Those that follow from the metric that the run is after."""
        return {"select_by": {goal: 1.0}}

    @property
    def needs_references(self) -> bool:
        return True

    def keys_from_data(self, lengths: Sequence[int], ratings: Ratings | None) -> dict[str, Any]:
        """`lengths` are the training references', in tokens and ascending; none without any."""
        return {}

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
