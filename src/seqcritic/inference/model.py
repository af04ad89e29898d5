"""A loaded stage of a run."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from itertools import islice
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.outputs import check_output_column, with_output_column
from seqcritic.formats.splits import Dataset
from seqcritic.inference.checkpoint import Checkpoint
from seqcritic.inference.estimator import load_estimator
from seqcritic.inference.evaluation import Evaluation, mbr_options, training_text
from seqcritic.inference.inputs import Given, Inputs
from seqcritic.inference.outputs import Generated, generated_writer
from seqcritic.inference.scored_data import given_data, run_data
from seqcritic.io.encodings import Encoding, check_all_used
from seqcritic.metrics.registry import check_options, load_models, needs_references
from seqcritic.metrics.scoring import Scores
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.policy import Decoder, frozen_copy
from seqcritic.plugins import Plugin, Plugins, Rewards
from seqcritic.progress import say, track
from seqcritic.rewards.estimator import Estimator
from seqcritic.runs.source import DataSource
from seqcritic.runs.targets import note_written
from seqcritic.scoring.per_item import check_per_item, write_per_item
from seqcritic.scoring.request import named_metrics
from seqcritic.search.constraints import custom_constraints
from seqcritic.search.decoding import Decoding, decoding_keys
from seqcritic.search.ensemble import Ensemble
from seqcritic.search.outputs import Candidate, decode
from seqcritic.search.state import is_beam_optimized

WINDOW = 4096  # Inputs that are sorted by length, decoded and written together.


def _parameters_of[**P, R](other: Callable[P, Any]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Show editors and `help` another method's parameters, which this one passes on."""

    def decorate(method: Any) -> Any:
        returned = signature(method).return_annotation
        method.__signature__ = signature(other).replace(return_annotation=returned)
        return method

    return decorate


