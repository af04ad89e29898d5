"""What the stages share that refine a trained model."""

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from seqcritic.metrics.registry import needs_references
from seqcritic.metrics.selection import LOSS, NOT_METRICS
from seqcritic.objectives.base import Objective
from seqcritic.objectives.cross_entropy import WithCrossEntropy
from seqcritic.objectives.stage import Context, Mix, Stage
from seqcritic.rewards.metric import MetricReward


class LaterStage(Stage):
    """One that refines a trained model, and can keep some plain cross-entropy beside its loss."""

    cross_entropy: float = Field(default=0.0, ge=0)

    def build(self, context: Context) -> Objective:
        objective = self.method(context)
        return WithCrossEntropy(objective, self.cross_entropy) if self.cross_entropy else objective

    def method(self, context: Context) -> Objective:
        raise NotImplementedError


class RewardStage(LaterStage):
    needs_probabilities: ClassVar[bool] = True
    groups: ClassVar[tuple[str, ...]] = ("stage", "reward")

    epochs: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=1.5e-4, gt=0)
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
    def defaults(cls, goal: str) -> dict[str, Any]:
        return {"reward": {goal: 1.0}}

    @property
    def needs_references(self) -> bool:
        return bool(self.cross_entropy) or LOSS in self.selection or needs_references(self.metrics)

    @property
    def selection(self) -> dict[str, float]:
        return self.select_by or self.reward

    @property
    def metrics(self) -> list[str]:
        return [*super().metrics, *(name for name in self.reward if name not in NOT_METRICS)]

    def _reward(self, context: Context) -> MetricReward:
        return MetricReward(context.examples, self.reward, self.reward_eos, context.metrics)
