"""`train`: from captioned photos, stage by stage, to a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from seqcritic.api.job import Job, plan
from seqcritic.api.reporting import report
from seqcritic.api.source import DataSource
from seqcritic.api.stored import StoredStage, build_model, mbr_metrics
from seqcritic.formats.outputs import coco_rows, write_rows
from seqcritic.formats.run import RunFolder
from seqcritic.progress import say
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
    recipe: str | Path = "captions",
    start_from: str | Path | None = None,
    overrides: Overrides = (),
) -> dict[str, dict[str, Any]]:
    """Train into the folder `out`, or resume there, and return each stage's results.

    Without `data`, it is the data of the run in `out` or, failing that, of `start_from`.
    """
    run, settings = RunFolder(out), load_recipe(recipe, overrides)
    origin = StoredStage.find(start_from) if start_from else None
    earlier = run if run.is_started else origin.run if origin else None
    where = DataSource.of(data, images, source, target, encoding, otherwise=earlier)
    job = plan(settings, where, origin, run)
    job.check(run)
    for note in job.header["notes"]:
        say(note)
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
    policy = build_model(recipe.model, job.vocabulary, job.features, job.features.shape)
    policy.to(job.hardware.device)
    scored = ["validation", "test"] if recipe.general.score_test else ["validation"]
    evaluations = {
        name: Evaluation(splits[name], splits["train"], recipe.metrics, job.photo_metrics)
        for name in scored
        if name in splits
    }
    for_mbr = mbr_metrics(run, recipe.decoding.mbr, job.photo_metrics)

    def captions(split: str) -> list[str]:
        found = decode(policy, splits[split], recipe.decoding, seed, metrics=for_mbr)
        return [candidates[0].text for candidates in found]

    context = Context(policy, splits["train"], recipe.decoding, job.photo_metrics(splits["train"]))
    trainer = Trainer(
        run,
        policy,
        splits["train"],
        job.hardware,
        validate=lambda: evaluations["validation"](captions("validation")),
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
                "splits": {},
            }
            for name, evaluation in evaluations.items():
                ids, texts = [example.id for example in splits[name]], captions(name)
                write_rows(run.outputs_file(stage.name, name), coco_rows(ids, texts))
                result["splits"][name] = evaluation(texts).as_json()
            run.add_result(stage.name, result)
        run.checkpoint_file(stage.name).unlink(missing_ok=True)
        previous = StoredStage(run, stage.name)
