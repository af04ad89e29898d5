"""A stage that another run of the sweep has finished is taken from there, and not trained again."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from seqcritic.config.draft import stored_recipe
from seqcritic.io.writing import replacing
from seqcritic.progress import say
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.sweep_lineage import lineages


def take_shared_stages(run: RunFolder, others: Sequence[RunFolder]) -> None:
    """`run` has started. It then goes on as if it had been stopped after those stages."""
    if not (others := [other for other in others if other.results()]):
        return
    metrics, finished = stored_recipe(run).metrics, run.results()
    for stage, lineage in lineages(run).items():
        if stage in finished:
            continue
        alike = (
            other
            for other in others
            if stage in other.results()
            and lineages(other).get(stage) == lineage
            and stored_recipe(other).metrics == metrics  # They settle ties between checkpoints.
            and other.weights_file(stage).exists()
        )
        if not (other := next(alike, None)):
            return
        say(f"{stage}: the same as in {other.path.name}, so it is taken from there")
        _take(stage, other, run)


def _take(stage: str, other: RunFolder, run: RunFolder) -> None:
    result = other.results()[stage]
    files = list(other.weights_file(stage).parent.glob("[!.]*"))
    if "estimator" in result:
        files.append(other.estimator_file)
    for file in files:
        if file != other.checkpoint_file(stage):
            _copy(file, run.path / file.relative_to(other.path))
    run.drop_from_log(stage)
    for record in other.log():
        if record["stage"] == stage:
            run.append_log(record)
    run.add_result(stage, result)  # Last, so that a copy which is cut short is made again.


def _copy(source: Path, target: Path) -> None:
    """Weights are large and never change in place, so one file on disk can serve both runs."""
    with replacing(target) as scratch:
        try:
            if source.suffix == ".safetensors":
                return os.link(source, scratch)
        except OSError:  # Not every file system has hard links.
            pass
        shutil.copyfile(source, scratch)
