"""`train`: from data as it came, stage by stage, to a report."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seqcritic.api.job import plan
from seqcritic.api.plugins import own_constraints
from seqcritic.api.reporting import report
from seqcritic.api.source import DataSource
from seqcritic.api.stages import train_stages
from seqcritic.api.stored import StoredStage
from seqcritic.formats.run import RunFolder
from seqcritic.progress import say
from seqcritic.search.constraints import MakeConstraint
from seqcritic.training.recipe import Overrides, load_recipe


def train(
    data: str | Path | None,
    out: str | Path,
    *,
    images: str | Path | None = None,
    source: str | None = None,
    target: str | Sequence[str] = (),
    encoding: str | None = None,
    recipe: str | Path | None = None,
    start_from: str | Path | None = None,
    ratings: str | Path | None = None,
    rating_scale: str | None = None,
    overrides: Overrides = (),
    constraints: Iterable[str | MakeConstraint] | None = None,
) -> dict[str, dict[str, Any]]:
    """Train into the folder `out`, or resume there, and return each stage's results.

    Without `data`, it is the data of the run in `out` or, failing that, of `start_from`; but
    `ratings` with no `data` are trained on alone. Without `recipe`, the kind of data picks one.
    """
    run = RunFolder(out)
    origin = StoredStage.find(start_from) if start_from else None
    earlier = run if run.is_started else origin.run if origin else None
    given = {"path": data, "images": images, "source": source, "encoding": encoding}
    given |= {"ratings": ratings, "rating_scale": rating_scale}
    targets = {"targets": [target] if isinstance(target, str) else list(target)}
    where = DataSource.of(given | targets, run, origin.run if origin else None)
    task = earlier.task() if earlier and (origin or not data) else where.task()
    settings = load_recipe(
        recipe or ("ratings" if origin and where.ratings else task.recipe), overrides, task
    )
    own = own_constraints(constraints, origin.run if origin else None)
    job = plan(settings, where, origin, run, own)
    job.check(run)
    for note in job.header["notes"]:
        say(note)
    if job.features:
        job.features.fill()
    with run.locked():
        job.check(run)  # Another command may have taken the folder meanwhile.
        job.record(run)
        train_stages(job, run)
        report(run.path)
    return run.results()