class TrainedModel:
    """A stage of a run. `policy` and `constraints` serve search functions and your own loop.

    Threads may share it: they take turns at the model.
    """

    def __init__(
        self,
        stages: Sequence[Checkpoint],
        device: str,
        constraints: Iterable[Plugin] | None,
        model: Plugin | None,
    ) -> None:
        self.run, self.stage, self.recipe = stages[0].run, stages[0].name, stages[0].recipe
        self._lock = threading.RLock()
        self.task, self.hardware = self.recipe.task, stages[0].hardware(device)
        custom = custom_constraints(constraints, self.run).values()
        loaded = [stage.policy(stage.hardware(device), model) for stage in stages]
        policies, self._stores = zip(*loaded, strict=True)
        self.policy = policies[0]
        tokenizer = self.policy.tokenizer
        for other, policy in zip(stages, policies, strict=True):
            if policy.tokenizer.words != tokenizer.words:
                raise InputError(
                    f"{other.run.path} and {self.run.path} have different vocabularies. Runs in an "
                    "ensemble need the same training text and vocabulary settings."
                )
        self.constraints = [
            *self.task.constraints(tokenizer),
            *(make(tokenizer) for make in custom),
        ]
        self._decoder: Decoder = Ensemble(policies) if len(policies) > 1 else self.policy

    def dataset(self) -> Dataset:
        """The run's own data, read again from where it was."""
        return self.recipe.reader.load(DataSource.of_run(self.run))

    def prepare(self, examples: Sequence[Example]) -> None:
        """Check any photos and add them to the feature cache, for a training loop of your own."""
        with self._lock:
            for store in self._stores:
                store.check(examples)
                store.fill()

    def estimator(self) -> Estimator:
        """The quality estimator that a ratings-on-policy stage fitted."""
        return load_estimator(self.run, frozen_copy(self.policy), self.hardware)[0]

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
        encoding: Encoding | None = None,
        split: str | None = None,
        seed: int | None = None,
        n_best: int | None = None,
        beam: int | None = None,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        groups: int | None = None,
        diversity: float | None = None,
        sample: bool | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        mbr: Plugin | None = None,
        samples: int | None = None,
        min_length: int | None = None,
        max_length: int | None = None,
        no_repeat: int | None = None,
        precision: str | None = None,
    ) -> Iterator[Generated]:
        """Outputs in order, a few thousand at a time. `out` appears once all have been taken.

        For a captioner, inputs are photos, and folders, lists or tables of photos. For any other
        run, a string is a text and a Path is a file of texts. With `split`, it is one data set.

        With `n_best`, there are that many rows for each, with `rank`, `score` and `log_prob`.
        The keywords from `beam` on override the run's decoding.
        """
        keys, plugins = decoding_keys(locals()), Plugins()
        settings = self._decoding(keys, plugins)
        if n_best and n_best > settings.width(n_best) and not settings.sample:
            settings = self._decoding({"beam_size": n_best} | keys, plugins)
        if seed is not None and not settings.sample:
            raise InputError("A seed has no effect without sampling. Leave it out, or sample.")
        items, path = self.recipe.input_kind.listed(inputs), None if out is None else Path(out)
        given = Given(
            self.run,
            self.recipe,
            items,
            source,
            target,
            split,
            images,
            features,
            encoding or "utf-8",
        )
        check_output_column(output, path)
        if path:
            given.check_out(path, ranked=n_best is not None)
        metrics = mbr_options(self.run, settings, self._metric_options(settings.metrics, plugins))
        count, examples = given.read(self._check)
        options = seed, 1 if n_best is None else n_best, metrics, self.constraints
        cut = done = 0
        with generated_writer(path) as write:
            while window := list(islice(examples, WINDOW)):
                # The bar is gone before the caller prints.
                with self._lock, track("Decoding", count, done) as advance:
                    found = decode(self._decoder, window, settings, *options, advance)
                cut, done = cut + sum(not best.ended for best, *_ in found), done + len(window)
                part = self._generated(window, found, bool(n_best), given.has_rows)
                rows = with_output_column(part.rows, self.task.row_keys[1], output)
                write(part := replace(part, rows=rows))
                yield part
        if path:
            note_written(path)
        _report_cut(cut, settings)

    @_parameters_of(stream)
    def generate(self, inputs: Inputs, **keywords: Any) -> list[str]:
        """The texts alone, in order. The parameters are those of `stream`."""
        return [text for part in self.stream(inputs, **keywords) for text in part.texts]

    @_parameters_of(stream)
    def outputs(self, inputs: Inputs, **keywords: Any) -> Generated:
        """All of `stream` at once."""
        parts = list(self.stream(inputs, **keywords))
        examples = [example for part in parts for example in part.examples]
        rows = [row for part in parts for row in part.rows]
        return Generated(self.task, rows, examples, [text for part in parts for text in part.texts])

    def evaluate(
        self,
        split: str | None = None,
        *,
        data: str | Path | None = None,
        images: str | Path | None = None,
        features: str | Path | None = None,
        source: str | None = None,
        target: str | Sequence[str] = (),
        output: str | None = None,
        encoding: Encoding | None = None,
        separate_rows: bool = False,
        metrics: Rewards | None = None,
        tokenize: str | None = None,
        per_item: str | Path | None = None,
        beam: int | None = None,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        groups: int | None = None,
        diversity: float | None = None,
        sample: bool | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        mbr: Plugin | None = None,
        samples: int | None = None,
        min_length: int | None = None,
        max_length: int | None = None,
        no_repeat: int | None = None,
        precision: str | None = None,
    ) -> Scores:
        """Decode and score a split: by default test or, where there is none, validation."""
        keys, plugins = decoding_keys(locals()), Plugins()
        settings, reader = self._decoding(keys, plugins), self.recipe.reader
        self.recipe.input_kind.check_places(images=images, features=features)
        if separate_rows:
            self.task.check_separable()
        said: dict[str, Any] = {"source": source, "targets": target, "separate_rows": separate_rows}
        said |= {"path": data, "images": images, "features": features, "encoding": encoding}
        where = DataSource.of_run(self.run, "Give it with --data.", **said)
        check_all_used(encoding or (), reader.files(where) if encoding else ())
        names = list(self.task.metrics) if metrics is None else named_metrics(metrics, plugins)
        check_output_column(output, Path(per_item) if per_item else None)
        if per_item:
            check_per_item(Path(per_item), reader.files(where))
        options = self._metric_options([*names, *settings.metrics], plugins, tokenize)
        finding = self.run, reader, where, split, self._stores[0], self._check
        # Rows that are kept apart only now are other items than the run's own.
        if data or separate_rows or source or target:
            examples, called, training = given_data(*finding, separate_rows)
        else:
            examples, called, training = run_data(*finding)
        if not examples[0].references and needs_references(names):
            raise InputError(
                "This data has no references. Name a reward that needs none, as in "
                "--metrics module:function."
            )
        say(f"Scoring the {self.stage} stage on {called}.")
        seed, for_mbr = self.recipe.general.seed, mbr_options(self.run, settings, options)
        with self._lock:
            found = decode(self._decoder, examples, settings, seed, 1, for_mbr, self.constraints)
        best = [candidates[0] for candidates in found]
        _report_cut(sum(not candidate.ended for candidate in best), settings)
        known = training_text(training) if training else None
        scores = Evaluation(examples, known, names, options)(best)
        if per_item:
            rows = self.task.rows(examples, [candidate.text for candidate in best])
            rows = with_output_column(rows, self.task.row_keys[1], output)
            write_per_item(Path(per_item), rows, scores)
        return scores

    def _check(self, examples: Sequence[Example]) -> None:
        """Can the model read them? Nothing is written."""
        with self._lock:
            for store in self._stores:
                store.check(examples, remember=False)
            self.recipe.model.check_examples(self.policy.tokenizer, examples)

    def _generated(
        self,
        examples: Sequence[Example],
        found: Sequence[Sequence[Candidate]],
        ranked: bool,
        from_rows: bool,
    ) -> Generated:
        task, generated = self.task, Generated(self.task, [], [], [])
        id_column, text_column = task.row_keys
        ids = [example.id for example in examples]
        if not from_rows:
            ids = task.output_ids(self.run, self._stores[0], examples)
        for key, example, candidates in zip(ids, examples, found, strict=True):
            row = {id_column: key, **(task.input_columns(example) if from_rows else {})}
            for rank, (text, score, log_prob, _) in enumerate(candidates, 1):
                if ranked:
                    row |= {"rank": rank, "score": score}
                if ranked and not is_beam_optimized(self.policy):
                    row["log_prob"] = log_prob
                generated.rows.append({**row, text_column: text})
                generated.examples.append(example)
                generated.texts.append(text)
        return generated

    def _decoding(self, keys: Mapping[str, Any], plugins: Plugins) -> Decoding:
        settings = self.recipe.decoding.changed(**{k: plugins.name_of(keys[k]) for k in keys})
        self.recipe.check_decoding(settings, is_beam_optimized(self.policy), keys)
        settings.check_named(keys, self.run.path)
        return settings

    def _metric_options(
        self, names: Sequence[str], plugins: Plugins, tokenize: str | None = None
    ) -> MetricOptions:
        self.recipe.check_metrics(names)
        check_options(names, tokenize=tokenize)
        options = self.recipe.metric_options(
            self.hardware,
            tokenize=tokenize or self.recipe.general.tokenize,
            estimator=self.estimator,
            functions=plugins.functions(names),
        )
        load_models(names, options)
        return options


def _report_cut(count: int, settings: Decoding) -> None:
    if count:
        say(f"{count:,} output(s) were cut off at {settings.max_length} tokens (--max-length).")
