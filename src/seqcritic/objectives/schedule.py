"""Numbers that change over a stage."""

import math
from typing import Literal

from pydantic import Field

from seqcritic.settings import Settings


class Schedule(Settings):
    """Moves from `start` to `end` over the first `over` of a stage, then stays."""

    start: float = Field(ge=0)
    end: float = Field(ge=0)
    shape: Literal["linear", "cosine"] = "linear"
    over: float = Field(default=1.0, gt=0, le=1)


def value_at(setting: Schedule | float, fraction: float) -> float:
    if not isinstance(setting, Schedule):
        return setting
    done = min(fraction / setting.over, 1.0)
    if setting.shape == "cosine":
        done = (1 - math.cos(math.pi * done)) / 2
    return setting.start + (setting.end - setting.start) * done


def extremes(setting: Schedule | float) -> tuple[float, float]:
    ends = value_at(setting, 0.0), value_at(setting, 1.0)
    return min(ends), max(ends)
