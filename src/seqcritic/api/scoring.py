"""`score` and `compare`: outputs against references, from files or from memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from seqcritic.arguments import without
from seqcritic.defaults import RESAMPLES
from seqcritic.io.encodings import Encoding
from seqcritic.metrics.scoring import Scores
from seqcritic.metrics.significance import Comparison, paired_bootstrap
from seqcritic.plugins import Rewards
from seqcritic.scoring.per_item import check_per_item, write_per_item
from seqcritic.scoring.request import Images, Outputs, Request


def score(
    outputs: Outputs,
    refs: Any = (),
    metrics: Rewards | None = None,
    *,
    per_item: str | Path | None = None,
    source: str | None = None,
    target: str | Sequence[str] = (),
    output: str | None = None,
    split: str | None = None,
    separate_rows: bool = False,
    encoding: Encoding | None = None,
    tokenize: str | None = None,
    frequencies: str | Path | None = None,
    images: Images | None = None,
    sources: Sequence[str] | None = None,
    image_text_model: str | None = None,
) -> Scores:
    """Score a file against files, or a list of texts against each one's list of references.

    `metrics` holds names, or functions of your own. With a list, `sources` or `images` gives each
    text's input. The other keywords are the command's options.
    """
    request = Request(**without(locals(), "outputs", "per_item"))
    aligned = request.aligned(outputs)
    if per_item:
        check_per_item(Path(per_item), [*aligned.files, Path(frequencies or ".")])
    scores = request.scorer(aligned)(aligned.outputs)
    if per_item:
        write_per_item(Path(per_item), aligned.rows(), scores)
    return replace(scores, notes=aligned.notes + scores.notes)


def compare(
    a: Outputs,
    b: Outputs,
    refs: Any = (),
    metrics: Rewards | None = None,
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
    source: str | None = None,
    target: str | Sequence[str] = (),
    output: str | None = None,
    split: str | None = None,
    separate_rows: bool = False,
    encoding: Encoding | None = None,
    tokenize: str | None = None,
    frequencies: str | Path | None = None,
    images: Images | None = None,
    sources: Sequence[str] | None = None,
    image_text_model: str | None = None,
) -> Comparison:
    """How `b` differs from `a`, by the paired bootstrap. Inputs are as for `score`."""
    request = Request(**without(locals(), "a", "b", "resamples", "seed"))
    both, paired = request.aligned(a, "A: ").paired_with(request.aligned(b, "B: "))
    found = paired_bootstrap(request.scorer(both), both.outputs, paired, both.ids, resamples, seed)
    return replace(found, notes=list(dict.fromkeys(both.notes + found.notes)))
