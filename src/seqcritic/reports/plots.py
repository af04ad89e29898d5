"""Where a chart's lines, ticks and rings go. The template draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 360, 210
LEFT, RIGHT, TOP, BOTTOM = 46, 342, 12, 176
MARKERS = 8  # On a line of many points.

Point = tuple[float, float]


@dataclass(frozen=True)
class Series:
    label: str
    style: int
    values: dict[float, float]  # By step.
    ring: int | None = None  # A step.
    remark: str = ""  # For the legend.


@dataclass(frozen=True)
class Line:
    series: Series
    points: list[Point]
    marked: list[Point]
    ring: Point | None


@dataclass(frozen=True)
class Plot:
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    width = WIDTH
    height = HEIGHT
    box = LEFT, TOP, RIGHT, BOTTOM


def plot(series: Sequence[Series], at_least: Sequence[float] = ()) -> Plot:
    """The vertical axis also covers the values `at_least`."""
    values = [*at_least, *(value for each in series for value in each.values.values())]
    last = max(1, *(max(each.values) for each in series))
    x_ticks = [tick for tick in _ticks(0, last, smallest=1) if tick <= last]
    y_ticks = _ticks(min(values), max(values))
    x, y = _scale(0, last, LEFT, RIGHT), _scale(y_ticks[0], y_ticks[-1], BOTTOM, TOP)
    lines = []
    for each in series:
        points = {step: (x(step), y(value)) for step, value in each.values.items()}
        drawn = list(points.values())
        marked = drawn if len(drawn) <= 3 * MARKERS else drawn[:: len(drawn) // MARKERS]
        lines.append(
            Line(each, drawn, marked, None if each.ring is None else points.get(each.ring))
        )
    return Plot(lines, [(x(t), _label(t)) for t in x_ticks], [(y(t), _label(t)) for t in y_ticks])


def _ticks(low: float, high: float, smallest: float = 0.0) -> list[float]:
    """Round numbers that enclose both."""
    if high - low <= 1e-4 * abs(high):  # Labels could not tell them apart.
        margin = max(0.01 * abs(high), 0.1)
        low, high = low - margin, high + margin
    wanted = max((high - low) / 5, smallest)
    power = 10.0 ** math.floor(math.log10(wanted))
    size = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= wanted)
    return [n * size for n in range(math.floor(low / size), math.ceil(high / size) + 1)]


def _scale(low: float, high: float, start: int, end: int) -> Callable[[float], float]:
    return lambda value: round(start + (value - low) / (high - low) * (end - start), 1)


def _label(tick: float) -> str:
    return f"{tick / 1000:g}k" if 10_000 <= abs(tick) < 1e7 else f"{tick:g}"
