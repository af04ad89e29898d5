"""`score`: outputs against references, from files or from memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seqcritic.formats.alignment import align
from seqcritic.metrics.scoring import CAPTION_METRICS, Scorer, Scores
from seqcritic.progress import say


def score(
    outputs: str | Path | Sequence[str],
    refs: Any,
    metrics: str | Iterable[str] = CAPTION_METRICS,
    *,
    encoding: str = "utf-8",
) -> Scores:
    """Score a file against files, or a list of texts against each one's list of references."""
    if not isinstance(outputs, str | Path):
        return Scorer([[r] if isinstance(r, str) else r for r in refs], metrics)(outputs)
    files = [refs] if isinstance(refs, str | Path) else refs
    aligned = align(Path(outputs), [Path(file) for file in files], encoding)
    if len(aligned.ids) < aligned.available:
        say(f"Scoring {len(aligned.ids):,} of the {aligned.available:,} items with references.")
    return Scorer(aligned.references, metrics)(aligned.outputs)
