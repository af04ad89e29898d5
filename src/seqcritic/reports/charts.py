"""Training curves as SVG pictures."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

COLOURS = ("#2563a8", "#c8571b", "#2c8a5a", "#8552b0", "#a3831a", "#b03a6b")
POINTS = 120

# The logged numbers worth a picture, and how to read each.
EXPLAINED = {
    "cross_entropy": ("Cross-entropy", "Nats per reference token, on training batches."),
    "reward": ("Reward", "Of the model's samples on training images, ×100."),
    "entropy": ("Entropy", "Nats per sampled token. Near 0, samples stop differing."),
    "length": ("Length", "Tokens per sample, the end included."),
}


@dataclass(frozen=True)
class Chart:
    title: str
    explanation: str
    svg: str  # In base64.


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def charts(log: list[dict[str, Any]], results: dict[str, dict[str, Any]]) -> Iterator[Chart]:
    """Stages follow one another along the axis of steps."""
    stages: dict[str, list[dict[str, Any]]] = {}
    for record in log:
        if "loss" in record:
            stages.setdefault(record["stage"], []).append(record)
    offsets = np.cumsum([0] + [records[-1]["step"] for records in stages.values()])

    if any("validation" in record for record in log):
        figure, axes = _figure()
        for number, (name, records) in enumerate(stages.items()):
            result = results.get(name, {})
            points = {0: result["start_scores"]} if result.get("start_scores") else {}
            points |= {r["step"]: r["validation"] for r in records if "validation" in r}
            values = {offsets[number] + step: points[step]["cider-d"] for step in points}
            axes.plot(list(values), list(values.values()), ".-", color=colour(number))
            if (chosen := offsets[number] + result.get("chosen_step", -1)) in values:
                axes.plot(chosen, values[chosen], "o", ms=11, mfc="none", color=colour(number))
        yield Chart("Validation CIDEr-D", "A ring marks each stage's chosen weights.", _svg(figure))

    for key, (title, explanation) in EXPLAINED.items():
        if any(key in record for record in log):
            figure, axes = _figure()
            for number, records in enumerate(stages.values()):
                if key in records[0]:
                    series = np.array([(offsets[number] + r["step"], r[key]) for r in records])
                    parts = np.array_split(series, min(POINTS, len(series)))
                    means = np.array([part.mean(0) for part in parts])
                    axes.plot(*means.T, color=colour(number), marker="." * (len(parts) < 20))
            yield Chart(title, explanation, _svg(figure))


def _figure() -> tuple[Figure, Any]:
    figure = Figure(figsize=(4.4, 2.6))
    figure.subplots_adjust(0.11, 0.18, 0.97, 0.97)
    axes = figure.add_subplot()
    axes.set_xlabel("step")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e8e8e8")
    return figure, axes


def _svg(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return base64.b64encode(buffer.getvalue()).decode()
