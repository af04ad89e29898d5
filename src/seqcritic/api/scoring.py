"""`score` and `compare`: outputs against references, from files or from memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from seqcritic.arguments import without
from seqcritic.defaults import RESAMPLES
from seqcritic.io.encodings import Encoding
from seqcritic.metrics.scoring import Scores
from seqcritic.metrics.significance import Comparison
from seqcritic.plugins import Rewards
from seqcritic.runs.folder import RunFolder
from seqcritic.scoring.comparison import compare_all
from seqcritic.scoring.per_item import check_per_item, write_per_item
from seqcritic.scoring.request import Images, Outputs, Request, RunData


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
    others: Sequence[Outputs] = (),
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
    """How `b` differs from `a`, by the paired bootstrap, and how each of the `others` does.

    Inputs are as for `score`. A system may also be RUN or RUN:STAGE, and runs need no `refs`.
    """
    request = Request(**without(locals(), "a", "b", "others", "resamples", "seed"))
    more = [others] if isinstance(others, str | Path) else others
    return compare_all([a, b, *more], request, _run_data, resamples, seed)


def _run_data(run: RunFolder, split: str) -> RunData:
    from seqcritic.config.stored_data import run_data  # It imports torch, which files do without.

    return run_data(run, split)
