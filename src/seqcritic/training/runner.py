"""Training a planned job, stage by stage, into its run folder."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from seqcritic.errors import InputError
from seqcritic.formats.example import places_by_row
from seqcritic.formats.outputs import write_rows
from seqcritic.inference.checkpoint import Checkpoint
from seqcritic.inference.estimator import fit_estimator, load_estimator
from seqcritic.inference.evaluation import Evaluation, mbr_options, training_text
from seqcritic.io.writing import write_json, write_text
from seqcritic.metrics.scoring import Scores
from seqcritic.metrics.selection import LOSS, RATING
from seqcritic.models.policy import frozen_copy
from seqcritic.objectives.later_stages import RewardStage
from seqcritic.objectives.stage import Context, Stage
from seqcritic.progress import say
from seqcritic.rewards.custom import arguments_of
from seqcritic.rewards.estimator import Estimator
from seqcritic.runs.folder import LAST, START, RunFolder
from seqcritic.runs.migrations import FORMAT
from seqcritic.runs.tensors import save_tensors
from seqcritic.search.outputs import Candidate, decode
from seqcritic.tasks.fitting import Fitted
from seqcritic.training.held_out_scores import HeldOutRating, held_out_loss
from seqcritic.training.job import Job, in_gallery
from seqcritic.training.live import LivePages, Report
from seqcritic.training.trackers import Log, tracking
from seqcritic.training.trainer import Trainer

Scorer = Callable[[str, Sequence[Candidate]], Scores]  # Of a split, by its name.


def train_stages(job: Job, reports: Sequence[Report] = ()) -> None:
    """`reports` write the pages that show this run: its own first."""
    is_first = job.hardware.distributed.rank == 0
    page = LivePages(job.run, reports if is_first else ())
    with page.kept_up(), tracking(job.recipe.general.trackers if is_first else (), job.run) as log:
        _train_unfinished(job, _StageRunner(job, log, page))


def _train_unfinished(job: Job, work: _StageRunner) -> None:
    run, distributed, previous = job.run, job.hardware.distributed, job.origin
    finished = run.results()
    for number, stage in enumerate(job.recipe.stages):
        if stage.name in finished:
            say(f"{stage.name}: finished already")
            result = work.rescored(stage, finished[stage.name], previous)
        else:
            _check_unfinished(run, stage.name)
            where = f"{job.hardware.device} in {job.hardware.precision}"
            if distributed.world_size > 1:
                where += f", in {distributed.world_size} processes"
            say(f"{stage.name}: training on {where}")
            work.load(previous)
            result = work.train(stage, number, previous is not None or job.recipe.model.is_trained)
        if result:
            distributed.on_rank_zero(partial(job.record_changed, stage.name, result))
            distributed.on_rank_zero(partial(run.add_result, stage.name, result))
        for file in (run.checkpoint_file(stage.name), run.before_file(stage.name)):
            distributed.on_rank_zero(partial(file.unlink, missing_ok=True))
        previous = Checkpoint(run, stage.name)


def _check_unfinished(run: RunFolder, stage: str) -> None:
    """A stage's checkpoint goes only once its result is recorded."""
    if run.weights_file(stage).exists() and not run.checkpoint_file(stage).exists():
        raise InputError(
            f"{run.weights_file(stage)} is there, and {run.results_file.name} does not list its "
            "stage. Copy the run's folder again, or delete that file to train the stage anew."
        )


class _Scored(NamedTuple):
    outputs: list[Candidate]
    scores: Scores


def _as_json(splits: dict[str, _Scored]) -> dict[str, Any]:
    return {"splits": {name: found.scores.as_json() for name, found in splits.items()}}


