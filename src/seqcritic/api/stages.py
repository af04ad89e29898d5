"""Training a planned job, stage by stage, into its run folder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from seqcritic.api.conformance import check_policy
from seqcritic.api.estimators import fit_estimator, load_estimator
from seqcritic.api.job import Job
from seqcritic.api.stored import StoredStage, build_model, mbr_metrics
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.outputs import plain_text, rows_of, write_rows
from seqcritic.formats.run import RunFolder
from seqcritic.formats.tasks import CAPTIONS
from seqcritic.formats.writing import write_text
from seqcritic.metrics.scoring import Scores
from seqcritic.models.policy import frozen_copy
from seqcritic.models.pretrained.base import Pretrained
from seqcritic.progress import say
from seqcritic.rewards.estimator import Estimator
from seqcritic.search.outputs import Candidate, decode
from seqcritic.training.checkpoint import save_tensors
from seqcritic.training.evaluation import Evaluation, training_text
from seqcritic.training.ratings import RATING, HeldOutRating
from seqcritic.training.stages import Context, Stage
from seqcritic.training.trackers import Log, tracking
from seqcritic.training.trainer import Trainer


def train_stages(job: Job, run: RunFolder) -> None:
    team, previous, finished = job.hardware.team, job.origin, run.results()
    work = _Work(job, run)
    with tracking(job.recipe.general.trackers if team.rank == 0 else (), run) as log:
        for number, stage in enumerate(job.recipe.stages):
            if stage.name in finished:
                say(f"{stage.name}: finished already")
            else:
                _check_unfinished(run, stage.name)
                where = f"{job.hardware.device} in {job.hardware.precision}"
                say(
                    f"{stage.name}: training on {where}"
                    + f", in {team.size} processes" * (team.size > 1)
                )
                if previous:
                    work.policy.load_state_dict(previous.weights())
                trained = previous is not None or isinstance(work.policy, Pretrained)
                result = work.train(stage, number, trained, log)
                team.first(partial(run.add_result, stage.name, result))
            team.first(partial(run.checkpoint_file(stage.name).unlink, missing_ok=True))
            previous = StoredStage(run, stage.name)


def _check_unfinished(run: RunFolder, stage: str) -> None:
    """A stage's checkpoint goes only once its result is recorded."""
    if run.weights_file(stage).exists() and not run.checkpoint_file(stage).exists():
        raise InputError(
            f"{run.weights_file(stage)} is there, and {run.results_file.name} does not list its "
            "stage. Copy the run's folder again, or delete that file to train the stage anew."
        )


class _Work:
    def __init__(self, job: Job, run: RunFolder) -> None:
        self.job, self.run, self.recipe, splits = job, run, job.recipe, job.dataset.splits
        self.team = job.hardware.team
        torch.manual_seed(self.recipe.general.seed)
        vocabulary = job.fitted.vocabulary
        self.policy = build_model(self.recipe.model, vocabulary, job.hardware, job.features)
        if isinstance(self.policy, Pretrained):  # There are more architectures than we can test.
            check_policy(self.policy, job.fitted.examples[:2], self.policy.plain_logits)
        scored = ["validation", "test"] if self.recipe.general.score_test else ["validation"]
        training = training_text(splits["train"])
        self.evaluations = {
            name: Evaluation(splits[name], training, self.recipe.metrics, job.input_metrics)
            for name in scored
            if name in splits
        }
        self._for_mbr = mbr_metrics(run, self.recipe.decoding.mbr, job.input_metrics)
        self._extras: dict[str, Any] = {}  # For the current stage's result.

    def train(self, stage: Stage, number: int, trained: bool, log: Log) -> dict[str, Any]:
        job, policy, context = self.job, self.policy, self._context()
        self._extras, held_out = {}, None
        if job.ratings and RATING in stage.selection:
            held_out = HeldOutRating(policy, job.ratings.validation)

        def scored(split: str, outputs: Sequence[Candidate]) -> Scores:
            found = self.evaluations[split](outputs)
            rating = {RATING: held_out()} if held_out and split == "validation" else {}
            return replace(found, scores=rating | found.scores)

        objective, examples = stage.build(context), stage.examples(context)
        trainer = Trainer(
            self.run,
            policy,
            examples,
            job.hardware,
            validate=lambda: scored("validation", self._outputs("validation")),
            lengths=job.fitted.lengths if examples is job.fitted.examples else None,
            track=log,
        )
        standing = trainer.fit(stage, objective, (self.recipe.general.seed, number), trained)
        if standing.best_step == 0:
            say(f"{stage.name}: nothing beat the starting weights, so the stage keeps them")
        self.team.first(
            lambda: save_tensors(self.run.weights_file(stage.name), policy.state_dict())
        )
        splits = {}
        for name in self.evaluations:
            outputs, own = self._outputs(name), job.dataset.splits[name]
            texts = [output.text for output in outputs]
            self.team.first(partial(_write_outputs, self.run, stage.name, name, own, texts))
            splits[name] = scored(name, outputs).as_json()
        return {
            "objective": stage.objective,
            "steps": standing.step,
            "chosen_step": standing.best_step,
            "chosen_by": stage.selection,
            "start": standing.start,
            "seconds": standing.seconds,
            "precision": job.hardware.precision,
            "scoring": policy.scoring,
            **self._extras,
            "splits": splits,
        }

    def _context(self) -> Context:
        job = self.job
        examples = job.fitted.examples if job.header["data"]["path"] else []
        return Context(
            self.policy,
            examples,
            self.recipe.decoding,
            job.input_metrics(examples),
            job.constraints,
            job.ratings,
            self._estimator,
        )

    def _outputs(self, split: str) -> list[Candidate]:
        examples, seed = self.team.share(self.job.dataset.splits[split]), self.recipe.general.seed
        options = self.recipe.decoding, seed, 1, self._for_mbr, self.job.constraints
        return self.team.whole([found[0] for found in decode(self.policy, examples, *options)])

    def _estimator(self, image_text: bool) -> Estimator:
        job, model = self.job, self.recipe.general.image_text_model if image_text else None

        def fit() -> None:
            assert job.ratings
            if not self.run.estimator_file.exists():
                fit_estimator(self.run, frozen_copy(self.policy), job.ratings, model, job.hardware)

        self.team.first(fit)
        assert job.ratings
        estimator, self._extras["estimator"] = load_estimator(
            self.run, frozen_copy(self.policy), job.hardware
        )
        estimator.features.prepare(job.ratings.train)
        return estimator


def _write_outputs(
    run: RunFolder, stage: str, split: str, examples: Sequence[Example], texts: Sequence[str]
) -> None:
    """As rows with ids, for the report, and in the form that the task's scorers read."""
    task = run.task()
    write_rows(run.outputs_file(stage, split), rows_of([e.id for e in examples], texts, task))
    if task is not CAPTIONS:
        write_text(run.outputs_file(stage, split, task.suffix), plain_text(examples, texts, task))
