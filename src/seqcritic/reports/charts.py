"""Which curves share a chart. Steps count from each stage's own start, as in the tables."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from seqcritic.metrics.selection import LAST, LOSS, sign_of
from seqcritic.reports.plots import Plot, Series, plot
from seqcritic.reports.shown import ShownStage

POINTS = 120

# The logged numbers worth a picture, and how to read each.
EXPLAINED = {
    "cross_entropy": ("Cross-entropy", "Nats per reference token, on training batches."),
    "reward": ("Reward", "Of the model's samples on training inputs, ×100."),
    "entropy": ("Entropy", "Nats per sampled token; at 0, samples are all alike."),
    "length": ("Length", "Tokens per sample, the end included."),
    "guessed": ("Guessed tokens", "% of fed tokens that were the model's own."),
    "forced": ("Forced tokens", "How much of each reference is given before sampling."),
    "effective_samples": ("Effective samples", "Rated outputs that carry a step's weight."),
    "kl": ("KL from the start", "Nats per output."),
    "violations": ("Margin violations", "% of steps at which a rival came too close."),
}
# Drawn once a validation output has shown it.
MEASURED = {
    "dangling": ("Dangling endings", "% of validation outputs that break off."),
    "cut_off": ("Cut off", "% of validation outputs that reach the length limit."),
}


@dataclass(frozen=True)
class Axis:
    """Curves share a chart only if they agree in all of this."""

    title: str
    explanation: str
    scale: object = None  # Whatever else makes values unlike.
    at_least: tuple[float, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Chart:
    title: str
    explanation: str
    plot: Plot


def charts(stages: Sequence[ShownStage], by_stage: bool) -> dict[str, list[Chart]]:
    """Under headings: for each stage, or for all that begin alike."""
    groups: dict[str, dict[Axis, list[Series]]] = defaultdict(lambda: defaultdict(list))
    for stage in stages:
        heading = "From trained weights" if stage.start or stage.earlier else "From scratch"
        for axis, series in [*_validated(stage), *_logged(stage)]:
            if series.values:
                groups[stage.label if by_stage else heading][axis].append(series)
    return {
        heading: [
            Chart(axis.title, axis.explanation, plot(series, axis.at_least))
            for axis, series in axes.items()
            if not axis.at_least or any(any(each.values.values()) for each in series)
        ]
        for heading, axes in groups.items()
    }


def mix_name(mix: Mapping[str, float]) -> str:
    """A weighted sum, in which a metric that is better when lower is subtracted."""
    if list(mix.values()) == [1]:
        return next(iter(mix))
    terms = []
    for name, weight in mix.items():
        factor = "" if abs(weight) == 1 else f"{abs(weight):g} × "
        terms.append(f"{'+' if weight * sign_of(name) >= 0 else '−'} {factor}{name}")
    return " ".join(terms).removeprefix("+ ")


def _validated(stage: ShownStage) -> Iterator[tuple[Axis, Series]]:
    mix = stage.goal if LAST in stage.chosen_by else stage.chosen_by
    if not (stage.validations and mix):
        return
    is_plain = list(mix.values()) == [1]
    values: dict[float, float] = {}
    for step, found in stage.validations.items():
        scores = found["validation"]
        total = sum(w * (1 if is_plain else sign_of(n)) * scores[n] for n, w in mix.items())
        if math.isfinite(total):
            values[step] = total
    explanation = "Nats per token. " if LOSS in mix else ""
    if is_plain and sign_of(next(iter(mix))) < 0:
        explanation += "Lower is better. "
    explanation += "A ring marks the chosen weights."
    remark = ""
    if stage.chosen_step is not None:
        state = "chosen" if stage.result else "so far"
        remark = f"{state}: step {stage.chosen_step:,}"
        remark += ", as the last" if LAST in stage.chosen_by else ""
    data = stage.run.manifest.splits["validation"]
    yield (
        Axis(f"Validation {mix_name(mix)}", explanation, (data, _arguments(stage, mix))),
        Series(stage.label, stage.style, values, stage.chosen_step, remark),
    )
    for key, (title, explanation) in MEASURED.items():
        texts = {step: found["text"] or {} for step, found in stage.validations.items()}
        values = {step: text[key] for step, text in texts.items() if key in text}
        yield Axis(title, explanation, data, (0, 5)), Series(stage.label, stage.style, values)


def _logged(stage: ShownStage) -> Iterator[tuple[Axis, Series]]:
    settings, manifest = stage.settings, stage.run.manifest
    for key, (title, explanation) in EXPLAINED.items():
        pairs = np.array([(r["step"], r[key]) for r in stage.records if key in r]).reshape(-1, 2)
        if not len(pairs := pairs[np.isfinite(pairs[:, 1])]):
            continue
        means = [part.mean(0).tolist() for part in np.array_split(pairs, min(POINTS, len(pairs)))]
        scale: object = manifest.splits["train"]
        if key == "reward":
            reward = settings.get("reward", {})
            title += f": {mix_name(reward) if reward else settings['objective']}"
            title += ", without the end token" if settings.get("reward_eos") is False else ""
            scale = scale, manifest.ratings, _arguments(stage, reward)
        yield Axis(title, explanation, scale), Series(stage.label, stage.style, dict(means))


def _arguments(stage: ShownStage, mix: Mapping[str, float]) -> str:
    """One function of the user's may be given other arguments in another run."""
    return "".join(stage.result.get("functions", {}).get(name, "") for name in mix)
