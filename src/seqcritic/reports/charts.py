"""Training curves as SVG pictures."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

COLOURS = ("#2563a8", "#c8571b", "#2c8a5a", "#8552b0", "#a3831a", "#b03a6b", "#1b8a99", "#555555")
POINTS = 120

# The logged numbers worth a picture, and how to read each.
EXPLAINED = {
    "cross_entropy": ("Cross-entropy", "Nats per reference token, on training batches."),
    "reward": ("Reward", "Of the model's samples on training inputs, ×100."),
    "entropy": ("Entropy", "Nats per sampled token; at 0, samples are all alike."),
    "length": ("Length", "Tokens per sample, the end included."),
    "guessed": ("Guessed tokens", "% of fed tokens that were the model's own."),
    "forced": ("DecoderOutput tokens", "How much of each reference is given before sampling."),
    "effective_samples": ("Effective samples", "Rated outputs that carry a step's weight."),
    "kl": ("KL from the start", "Nats per output."),
    "violations": ("Margin violations", "% of steps at which a rival came too close."),
}


@dataclass(frozen=True)
class Chart:
    title: str
    explanation: str
    svg: str  # In base64.


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


@dataclass(frozen=True)
class Curve:
    """One stage of one run."""

    colour: str
    offset: int  # The steps of the run's earlier stages.
    records: list[dict[str, Any]]
    result: dict[str, Any]  # Empty until it finishes.

    def validated(self, part: str, key: str) -> dict[int, float]:
        """`part` is validation or text."""
        start = self.result.get("start")
        first = start and {
            "step": 0,
            "validation": start["scores"],
            "text": start.get("text", {}).get("outputs"),
        }
        records = [r for r in [first, *self.records] if r and key in (r.get(part) or ())]
        return {self.offset + record["step"]: record[part][key] for record in records}


def charts(curves: list[Curve]) -> Iterator[Chart]:
    names = [name for curve in curves for r in curve.records for name in r.get("validation", ())]
    if names:
        for part, key, title, explanation in [
            ("validation", names[0], f"Validation {names[0]}", "A ring marks the chosen weights."),
            ("text", "dangling", "Dangling endings", "% of validation outputs that break off."),
        ]:
            if not any(curve.validated(part, key) for curve in curves):
                continue
            figure, axes = _figure()
            for curve in curves:
                values = curve.validated(part, key)
                axes.plot(list(values), list(values.values()), ".-", color=curve.colour)
                if (
                    curve.result
                    and (chosen := curve.offset + curve.result["chosen_step"]) in values
                ):
                    axes.plot(chosen, values[chosen], "o", ms=11, mfc="none", color=curve.colour)
            if part == "text":
                axes.set_ylim(-0.2, max(axes.get_ylim()[1], 5))
            yield Chart(title, explanation, _svg(figure))

    for key, (title, explanation) in EXPLAINED.items():
        if having := [curve for curve in curves if any(key in r for r in curve.records)]:
            figure, axes = _figure()
            for curve in having:
                series = np.array(
                    [(curve.offset + r["step"], r[key]) for r in curve.records if key in r]
                )
                parts = np.array_split(series, min(POINTS, len(series)))
                means = np.array([part.mean(0) for part in parts])
                axes.plot(*means.T, color=curve.colour, marker="." if len(parts) < 20 else "")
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
