"""Stages for an objective of the user's, named as module:Name."""

from typing import Any, ClassVar

from seqcritic.models.policy import frozen_copy
from seqcritic.objectives.base import Objective
from seqcritic.objectives.cross_entropy import LikelihoodStage
from seqcritic.objectives.later_stages import RewardStage
from seqcritic.objectives.stage import Context
from seqcritic.settings import Pluggable


class _Custom(Pluggable):
    needs_probabilities: ClassVar[bool] = True
    plugin_key: ClassVar[str] = "objective"
    plugin_base: ClassVar[type] = Objective
    supplied: ClassVar[tuple[str, ...]] = (
        "max_length", "constraints", "hidden_width", "reference_policy"
    )  # fmt: skip

    def _custom(self, context: Context, **more: Any) -> Objective:
        return self.build_plugin(
            max_length=lambda: context.decoding.max_length,
            constraints=lambda: context.constraints,
            hidden_width=lambda: context.policy.hidden_width,
            reference_policy=lambda: frozen_copy(context.policy),
            **more,
        )


class CustomStage(_Custom, LikelihoodStage):
    def build(self, context: Context) -> Objective:
        return self._custom(context)


class CustomRewardStage(_Custom, RewardStage):
    """For one whose constructor takes a `reward`."""

    def method(self, context: Context) -> Objective:
        return self._custom(context, reward=lambda: self._reward(context))
