"""Numbers that change over a stage."""

import math
from typing import Literal, Self

from pydantic import AfterValidator, Field, model_validator

from seqcritic.settings import Settings

# The inverse sigmoid k / (k + exp(i / k)) with ln k = 6, from i = 0 to twice its midpoint.
LOG_K = 6


class Schedule(Settings):
    """Moves from `start` to `end` over the first `over` of a stage, then stays."""

    start: float = Field(ge=0)
    end: float = Field(ge=0)
    shape: Literal["linear", "cosine", "exponential", "inverse-sigmoid"] = "linear"
    over: float = Field(default=1.0, gt=0, le=1)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.shape == "exponential" and not (self.start and self.end):
            raise ValueError("an exponential schedule cannot start or end at 0. Use a small number")
        return self


def value_at(setting: Schedule | float, fraction: float) -> float:
    if not isinstance(setting, Schedule):
        return setting
    done = min(fraction / setting.over, 1.0)
    if setting.shape == "exponential":
        return setting.start * (setting.end / setting.start) ** done
    if setting.shape == "inverse-sigmoid":
        done = (1 + math.tanh(LOG_K * (done - 0.5)) / math.tanh(LOG_K / 2)) / 2
    if setting.shape == "cosine":
        done = (1 - math.cos(math.pi * done)) / 2
    return setting.start + (setting.end - setting.start) * done


def between(low: float, high: float) -> AfterValidator:
    def check(setting: Schedule | float) -> Schedule | float:
        ends = (setting.start, setting.end) if isinstance(setting, Schedule) else (setting,)
        if min(ends) < low or max(ends) > high:
            raise ValueError(f"must stay between {low} and {high}")
        return setting

    return AfterValidator(check)
