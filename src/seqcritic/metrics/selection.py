"""What chooses a stage's checkpoint: metrics, and three scores that are none."""

from collections.abc import Mapping

from seqcritic.metrics.registry import spec_of

LAST, LOSS, RATING = NOT_METRICS = "last", "loss", "rating"


def sign_of(name: str) -> int:
    """Times a score, so that more is better."""
    if name in NOT_METRICS:
        return -1 if name == LOSS else 1
    return spec_of(name).sign


def rank_of(scores: Mapping[str, float], selection: Mapping[str, float]) -> list[float]:
    """Higher is better. Where the selection cannot tell two apart, the other metrics do."""
    if LAST in selection:
        return [0.0, 0.0]
    signed = {name: sign_of(name) * score for name, score in scores.items()}
    chosen = sum(weight * signed[name] for name, weight in selection.items())
    return [chosen, sum(signed[name] for name in signed if name not in (*selection, LOSS))]
