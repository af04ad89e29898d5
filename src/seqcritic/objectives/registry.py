"""The objectives by the name that a recipe gives them."""

from collections.abc import Mapping
from typing import Any

from seqcritic.objectives.beam_optimization import BeamOptimizationStage
from seqcritic.objectives.cross_entropy import CrossEntropyStage
from seqcritic.objectives.custom import CustomRewardStage, CustomStage
from seqcritic.objectives.mixer import MixerStage
from seqcritic.objectives.off_policy import OffPolicyStage
from seqcritic.objectives.rating_stages import ControlStage, OnPolicyStage
from seqcritic.objectives.scheduled_sampling import ScheduledSamplingStage
from seqcritic.objectives.self_critical import SelfCriticalStage
from seqcritic.objectives.stage import Stage
from seqcritic.plugins import Plugins, is_plugin

OBJECTIVES: dict[str, type[Stage]] = {
    "cross-entropy": CrossEntropyStage,
    "scheduled-sampling": ScheduledSamplingStage,
    "self-critical": SelfCriticalStage,
    "mixer": MixerStage,
    "beam-optimization": BeamOptimizationStage,
    "ratings-off-policy": OffPolicyStage,
    "ratings-on-policy": OnPolicyStage,
    "ratings-control": ControlStage,
}


def stage_class(table: Mapping[str, Any], plugins: Plugins | None) -> type[Stage] | None:
    """None for an unknown objective. Without `plugins`, nothing is imported."""
    if not is_plugin(name := str(table.get("objective"))):
        return OBJECTIVES[name].for_table(table, plugins) if name in OBJECTIVES else None
    plain = CustomStage.for_table(table, plugins)
    if "reward" in (plain.parameters if plugins else table):
        return CustomRewardStage.for_table(table, plugins)
    return plain
