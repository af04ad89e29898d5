"""`train`: from data as it came, stage by stage, to a report."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from seqcritic.api.reporting import report
from seqcritic.config.control import split_control_keys
from seqcritic.config.grid import Grid
from seqcritic.config.overrides import Overrides, parse_overrides
from seqcritic.config.resolve import Request
from seqcritic.io.encodings import Encoding
from seqcritic.plugins import Plugin, Plugins, Rewards
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.runs.sweep import SweepFolder
from seqcritic.search.constraints import custom_constraints
from seqcritic.training.job import Job
from seqcritic.training.plan import find_start, plan
from seqcritic.training.runner import train_stages
from seqcritic.training.sweep import Sweep


def train(
    data: str | Path | None,
    out: str | Path,
    *,
    images: str | Path | None = None,
    features: str | Path | None = None,
    source: str | None = None,
    target: str | Sequence[str] = (),
    encoding: Encoding | None = None,
    separate_rows: bool = False,
    tokenize: str | None = None,
    recipe: Plugin | Path | None = None,
    start_from: str | Path | None = None,
    ratings: str | Path | None = None,
    rating_scale: str | None = None,
    rating_column: str | None = None,
    output: str | None = None,
    overrides: Overrides = (),
    reward: Rewards | None = None,
    constraints: Iterable[Plugin] | None = None,
    control: bool = False,
) -> dict[str, dict[str, Any]]:
    """Train into the folder `out`, or resume there, and return each stage's results.

    Without `data`, it is the data of the run in `out` or, failing that, of `start_from`; but
    `ratings` with no `data` are trained on alone. Without `recipe`, the kind of data picks one.
    Wherever the command takes module:name, the function or the class itself will do.

    A list in `overrides` makes `out` a sweep, with a run for each combination, and so does
    `control`. Then the results are by the name of each run's folder first.
    """
    folder, plugins = SweepFolder(out), Plugins()
    origin, model_name = find_start(start_from)
    origin_run = origin.run if origin else None
    given: dict[str, Any] = {"path": data, "images": images, "features": features, "source": source}
    given |= {"encoding": encoding, "ratings": ratings, "rating_scale": rating_scale}
    given |= {"targets": target, "separate_rows": separate_rows}
    given |= {"rating_column": rating_column, "output": output}
    custom = custom_constraints(constraints, origin_run)
    source_for = partial(DataSource.of, given, origin=origin_run, trained=bool(start_from))
    changes, control_keys = split_control_keys(parse_overrides(overrides), control)
    request = Request(
        run=RunFolder(out),
        source=source_for(folder.earlier_run()),
        is_data_given=bool(data),
        recipe=recipe,
        overrides=changes,
        reward=plugins.weights(reward),
        tokenize=tokenize,
        origin=origin,
        model_name=model_name,
        has_constraints=bool(custom),
        plugins=plugins,
    )
    grid, planned = Grid.of(request), partial(plan, origin=origin, custom=custom)
    if grid.axes or control or folder.is_started:
        sweep = Sweep(folder, request, grid, control_keys, source_for, planned)
        return sweep.train(partial(_train_job, sweep=[folder.path]))
    _train_job(planned(request))
    return request.run.results()


def _train_job(
    job: Job, prepare: Callable[[], None] = lambda: None, sweep: Sequence[Path] = ()
) -> None:
    reports = [partial(report, folder) for folder in (job.run.path, *sweep)]
    with job.started(), job.hardware.fork_rng():
        prepare()
        train_stages(job, reports)
        for write in reports:
            job.hardware.distributed.on_rank_zero(write)