class _StageRunner:
    def __init__(self, job: Job, log: Log, page: LivePages) -> None:
        self.job, self.run, self.recipe, splits = job, job.run, job.recipe, job.dataset.splits
        self.distributed, self.log, self.page = job.hardware.distributed, log, page
        job.hardware.seed(self.recipe.general.seed)
        model, strict = self.recipe.model, job.manifest.first_format == FORMAT
        self.policy = model.build(job.fitted.tokenizer, job.inputs, job.hardware, (), strict)
        model.check_policy(self.policy, job.fitted.examples[:2])
        scored = ["validation", "test"] if self.recipe.general.score_test else ["validation"]
        training = training_text(splits["train"])
        self.evaluations = {
            name: Evaluation(splits[name], training, self.recipe.metrics, job.metric_options)
            for name in scored
            if name in splits
        }
        self._for_mbr = mbr_options(job.run, self.recipe.decoding, job.metric_options)
        self._extras: dict[str, Any] = {}  # For the current stage's result.

    def load(self, checkpoint: Checkpoint | None) -> None:
        if checkpoint:
            self.recipe.model.load_weights(self.policy, checkpoint.weights())

    def train(self, stage: Stage, number: int, trained: bool) -> dict[str, Any]:
        self.page.begin(stage.name)
        job, policy, context = self.job, self.policy, self._context()
        self._extras, scored = {}, self._scorer(stage)
        objective, examples = stage.build(context), stage.examples(context)
        start = self._score_start(stage, scored) if trained and number == 0 else None
        trainer = Trainer(
            self.run,
            policy,
            examples,
            job.hardware,
            validate=lambda: scored("validation", self._outputs("validation")),
            lengths=job.fitted.lengths if examples is job.fitted.examples else None,
            track=self.log,
            show=self.page.advance,
            rescore=bool(job.metric_options.functions) or job.manifest.first_format != FORMAT,
            start=start,
        )
        state = trainer.fit(stage, objective, (self.recipe.general.seed, number), trained)
        if state.best_step == 0:
            say(
                f"{stage.name}: nothing beat the starting weights, so the stage keeps them. Its "
                f"trained ones are {self.run.path}:{stage.name}{LAST}"
            )
        self.distributed.on_rank_zero(
            lambda: save_tensors(self.run.weights_file(stage.name), policy.state_dict())
        )
        result = {
            "objective": stage.objective,
            "steps": state.step,
            "chosen_step": state.best_step,
            "chosen_by": stage.selection,
            **({"reward": stage.reward} if isinstance(stage, RewardStage) else {}),
            "start": state.start,
            "seconds": state.seconds,
            "precision": job.hardware.precision,
            "scoring": policy.scoring,
            **self._extras,
            **self._scored_choice(stage, scored),
        }
        return result | (self._scored_last(stage, scored) if state.best_step == 0 else {})

    def rescored(
        self, stage: Stage, result: dict[str, Any], previous: Checkpoint | None
    ) -> dict[str, Any] | None:
        """A finished stage's result anew, if the user's functions are no longer what they were."""
        if not (changed := self._changed_functions(stage, result)):
            return None
        if trained := [name for name in changed if name in result.get("reward", ())]:
            raise InputError(
                f"The reward {trained[0]} has changed since the {stage.name} stage of "
                f"{self.run.path} was trained on it. Restore it, or choose another --out."
            )
        say(f"{stage.name}: {changed[0]} has changed, so the stage's weights are scored again.")
        self.load(previous)
        scored = self._scorer(stage)
        start = result["start"] and scored("validation", self._outputs("validation")).as_json()
        result = result | {"start": start}
        if "before" in result:
            result["before"] = _as_json(self._scored_splits(stage.name + START, scored))
        self.load(Checkpoint(self.run, stage.name))
        result |= self._scored_choice(stage, scored)
        return result | (self._scored_last(stage, scored) if "last" in result else {})

    def _changed_functions(self, stage: Stage, result: dict[str, Any]) -> list[str]:
        """By their arguments, and by what they make of the stage's stored outputs."""
        if not (arguments := result.get("functions")):
            return []
        texts, cut = self.run.outputs(stage.name).values(), set(result["cut_off"])
        outputs = [Candidate(text, 0.0, 0.0, n not in cut) for n, text in enumerate(texts)]

        def changed() -> list[str]:
            stored = result["splits"]["validation"]["scores"]
            now, again = (self.evaluations["validation"](outputs).scores for _ in range(2))
            # Of a function that varies from call to call, its values tell nothing.
            return [
                name
                for name, function in self.job.metric_options.functions.items()
                if arguments.get(name) != arguments_of(function)
                or (
                    name in stored
                    and now[name] == again[name]
                    and not math.isclose(now[name], stored[name], rel_tol=1e-3)
                )
            ]

        return self.distributed.on_rank_zero(changed)

    def _scorer(self, stage: Stage) -> Scorer:
        """Made while the policy has the stage's starting weights."""
        job, held_out = self.job, dict[str, Callable[[], float]]()
        if job.ratings and RATING in stage.selection:
            held_out[RATING] = HeldOutRating(self.policy, job.ratings.validation)
        if LOSS in stage.selection:
            validation = list(job.dataset.splits["validation"])
            learnable = Fitted(validation, job.fitted.tokenizer, self.recipe.data.max_tokens)
            self.recipe.model.fit(self.recipe.task, learnable, grow=False)
            held_out[LOSS] = partial(held_out_loss, self.policy, learnable.examples)

        def scored(split: str, outputs: Sequence[Candidate]) -> Scores:
            found = self.evaluations[split](outputs)
            if split != "validation":
                return found
            self.page.decoded([output.text for output in in_gallery(outputs)])
            more = {name: score() for name, score in held_out.items()}
            return replace(found, scores=more | found.scores)

        return scored

    def _score_start(self, stage: Stage, scored: Scorer) -> Scores | None:
        """Trained weights that no stage of this run has scored. A resumed stage has done so."""
        run, file = self.run, self.run.before_file(stage.name)

        def stored() -> Any:
            resuming = file.exists() and run.checkpoint_file(stage.name).exists()
            return run.read(file) if resuming and not self.job.metric_options.functions else None

        if before := self.distributed.on_rank_zero(stored):
            self._extras["before"] = before
            return None
        splits = self._scored_splits(stage.name + START, scored)
        self._extras["before"] = _as_json(splits)
        self.distributed.on_rank_zero(partial(write_json, file, self._extras["before"]))
        return splits["validation"].scores

    def _scored_choice(self, stage: Stage, scored: Scorer) -> dict[str, Any]:
        """The policy has the stage's chosen weights."""
        splits = self._scored_splits(stage.name, scored)
        found = _as_json(splits)
        if functions := self.job.metric_options.functions:
            outputs = splits["validation"].outputs
            found["functions"] = {key: arguments_of(each) for key, each in functions.items()}
            found["cut_off"] = [n for n, output in enumerate(outputs) if not output.ended]
        return found

    def _scored_last(self, stage: Stage, scored: Scorer) -> dict[str, Any]:
        """What a stage that kept its starting weights really scored."""
        self.policy.load_state_dict(Checkpoint(self.run, stage.name, last=True).weights())
        return {"last": _as_json(self._scored_splits(stage.name + LAST, scored))}

    def _scored_splits(self, name: str, scored: Scorer) -> dict[str, _Scored]:
        """The policy's outputs and their statistics are written under `name`."""
        splits = {}
        for split in self.evaluations:
            outputs = self._outputs(split)
            splits[split] = found = _Scored(outputs, scored(split, outputs))
            self.distributed.on_rank_zero(partial(self._write, name, split, found))
        return splits

    def _context(self) -> Context:
        job = self.job
        examples = job.fitted.examples if job.manifest.data.path else []
        return Context(
            self.policy,
            examples,
            self.recipe.decoding,
            job.metric_options,
            job.constraints,
            job.ratings,
            self._estimator,
        )

    def _outputs(self, split: str) -> list[Candidate]:
        examples = self.distributed.shard(self.job.dataset.splits[split])
        seed = self.recipe.general.seed
        options = self.recipe.decoding, seed, 1, self._for_mbr, self.job.constraints
        return self.distributed.unshard(
            [found[0] for found in decode(self.policy, examples, *options)]
        )

    def _estimator(self, image_text: bool) -> Estimator:
        job, model = self.job, self.recipe.general.image_text_model if image_text else None

        def fit() -> None:
            assert job.ratings
            if not self.run.estimator_file.exists():
                fit_estimator(self.run, frozen_copy(self.policy), job.ratings, model, job.hardware)

        self.distributed.on_rank_zero(fit)
        assert job.ratings
        estimator, self._extras["estimator"] = load_estimator(
            self.run, frozen_copy(self.policy), job.hardware, training=True
        )
        estimator.features.prepare(job.ratings.train)
        return estimator

    def _write(self, stage: str, split: str, found: _Scored) -> None:
        """As rows with ids, for the report, and in the form that the task's scorers read."""
        task, examples = self.recipe.task, self.job.dataset.splits[split]
        texts = [output.text for output in found.outputs]
        self.run.write_statistics(stage, split, found.scores.statistics)
        write_rows(self.run.outputs_file(stage, split), task.rows(examples, texts))
        # Line for line with the data, whose rows may repeat a source.
        if not task.inputs.has_names:
            places = places_by_row(examples)
            lines = task.plain_text([examples[n] for n in places], [texts[n] for n in places])
            write_text(self.run.outputs_file(stage, split, task.suffix), lines)
