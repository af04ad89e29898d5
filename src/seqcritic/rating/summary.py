"""What a study found, with intervals from resampling its inputs, and how far raters agree."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from seqcritic.formats.study import QUESTIONS, SINGLE, Study
from seqcritic.metrics.sentences import Floats
from seqcritic.metrics.significance import resampled_sums

RESAMPLES = 10_000


def summarize(study: Study) -> dict[str, Any]:
    """Scores are ×100. One that cannot be told yet is None."""
    by_item = defaultdict(list)
    for judged in study.judgements():
        by_item[judged.item].append(judged.answers)
    answers = {item: np.array(rows, float) for item, rows in by_item.items()}  # [raters, questions]
    inputs, questions = study.one("SELECT count(*) FROM inputs"), QUESTIONS[study.kind]

    systems: dict[str, dict[str, Any]] = {}
    first: Floats | None = None
    for system, name in study.all("SELECT id, name FROM systems ORDER BY id"):
        outputs = study.all("SELECT input, item FROM outputs WHERE system = ?", system)
        rated = [(number, answers[item]) for number, item in outputs if item in answers]
        if study.kind == SINGLE:
            means = _by_input(inputs, [(number, marks.mean()) for number, marks in rated])
            # A tied vote counts half.
            votes = [(number, (1 + np.sign(marks.mean() - 0.5)) / 2) for number, marks in rated]
            scores = {"goodness": means, "vote": _by_input(inputs, votes)}
            first = means if first is None else first
            scores |= {"difference": means - first} if system else {}
            systems[name] = {key: estimate(values) for key, values in scores.items()}
        elif system:
            systems[name] = _against_first(inputs, outputs, rated, questions)

    return {
        "kind": study.kind,
        "inputs": inputs,
        "ratings": sum(map(len, answers.values())),
        "planned": study.one("SELECT count(*) FROM turns"),
        "first": study.one("SELECT name FROM systems ORDER BY id"),
        "systems": systems,
        "agreement": {
            question: agreement([marks[:, column] for marks in answers.values()])
            for column, question in enumerate(questions)
        },
    }


def _against_first(
    inputs: int,
    outputs: Sequence[tuple[int, int | None]],
    rated: Sequence[tuple[int, Floats]],
    questions: Sequence[str],
) -> dict[str, Any]:
    same = [number for number, item in outputs if item is None]
    # Identical texts tie unasked. While a study is unfinished, they must not outweigh the rest.
    weights, different = np.ones(inputs), len(outputs) - len(same)
    weights[same] = len(rated) / different if different else 1
    ties = [(number, 0.0) for number in same if rated or not different]
    return {
        question: estimate(
            _by_input(inputs, [*ties, *((n, marks[:, column].mean()) for n, marks in rated)]),
            weights,
        )
        for column, question in enumerate(questions)
    }


def _by_input(inputs: int, values: Iterable[tuple[int, float]]) -> Floats:
    """Each input's mean; NaN where it has none."""
    sums = np.zeros((inputs, 2))
    for number, value in values:
        sums[number] += value, 1
    return np.where(sums[:, 1] > 0, sums[:, 0] / np.maximum(sums[:, 1], 1), np.nan)


def estimate(values: Floats, weights: Floats | None = None) -> dict[str, Any]:
    """The mean of those that are not NaN, with its 95% bootstrap interval."""
    known = ~np.isnan(values)
    weights = np.ones(len(values)) if weights is None else weights
    table = np.stack([100 * values * weights, weights], 1)[known]
    found: dict[str, Any] = {"inputs": len(table), "score": None, "interval": None}
    if len(table):
        found["score"] = float(table[:, 0].sum() / table[:, 1].sum())
    if len(table) > 1:
        (sums,) = resampled_sums([table], RESAMPLES, 0)
        found["interval"] = np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5]).tolist()
    return found


def agreement(items: Sequence[Floats]) -> dict[str, float | None]:
    """The share of pairs of raters that agree, and Krippendorff's alpha on an interval scale."""
    if not (items := [marks for marks in items if len(marks) > 1]):
        return {"same": None, "alpha": None}
    pairs = sum(len(marks) * (len(marks) - 1) for marks in items)
    same = sum(int((marks[:, None] == marks).sum()) - len(marks) for marks in items)
    pooled = np.concatenate(items)
    within = sum(len(marks) * marks.var(ddof=1) for marks in items) / len(pooled)
    alpha = float(1 - within / pooled.var(ddof=1)) if pooled.var() else None
    return {"same": 100 * same / pairs, "alpha": alpha}
