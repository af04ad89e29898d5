"""Copies of the log for TensorBoard and Weights & Biases, through Accelerate's trackers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from seqcritic.config.recipe import Tracker
from seqcritic.errors import needs_extra
from seqcritic.runs.folder import RunFolder


class Log(Protocol):
    def __call__(self, stage: str, step: int, record: Mapping[str, Any]) -> None: ...


def check_trackers(names: Sequence[Tracker]) -> None:
    for name in names:
        needs_extra(name, name, f"The {name} tracker")


@contextmanager
def tracking(names: Sequence[Tracker], run: RunFolder) -> Iterator[Log]:
    """They get numbers alone, never a text. Steps count on from stage to stage."""
    trackers = [_tracker(name, run) for name in dict.fromkeys(names)]
    earlier: dict[str, int] = {}

    def log(stage: str, step: int, record: Mapping[str, Any]) -> None:
        if trackers and stage not in earlier:
            earlier[stage] = sum(result["steps"] for result in run.results().values())
        for tracker in trackers:
            tracker.log(dict(_numbers(stage, record)), step=earlier[stage] + step)

    with ExitStack() as stack:
        for tracker in trackers:
            tracker.start()
            stack.callback(tracker.finish)
        yield log


def _tracker(name: Tracker, run: RunFolder) -> Any:
    from accelerate import PartialState, tracking

    PartialState()  # Its trackers read this to know the first process.
    if name == "tensorboard":
        return tracking.TensorBoardTracker("tensorboard", run.path)
    return tracking.WandBTracker("seqcritic", name=run.path.resolve().name, dir=str(run.path))


def _numbers(prefix: str, record: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    for key, value in record.items():
        if isinstance(value, int | float):
            yield f"{prefix}/{key}", value
        elif isinstance(value, dict) and key in ("validation", "text"):
            yield from _numbers(f"{prefix}/{key}", value)
