"""Saying in plain words when a stage's reward rose while its text got worse."""

import math
from collections.abc import Iterator
from typing import Any

from seqcritic.metrics.correlation import correlation_text
from seqcritic.metrics.selection import LAST, LOSS, RATING, rank_of, sign_of


def findings(result: dict[str, Any]) -> str | None:
    """Compares a stage's chosen weights with its starting ones, on validation data."""
    start, end, mix = result["start"], result["splits"]["validation"], result["chosen_by"]
    if mix.keys() & {LAST, LOSS}:  # Those say nothing of what the stage was after.
        mix = result.get("reward", {})
    if start is None or "text" not in end:
        return None
    before, after = (sum(w * s["scores"][name] for name, w in mix.items()) for s in (start, end))
    signs = list(_signs(start, end, mix))
    if rank_of(end["scores"], mix)[0] <= rank_of(start["scores"], mix)[0] or not signs:
        return None
    moved = "rose" if after > before else "fell"
    return (
        f"{' + '.join(mix)} {moved} from {before:.1f} to {after:.1f} on validation data, while the "
        f"text got worse: {'; '.join(signs)}."
    )


def _signs(start: dict[str, Any], end: dict[str, Any], mix: dict[str, float]) -> Iterator[str]:
    old, new = start["text"]["outputs"], end["text"]["outputs"]
    human = end["text"].get("references", old)

    def worse(key: str, points: float, sign: int = 1) -> bool:
        """Past both the start and the references, by `points` and by two standard errors."""
        share = (old[key] + new[key]) / 2
        noise = 2 * math.sqrt(2 * share * max(100 - share, 0) / end["items"])
        return all(sign * (new[key] - other[key]) > max(points, noise) for other in (old, human))

    def was(key: str, form: str = "{:.0f}%") -> str:
        beside = "" if human is old else f", {form.format(human[key])} in the references"
        return f"({form.format(old[key])} before{beside})"

    if worse("dangling", 2):
        ending = next(iter(new["endings"]))
        yield f"{new['dangling']:.0f}% of outputs break off, as in “… {ending}” {was('dangling')}"
    if worse("repeats", 5):
        yield f"{new['repeats']:.0f}% repeat a phrase {was('repeats')}"
    if worse("distinct", 10, sign=-1):
        yield f"only {new['distinct']:.0f}% are distinct {was('distinct')}"
    if worse("opening", 10):
        opening = next(iter(new["openings"]))
        yield f"{new['opening']:.0f}% open with “{opening}” {was('opening')}"
    if new["vocabulary"] < 0.75 * min(old["vocabulary"], human["vocabulary"]):
        yield f"they use {new['vocabulary']} different words {was('vocabulary', '{}')}"
    if human is not old and (  # Without references, no length is the right one.
        abs(new["length"] - human["length"])
        > abs(old["length"] - human["length"]) + 0.15 * human["length"]
    ):
        yield f"they average {new['length']:.1f} words {was('length', '{:.1f}')}"
    for name, score in end["scores"].items():
        before = start["scores"][name]
        if name not in (*mix, LOSS) and sign_of(name) * (before - score) > max(
            0.05 * abs(before), 0.1
        ):
            yield f"{name} {'fell' if score < before else 'rose'} from {before:.1f} to {score:.1f}"


def rating_notes(result: dict[str, Any]) -> list[str]:
    """What a stage made of the ratings that it did not train on."""
    notes, end = [], result["splits"]["validation"]["scores"]
    if RATING in end and result["start"]:
        before = result["start"]["scores"][RATING]
        notes.append(f"the weighted held-out rating went from {before:.1f} to {end[RATING]:.1f}.")
    if "estimator" in result:
        notes.append(
            f"its estimator, on held-out ratings: {correlation_text(result['estimator'])}."
        )
    return notes
