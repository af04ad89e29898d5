"""`train`: from data as it came, stage by stage, to a report."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seqcritic.api.reporting import report
from seqcritic.config.draft import Overrides
from seqcritic.config.resolve import Request
from seqcritic.io.encodings import Encoding
from seqcritic.plugins import Plugin, Plugins, Rewards
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.search.constraints import custom_constraints
from seqcritic.training.plan import find_start, plan
from seqcritic.training.runner import train_stages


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
) -> dict[str, dict[str, Any]]:
    """Train into the folder `out`, or resume there, and return each stage's results.

    Without `data`, it is the data of the run in `out` or, failing that, of `start_from`; but
    `ratings` with no `data` are trained on alone. Without `recipe`, the kind of data picks one.
    Wherever the command takes module:name, the function or the class itself will do.
    """
    run, plugins = RunFolder(out), Plugins()
    origin, model_name = find_start(start_from)
    origin_run = origin.run if origin else None
    given: dict[str, Any] = {"path": data, "images": images, "features": features, "source": source}
    given |= {"encoding": encoding, "ratings": ratings, "rating_scale": rating_scale}
    given |= {"targets": target, "separate_rows": separate_rows}
    given |= {"rating_column": rating_column, "output": output}
    custom = custom_constraints(constraints, origin_run)
    request = Request(
        run=run,
        source=DataSource.of(given, run, origin_run, trained=bool(start_from)),
        is_data_given=bool(data),
        recipe=recipe,
        overrides=overrides,
        reward=plugins.weights(reward),
        tokenize=tokenize,
        origin=origin,
        model_name=model_name,
        has_constraints=bool(custom),
        plugins=plugins,
    )
    job = plan(request, origin, custom)
    with job.started(), job.hardware.fork_rng():
        train_stages(job, lambda: report(run.path))
        job.hardware.distributed.on_rank_zero(lambda: report(run.path))
    return run.results()
