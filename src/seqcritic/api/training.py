"""`train`: from data as it came, stage by stage, to a report."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch

from seqcritic.api.job import Job, plan
from seqcritic.api.plugins import own_constraints
from seqcritic.api.reporting import report
from seqcritic.api.source import DataSource
from seqcritic.api.stored import StoredStage, build_model, mbr_metrics
from seqcritic.formats.example import Example
from seqcritic.formats.files import write_text
from seqcritic.formats.outputs import plain_text, rows_of, write_rows
from seqcritic.formats.run import RunFolder
from seqcritic.formats.tasks import CAPTIONS
from seqcritic.progress import say
from seqcritic.search.constraints import MakeConstraint
from seqcritic.search.outputs import decode
from seqcritic.training.checkpoint import save_tensors
from seqcritic.training.evaluation import Evaluation
from seqcritic.training.recipe import Overrides, load_recipe
from seqcritic.training.stages import Context
from seqcritic.training.trainer import Trainer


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
    overrides: Overrides = (),
    constraints: Iterable[str | MakeConstraint] | None = None,
) -> dict[str, dict[str, Any]]:
    """Train into the folder `out`, or resume there, and return each stage's results.

    Without `data`, it is the data of the run in `out` or, failing that, of `start_from`.
    Without `recipe`, the kind of data picks one.
    """
    run = RunFolder(out)
    origin = StoredStage.find(start_from) if start_from else None
    earlier = run if run.is_started else origin.run if origin else None
    where = DataSource.of(data, images, source, target, encoding, otherwise=earlier)
    task = earlier.task() if earlier and (origin or not data) else where.task()
    settings = load_recipe(recipe or task.recipe, overrides, task)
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
        _train_stages(job, run)
        report(run.path)
    return run.results()


def _train_stages(job: Job, run: RunFolder) -> None:
    recipe, splits, seed = job.recipe, job.dataset.splits, job.recipe.general.seed
    torch.manual_seed(seed)
    policy = build_model(recipe.model, job.fitted.vocabulary, job.features)
    policy.to(job.hardware.device)
    scored = ["validation", "test"] if recipe.general.score_test else ["validation"]
    evaluations = {
        name: Evaluation(splits[name], splits["train"], recipe.metrics, job.photo_metrics)
        for name in scored
        if name in splits
    }
    for_mbr = mbr_metrics(run, recipe.decoding.mbr, job.photo_metrics)

    def outputs(split: str) -> list[str]:
        found = decode(policy, splits[split], recipe.decoding, seed, 1, for_mbr, job.constraints)
        return [candidates[0].text for candidates in found]

    examples = job.fitted.examples
    context = Context(
        policy, examples, recipe.decoding, job.photo_metrics(examples), job.constraints
    )
    trainer = Trainer(
        run,
        policy,
        examples,
        job.hardware,
        validate=lambda: evaluations["validation"](outputs("validation")),
        lengths=job.fitted.lengths,
    )

    previous = job.origin
    for number, stage in enumerate(recipe.stages):
        if stage.name in run.results():
            say(f"{stage.name}: finished already")
        else:
            say(f"{stage.name}: training on {job.hardware.device} in {job.hardware.precision}")
            if previous:
                policy.load_state_dict(previous.weights())
            objective = stage.build(context)
            standing = trainer.fit(stage, objective, (seed, number), trained=previous is not None)
            if standing.best_step == 0:
                say(f"{stage.name}: nothing beat the starting weights, so the stage keeps them")
            save_tensors(run.weights_file(stage.name), policy.state_dict())
            result: dict[str, Any] = {
                "objective": stage.objective,
                "steps": standing.step,
                "chosen_step": standing.best_step,
                "chosen_by": stage.selection,
                "start": standing.start,
                "seconds": standing.seconds,
                "precision": job.hardware.precision,
                "beam_optimized": policy.beam_optimized,
                "splits": {},
            }
            for name, evaluation in evaluations.items():
                texts = outputs(name)
                _write_outputs(run, stage.name, name, splits[name], texts)
                result["splits"][name] = evaluation(texts).as_json()
            run.add_result(stage.name, result)
        run.checkpoint_file(stage.name).unlink(missing_ok=True)
        previous = StoredStage(run, stage.name)


def _write_outputs(
    run: RunFolder, stage: str, split: str, examples: Sequence[Example], texts: Sequence[str]
) -> None:
    """As rows with ids, for the report, and in the form that the task's scorers read."""
    task = run.task()
    write_rows(run.outputs_file(stage, split), rows_of([e.id for e in examples], texts, task))
    if task is not CAPTIONS:
        write_text(run.outputs_file(stage, split, task.suffix), plain_text(examples, texts, task))
