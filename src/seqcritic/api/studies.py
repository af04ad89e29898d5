"""`rate`: make a study, serve it, sum it up and export it."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seqcritic.defaults import HOST, PORT, RATERS
from seqcritic.errors import InputError
from seqcritic.formats.outputs import write_rows
from seqcritic.formats.study import SIDE_BY_SIDE, SINGLE, open_study, rating_rows
from seqcritic.io.encodings import Encoding
from seqcritic.progress import say
from seqcritic.rating.design import MAX_RATERS, check_new, write_study
from seqcritic.rating.systems import read_systems
from seqcritic.runs.targets import check_replaceable, check_target, note_written


def create_study(
    study: str | Path,
    systems: Iterable[str | Path],
    *,
    side_by_side: bool = False,
    raters: int | Sequence[str] = RATERS,
    per_item: int | None = None,
    inputs: int | None = None,
    split: str | None = None,
    images: str | Path | None = None,
    sources: str | Path | None = None,
    seed: int | None = None,
    output: str | None = None,
    encoding: Encoding = "utf-8",
) -> None:
    """A system is RUN[:STAGE] or a file of outputs. Side by side, each meets the first."""
    path, names = Path(study), list(map(str, systems))
    check_new(path)
    if len(set(names)) < max(len(names), 1 + side_by_side):
        raise InputError(f"Give {1 + side_by_side} or more systems, each once.")
    if not 1 <= (raters if isinstance(raters, int) else len(raters)) <= MAX_RATERS:
        raise InputError(f"A study needs between 1 and {MAX_RATERS:,} raters.")
    shared, outputs = read_systems(names, split, images, sources, output, encoding)
    chance = random.Random(seed)
    if inputs is not None:
        if not 1 <= inputs <= len(shared):
            raise InputError(f"--inputs must be between 1 and {len(shared):,}, all that there are.")
        shared = {key: shared[key] for key in chance.sample(list(shared), inputs)}
    if isinstance(raters, int):
        raters = [f"rater-{number}" for number in range(1, raters + 1)]
    kind = SIDE_BY_SIDE if side_by_side else SINGLE
    per_item = min(RATERS, len(raters)) if per_item is None else per_item
    write_study(path, kind, shared, outputs, raters, per_item, chance)
    with open_study(path) as made:
        items = made.one("SELECT count(*) FROM items")
    say(
        f"Wrote {path}: {items:,} item(s) for {len(shared):,} input(s), each for {per_item} of "
        f"{len(raters)} rater(s). Start it with: seqcritic rate serve {path}"
    )


def serve_study(study: str | Path, host: str = HOST, port: int = PORT) -> None:
    """Print each rater's link, then serve until interrupted. Port 0 takes a free one."""
    from seqcritic.rating.server import serve

    serve(Path(study), host, port)


def summarize_study(study: str | Path) -> dict[str, Any]:
    """Each system's scores with 95% intervals, and how far the raters agree."""
    from seqcritic.rating.summary import summarize

    with open_study(Path(study)) as opened:
        return summarize(opened)


def export_study(study: str | Path, out: str | Path) -> int:
    """Write what --ratings reads, and return the number of rows."""
    check_target(Path(out), (".csv", ".jsonl"), [Path(study)])
    check_replaceable(Path(out))
    with open_study(Path(study)) as opened:
        if not (rows := rating_rows(opened)):
            raise InputError(f"{study} has no ratings yet. Collect some with rate serve.")
    write_rows(Path(out), rows)
    note_written(Path(out))
    return len(rows)
