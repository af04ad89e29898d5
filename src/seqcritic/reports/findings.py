"""What is wrong with a stage's text: broken as it stands, or worse while its reward rose."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from seqcritic.metrics.correlation import correlation_text
from seqcritic.metrics.selection import LAST, LOSS, RATING, rank_of, sign_of

BROKEN = 25  # Points above the references' own share.
FEWEST_BROKEN = 3  # Outputs.
CUT_OFF = 1  # %

Measures = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    kind: str  # As `advice.KINDS` names it.
    seen: str
    example: str = ""  # From the outputs.
    metric: str = ""  # The one that it is about.
    is_inherited: bool = False  # The stage's starting weights had it too.

    def __str__(self) -> str:
        return f"{self.seen}, as in “{self.example}”" if self.example else self.seen


def findings(result: dict[str, Any]) -> str | None:
    """For a terminal, with a line for each."""
    lines = [f"\n  {finding}." for finding in text_findings(result)]
    return f"on validation data (the report says what to try):{''.join(lines)}" if lines else None


def text_findings(result: dict[str, Any]) -> list[Finding]:
    """Of a finished stage's chosen weights, on validation data."""
    start, end, mix = result["start"], result["splits"]["validation"], result["chosen_by"]
    if "text" not in end:
        return []
    found = broken(end["text"]["outputs"], end, start)
    if mix.keys() & {LAST, LOSS}:  # Those say nothing of what the stage was after.
        mix = result.get("reward", {})
    if start and rank_of(end["scores"], mix)[0] > rank_of(start["scores"], mix)[0]:
        said = {finding.kind.removeprefix("broken-") for finding in found}
        found += [finding for finding in _worse(start, end) if finding.kind not in said]
        found += _other_metrics(start["scores"], end["scores"], mix)
    return found


def broken(new: Measures, split: dict[str, Any], start: dict[str, Any] | None) -> list[Finding]:
    """Whichever stage did it. `split` holds any scores of the same inputs."""
    human, items = split["text"].get("references"), split["items"]
    before = {kind for kind, *_ in _broken(start["text"]["outputs"], human, items)} if start else ()
    return [
        Finding(kind, seen, example, is_inherited=kind in before)
        for kind, seen, example in _broken(new, human, items)
    ]


def _broken(new: Measures, human: Measures | None, items: int) -> Iterator[tuple[str, str, str]]:
    def is_common(key: str, points: float = BROKEN) -> bool:
        share, usual = new.get(key, 0), (human or {}).get(key, 0)  # Format 3 measured fewer.
        return share >= usual + points and round(share * items / 100) >= FEWEST_BROKEN

    def share(key: str, what: str) -> str:
        beside = f" ({human[key]:.0f}% of the references)" if human else ""
        return f"{new[key]:.0f}% of outputs {what}{beside}"

    if is_common("empty"):
        yield "broken-empty", share("empty", "hold no word"), ""
    if is_common("loops"):
        yield "broken-repeats", share("loops", "say the same words three times in a row"), ""
    elif human and is_common("repeats", 2 * BROKEN):  # Any long text may repeat three words.
        yield "broken-repeats", share("repeats", "repeat a phrase"), ""
    if is_common("dangling"):
        yield "broken-dangling", share("dangling", "break off"), _ending(new)
    different = round(new["distinct"] * items / 100)
    expected = round(human["distinct"] * items / 100) if human else min(items, 10)
    if different <= expected / 5:
        same = "the same output" if different == 1 else f"only {different:,} different outputs"
        yield "broken-distinct", f"{items:,} inputs get {same}", f"{next(iter(new['openings']))} …"
    if new.get("cut_off", 0) >= CUT_OFF:
        yield "cut-off", f"{new['cut_off']:.0f}% of outputs are cut off at the length limit", ""


def _worse(start: dict[str, Any], end: dict[str, Any]) -> Iterator[Finding]:
    old, new = start["text"]["outputs"], end["text"]["outputs"]
    human = end["text"].get("references", old)

    def worse(key: str, points: float, sign: int = 1) -> bool:
        """Past both the start and the references, by `points` and by two standard errors."""
        share = (old[key] + new[key]) / 2
        noise = 2 * math.sqrt(2 * share * max(100 - share, 0) / end["items"])
        return all(sign * (new[key] - other[key]) > max(points, noise) for other in (old, human))

    def finding(key: str, seen: str, form: str = "{:.0f}%", example: str = "") -> Finding:
        beside = "" if human is old else f", {form.format(human[key])} in the references"
        now, was = form.format(new[key]), form.format(old[key])
        return Finding(key, f"{seen.format(now)} ({was} before{beside})", example)

    if worse("dangling", 2):
        yield finding("dangling", "{} of outputs break off", example=_ending(new))
    if worse("repeats", 5):
        yield finding("repeats", "{} of outputs repeat a phrase")
    if worse("distinct", 10, sign=-1):
        yield finding("distinct", "only {} of outputs are distinct")
    if worse("opening", 10):
        opening = f"{next(iter(new['openings']))} …"
        yield finding("opening", "{} of outputs open alike", example=opening)
    if new["vocabulary"] < 0.75 * min(old["vocabulary"], human["vocabulary"]):
        yield finding("vocabulary", "all outputs together use {} different words", "{:,}")
    if human is not old and (  # Without references, no length is the right one.
        abs(new["length"] - human["length"])
        > abs(old["length"] - human["length"]) + 0.15 * human["length"]
    ):
        yield finding("length", "outputs average {} words", "{:.1f}")


def _other_metrics(
    start: dict[str, float], end: dict[str, float], mix: dict[str, float]
) -> Iterator[Finding]:
    for name, score in end.items():
        loss = sign_of(name) * (start[name] - score)
        if name not in (*mix, LOSS) and loss > max(0.05 * abs(start[name]), 0.1):
            moved = "fell" if score < start[name] else "rose"
            seen = f"{name} {moved} from {start[name]:.1f} to {score:.1f}"
            yield Finding("metric", seen, metric=name)


def _ending(measures: Measures) -> str:
    return f"… {next(iter(measures['endings']))}"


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
