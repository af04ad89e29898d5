"""`load`, `generate` and `evaluate`: a finished stage at work."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from seqcritic.api.coherence import check_places
from seqcritic.api.estimators import load_estimator
from seqcritic.api.generating import Given, Inputs
from seqcritic.api.scored_data import given_data, own_data
from seqcritic.api.source import DataSource
from seqcritic.api.stored import StoredStage, mbr_options
from seqcritic.errors import InputError
from seqcritic.formats.encodings import Encoding, check_all_used
from seqcritic.formats.example import Example, Id
from seqcritic.formats.outputs import (
    Generated,
    check_output_column,
    example_rows,
    generated_writer,
    row_keys,
    with_output_column,
)
from seqcritic.formats.run import id_key
from seqcritic.formats.splits import Dataset
from seqcritic.formats.targets import note_written
from seqcritic.formats.tasks import TEXT
from seqcritic.metrics.registry import check_options, load_models, needs_references
from seqcritic.metrics.scoring import Scores
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.policy import Decoder, frozen_copy
from seqcritic.models.pretrained.tokenizer import HubTokenizer
from seqcritic.plugins import Plugins, Rewards
from seqcritic.progress import say, track
from seqcritic.rewards.estimator import Estimator
from seqcritic.scoring.per_item import check_per_item, write_per_item
from seqcritic.scoring.request import named_metrics
from seqcritic.search.constraints import MakeConstraint, custom_constraints
from seqcritic.search.decoding import Decoding
from seqcritic.search.ensemble import Ensemble
from seqcritic.search.frontier import is_beam_optimized
from seqcritic.search.outputs import Candidate, decode
from seqcritic.search.structures import structure_of
from seqcritic.training.evaluation import Evaluation, training_text
from seqcritic.training.fitting import check_no_chats
from seqcritic.training.recipe import check_metrics

WINDOW = 4096  # Inputs that are sorted by length, decoded and written together.


class TrainedModel:
    """A stage of a run. `policy` and `constraints` serve search functions and your own loop.

    Threads may share it: they take turns at the model.
    """

    def __init__(
        self,
        stages: Sequence[StoredStage],
        device: str,
        constraints: Iterable[str | MakeConstraint] | None,
    ) -> None:
        self.run, self.stage, self.recipe = stages[0].run, stages[0].name, stages[0].recipe()
        self._lock = threading.RLock()
        self.task, self.hardware = self.recipe.task, stages[0].hardware(device)
        own = custom_constraints(constraints, self.run).values()
        policies, caches = zip(*(s.policy(s.hardware(device)) for s in stages), strict=True)
        self.policy, self._features = policies[0], caches[0]
        self._caches = [cache for cache in caches if cache]
        tokenizer = self.policy.tokenizer
        for other, policy in zip(stages, policies, strict=True):
            if policy.tokenizer.words != tokenizer.words:
                raise InputError(
                    f"{other.run.path} and {self.run.path} have different vocabularies. Runs in an "
                    "ensemble need the same training text and vocabulary settings."
                )
        self.constraints = [*structure_of(tokenizer), *(make(tokenizer) for make in own)]
        self._decoder: Decoder = Ensemble(policies) if len(policies) > 1 else self.policy

    def dataset(self) -> Dataset:
        """The run's own data, read again from where it was."""
        return DataSource.of_run(self.run).load(self.recipe)

    def prepare(self, examples: Sequence[Example]) -> None:
        """Check any photos and add them to the feature cache, for a training loop of your own."""
        with self._lock:
            for cache in self._caches:
                cache.check(examples)
                cache.fill()

    def _check(self, examples: Iterable[Example]) -> None:
        """Can the model read them? Nothing is written."""
        listed, tokenizer = list(examples), self.policy.tokenizer
        with self._lock:
            for cache in self._caches:
                cache.check(listed, remember=False)
            if not isinstance(tokenizer, HubTokenizer):
                return check_no_chats(listed)
            for chat in (example for example in listed if example.turns):
                tokenizer.encode_input(chat)

    def generate(self, inputs: Inputs, **options: Any) -> list[str]:
        """The texts alone, in order. Takes the options of `stream`."""
        return [text for part in self.stream(inputs, **options) for text in part.texts]

    def outputs(self, inputs: Inputs, **options: Any) -> Generated:
        """All of `stream` at once."""
        parts = list(self.stream(inputs, **options))
        examples = [example for part in parts for example in part.examples]
        rows = [row for part in parts for row in part.rows]
        return Generated(self.task, rows, examples, [text for part in parts for text in part.texts])

    def stream(
        self,
        inputs: Inputs,
        *,
        out: str | Path | None = None,
        images: str | Path | None = None,
        features: str | Path | None = None,
        source: str | None = None,
        target: str | Sequence[str] = (),
        output: str | None = None,
        split: str | None = None,
        encoding: Encoding = "utf-8",
        seed: int | None = None,
        n_best: int | None = None,
        beam: int | None = None,
        **decoding: Any,
    ) -> Iterator[Generated]:
        """Outputs in order, a few thousand at a time. `out` appears once all have been taken.

        For a captioner, inputs are photos, and folders, lists or tables of photos. For any other
        run, a string is a text and a Path is a file of texts. With `split`, it is one data set.

        With `n_best`, there are that many rows for each, with `rank`, `score` and `log_prob`.
        `decoding` overrides the run's settings.
        """
        settings = self._settings(beam, decoding)
        if n_best and n_best > settings.width(n_best) and not (beam or settings.sample):
            settings = self._settings(n_best, decoding)
        if seed is not None and not settings.sample:
            raise InputError("A seed has no effect without sampling. Leave it out, or sample.")
        items, path = Given.listed(inputs, self.recipe), None if out is None else Path(out)
        given = Given(
            self.run, self.recipe, items, source, target, split, images, features, encoding
        )
        check_output_column(output, path)
        if path:
            given.check_out(path, ranked=n_best is not None)
        count, examples = given.read(self._check)
        metrics = mbr_options(self.run, settings, self._metric_options(settings.metrics, Plugins()))
        options = seed, 1 if n_best is None else n_best, metrics, self.constraints
        known_ids = (
            self.run.read(self.run.ids_file) if self._features and not given.has_rows else {}
        )
        cut = done = 0
        with generated_writer(path) as write:
            while window := list(islice(examples, WINDOW)):
                # The bar is gone before the caller prints.
                with self._lock, track("Decoding", count, done) as advance:
                    found = decode(self._decoder, window, settings, *options, advance)
                cut, done = cut + sum(not own[0].ended for own in found), done + len(window)
                part = self._generated(window, found, known_ids, bool(n_best), given.has_rows)
                write(part := replace(part, rows=with_output_column(part.rows, self.task, output)))
                yield part
        if path:
            note_written(path)
        _report_cut(cut, settings)

    def _generated(
        self,
        examples: Sequence[Example],
        found: Sequence[Sequence[Candidate]],
        known_ids: Mapping[str, Id],
        ranked: bool,
        from_rows: bool,
    ) -> Generated:
        (id_column, text_column), generated = row_keys(self.task), Generated(self.task, [], [], [])
        for example, candidates in zip(examples, found, strict=True):
            row: dict[str, Any] = {id_column: example.id}
            if self._features:  # A photo of the run's data gets the id that the data gave it.
                key = id_key(example.photo, self._features.digests[example.photo])
                row[id_column] = known_ids.get(key, example.id)
            if from_rows and self.task is TEXT:
                row["source"] = example.text
            for rank, (text, score, log_prob, _) in enumerate(candidates, 1):
                ranking = {"rank": rank, "score": score}
                ranking |= {} if is_beam_optimized(self.policy) else {"log_prob": log_prob}
                generated.rows.append({**row, **(ranking if ranked else {}), text_column: text})
                generated.examples.append(example)
                generated.texts.append(text)
        return generated

    def evaluate(
        self,
        split: str | None = None,
        *,
        data: str | Path | None = None,
        images: str | Path | None = None,
        features: str | Path | None = None,
        source: str | None = None,
        target: str | Sequence[str] = (),
        separate_rows: bool = False,
        encoding: Encoding | None = None,
        metrics: Rewards | None = None,
        tokenize: str | None = None,
        per_item: str | Path | None = None,
        output: str | None = None,
        beam: int | None = None,
        **decoding: Any,
    ) -> Scores:
        """Decode and score a split: by default test or, where there is none, validation."""
        check_places(self.recipe, images, features)
        settings = self._settings(beam, decoding)
        if separate_rows and self.task is not TEXT:
            raise InputError(f"--separate-rows has no effect on {self.task.name}. Leave it out.")
        said: dict[str, Any] = {"source": source, "targets": target, "separate_rows": separate_rows}
        said |= {"path": data, "images": images, "features": features, "encoding": encoding}
        where = DataSource.of_run(self.run, "Give it with --data.", **said)
        check_all_used(encoding or (), where.files(self.task) if encoding else ())
        plugins = Plugins()
        names = list(self.task.metrics) if metrics is None else named_metrics(metrics, plugins)
        check_output_column(output, Path(per_item) if per_item else None)
        if per_item:
            check_per_item(Path(per_item), where.files(self.task))
        input_metrics = self._metric_options([*names, *settings.metrics], plugins, tokenize)
        finding = self.run, self.recipe, where, split, self._features, self._check
        # Rows that are kept apart only now are other items than the run's own.
        given = data or separate_rows or source or target
        examples, called, training = (
            given_data(*finding, separate_rows) if given else own_data(*finding)
        )
        if not examples[0].references and needs_references(names):
            raise InputError(
                "This data has no references. Name a reward that needs none, as in "
                "--metrics module:function."
            )
        say(f"Scoring the {self.stage} stage on {called}.")
        options = mbr_options(self.run, settings, input_metrics), self.constraints
        with self._lock:
            found = decode(self._decoder, examples, settings, self.recipe.general.seed, 1, *options)
        best = [candidates[0] for candidates in found]
        _report_cut(sum(not own.ended for own in best), settings)
        known = training_text(training) if training else None
        scores = Evaluation(examples, known, names, input_metrics)(best)
        if per_item:
            rows = example_rows(examples, [own.text for own in best], self.task)
            write_per_item(Path(per_item), with_output_column(rows, self.task, output), scores)
        return scores

    def _settings(self, beam: int | None, changes: dict[str, Any]) -> Decoding:
        settings = self.recipe.decoding.changed(**{"beam_size": beam, **changes})
        asked = [key for key, value in changes.items() if value is not None]
        settings.check_for(self.task, is_beam_optimized(self.policy), asked)
        settings.check_named(asked, self.run.path)
        return settings

    def estimator(self) -> Estimator:
        """The quality estimator that a ratings-on-policy stage fitted."""
        return load_estimator(self.run, frozen_copy(self.policy), self.hardware)[0]

    def _metric_options(
        self, names: Sequence[str], plugins: Plugins, tokenize: str | None = None
    ) -> MetricOptions:
        general = self.recipe.general
        check_metrics(names, self.recipe)
        check_options(names, tokenize=tokenize)
        options = MetricOptions(
            tokenize=tokenize or general.tokenize,
            image_text_model=general.image_text_model,
            hardware=self.hardware,
            estimator=self.estimator,
            functions=plugins.functions(names),
        )
        load_models(names, options)
        return options


def _report_cut(count: int, settings: Decoding) -> None:
    if count:
        say(f"{count:,} output(s) were cut off at {settings.max_length} tokens (--max-length).")


def load(
    run: str | Path,
    stage: str | None = None,
    device: str = "auto",
    ensemble: Iterable[str | Path] = (),
    constraints: Iterable[str | MakeConstraint] | None = None,
) -> TrainedModel:
    """A run's last finished stage, or the one named. `ensemble` adds others, as RUN[:STAGE]."""
    stages = [StoredStage.find(run, stage), *map(StoredStage.find, ensemble)]
    return TrainedModel(stages, device, constraints)


def generate(
    run: str | Path, inputs: Inputs, stage: str | None = None, **options: Any
) -> list[str]:
    model = load(run, stage, constraints=options.pop("constraints", None))
    return model.generate(inputs, **options)


def evaluate(
    run: str | Path, stage: str | None = None, split: str | None = None, **options: Any
) -> Scores:
    return load(run, stage, constraints=options.pop("constraints", None)).evaluate(split, **options)
