"""`load`, `generate` and `evaluate`: a finished stage at work."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from seqcritic.api.coherence import check_places
from seqcritic.api.estimators import load_estimator, with_quality
from seqcritic.api.plugins import (
    Rewards,
    check_own_mbr,
    named_rewards,
    own_constraints,
    own_functions,
)
from seqcritic.api.scoring import check_per_item, write_per_item
from seqcritic.api.source import DataSource, content_of, fingerprint
from seqcritic.api.stored import StoredStage, mbr_metrics
from seqcritic.data.precomputed import Precomputed
from seqcritic.errors import InputError
from seqcritic.formats.example import SPLIT_NAMES, Example, Id
from seqcritic.formats.inputs import read_features, read_photos, read_texts
from seqcritic.formats.outputs import (
    NOT_PLAIN_TEXT,
    ROW_SUFFIXES,
    Generated,
    generated_writer,
    row_keys,
    rows_of,
)
from seqcritic.formats.run import id_key
from seqcritic.formats.splits import Dataset
from seqcritic.formats.targets import check_target
from seqcritic.formats.tasks import CAPTIONS, PARSING
from seqcritic.metrics.names import IMAGE_TEXT, QUALITY, metric_names, needs_references
from seqcritic.metrics.scoring import Scores
from seqcritic.models.policy import Decoder, frozen_copy
from seqcritic.progress import say, track
from seqcritic.rewards.base import InputMetrics, Reward
from seqcritic.rewards.estimator import Estimator
from seqcritic.rewards.image_text import PhotoMetrics
from seqcritic.rewards.own import with_own
from seqcritic.search.constraints import MakeConstraint
from seqcritic.search.decoding import Decoding
from seqcritic.search.ensemble import Ensemble
from seqcritic.search.frontier import is_beam_optimized
from seqcritic.search.outputs import Candidate, decode
from seqcritic.search.structures import structure_of
from seqcritic.training.evaluation import Evaluation, training_text
from seqcritic.training.recipe import check_metrics

Inputs = str | Path | Iterable[str | Path]


WINDOW = 4096  # Inputs that are sorted by length, decoded and written together.


class TrainedModel:
    """A stage of a run. `policy` and `constraints` serve search functions and your own loop."""

    def __init__(
        self,
        stages: Sequence[StoredStage],
        device: str,
        constraints: Iterable[str | MakeConstraint] | None,
    ) -> None:
        self.run, self.stage, self.recipe = stages[0].run, stages[0].stage, stages[0].recipe()
        self.task, self.hardware = self.recipe.task, stages[0].hardware(device)
        own = own_constraints(constraints, self.run).values()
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
        return DataSource.of_run(self.run, None, None).load(self.recipe)

    def prepare(self, examples: Sequence[Example]) -> None:
        """Check and encode any photos, so that `policy.collate` can take their examples."""
        for cache in self._caches:
            cache.check(examples)
            cache.fill()

    def generate(self, inputs: Inputs, **options: Any) -> list[str]:
        """The texts alone, in order. Takes the options of `stream`."""
        return [text for part in self.stream(inputs, **options) for text in part.texts]

    def outputs(self, inputs: Inputs, **options: Any) -> Generated:
        """All of `stream` at once."""
        parts = list(self.stream(inputs, **options))
        examples = [example for part in parts for example in part.examples]
        return Generated(self.task, [row for part in parts for row in part.rows], examples)

    def stream(
        self,
        inputs: Inputs,
        *,
        out: str | Path | None = None,
        images: str | Path | None = None,
        features: str | Path | None = None,
        encoding: str = "utf-8",
        seed: int | None = None,
        n_best: int | None = None,
        beam: int | None = None,
        **decoding: Any,
    ) -> Iterator[Generated]:
        """Outputs in order, a few thousand at a time. `out` appears once all have been taken.

        For a captioner, inputs are photos, folders and .txt lists of photos. For any other
        run, a string is a text and a Path is a file of texts.

        With `n_best`, there are that many rows for each, with `rank`, `score` and `log_prob`.
        `decoding` overrides the run's settings.
        """
        settings = self._settings(beam, decoding)
        if n_best and n_best > settings.width(n_best) and not (beam or settings.sample):
            settings = self._settings(n_best, decoding)
        if seed is not None and not settings.sample:
            raise InputError("A seed has no effect without sampling. Leave it out, or sample.")
        items = self._listed(inputs)
        target = None if out is None else Path(out)
        if target:
            files = [item for item in items if isinstance(item, Path)]
            files += DataSource(**self.run.header()["data"]).files(self.task)
            check_target(target, self._suffixes(target, n_best), files)
        count, examples = self._read(items, images, features, encoding)
        metrics = mbr_metrics(self.run, settings.mbr, self._input_metrics([], settings, decoding))
        options = seed, 1 if n_best is None else n_best, metrics, self.constraints
        known_ids = self.run.read(self.run.ids_file) if self._features else {}
        cut = done = 0
        with generated_writer(target) as write:
            while window := list(islice(examples, WINDOW)):
                # The bar is gone before the caller prints.
                with track("Decoding", count, done) as advance:
                    found = decode(self._decoder, window, settings, *options, advance)
                cut, done = cut + sum(not own[0].ended for own in found), done + len(window)
                write(part := self._generated(window, found, known_ids, ranked=bool(n_best)))
                yield part
        _report_cut(cut, settings)

    def _generated(
        self,
        examples: Sequence[Example],
        found: Sequence[Sequence[Candidate]],
        known_ids: Mapping[str, Id],
        ranked: bool,
    ) -> Generated:
        (id_column, text_column), generated = row_keys(self.task), Generated(self.task, [], [])
        for example, candidates in zip(examples, found, strict=True):
            key = example.id
            if self._features:  # A photo of the run's data gets the id that the data gave it.
                key = known_ids.get(
                    id_key(example.photo, self._features.digests[example.photo]), key
                )
            for rank, (text, score, log_prob, _) in enumerate(candidates, 1):
                ranking = {"rank": rank, "score": score}
                ranking |= {} if is_beam_optimized(self.policy) else {"log_prob": log_prob}
                generated.rows.append(
                    {id_column: key, **(ranking if ranked else {}), text_column: text}
                )
                generated.examples.append(example)
        return generated

    def evaluate(
        self,
        split: str | None = None,
        *,
        data: str | Path | None = None,
        images: str | Path | None = None,
        features: str | Path | None = None,
        metrics: Rewards | None = None,
        per_item: str | Path | None = None,
        beam: int | None = None,
        **decoding: Any,
    ) -> Scores:
        """Decode and score a split: by default test or, where there is none, validation."""
        check_places(self.recipe, images, features)
        settings = self._settings(beam, decoding)
        source = DataSource.of_run(self.run, data, images, features)
        asked, functions = named_rewards(
            metrics.split(",") if isinstance(metrics, str) else metrics
        )
        names = metric_names(self.task.metrics if metrics is None else asked)
        check_metrics(names, self.task)
        splits = source.load(self.recipe).splits
        if not splits["train"][0].references and any(map(needs_references, names)):
            raise InputError(
                "This data has no references. Name a reward that needs none, as in "
                "--metrics module:function."
            )
        name = SPLIT_NAMES.get(split.lower()) if split else list(splits)[-1]
        if name not in splits:
            raise InputError(f"The data has no {split} split. Choose from {', '.join(splits)}.")
        if per_item:
            check_per_item(Path(per_item), source.files(self.task))
        examples = splits[name]
        input_metrics = self._input_metrics(names, settings, decoding, functions)
        self.prepare(examples)
        if fingerprint(examples, self._features) != self.run.header()["splits"].get(name):
            if not data:
                raise InputError(
                    f"The {name} split of {source.path} has changed since this run was trained. "
                    "Restore it, or name it with --data to score it as it is now."
                )
            seen = self.run.trained_on()
            count = sum(content_of(example, self._features) in seen for example in examples)
            say(f"This is not the run's own {name} split; it trained on {count:,} of these inputs.")
        say(f"Scoring the {self.stage} stage on the {name} split.")
        options = mbr_metrics(self.run, settings.mbr, input_metrics), self.constraints
        found = decode(self._decoder, examples, settings, self.recipe.general.seed, 1, *options)
        best = [candidates[0] for candidates in found]
        _report_cut(sum(not output.ended for output in best), settings)
        scores = Evaluation(examples, training_text(splits["train"]), names, input_metrics)(best)
        if per_item:
            rows = rows_of([example.id for example in examples], [o.text for o in best], self.task)
            write_per_item(Path(per_item), rows, scores)
        return scores

    def _settings(self, beam: int | None, changes: dict[str, Any]) -> Decoding:
        settings = self.recipe.decoding.changed(**{"beam_size": beam, **changes})
        asked = [key for key, value in changes.items() if value is not None]
        settings.check_for(self.task, is_beam_optimized(self.policy), asked)
        check_metrics([settings.mbr], self.task)
        return settings

    def _listed(self, inputs: Inputs) -> list[str | Path]:
        items = [inputs] if isinstance(inputs, str | Path) else list(inputs)
        if self.task is CAPTIONS:
            return [Path(item) for item in items]
        # Path.is_file would raise on a long text.
        if isinstance(inputs, str) and os.path.isfile(inputs):  # noqa: PTH113
            raise InputError(
                f"{inputs!r} could be a text or a file. Put a text in a list, or a file in Path()."
            )
        return items

    def _suffixes(self, out: Path, n_best: int | None) -> Sequence[str]:
        if n_best is not None:
            return ROW_SUFFIXES
        if self.task is PARSING:
            return [PARSING.suffix, *ROW_SUFFIXES]
        # Parallel files end in their language, but an existing x.db is no place for text.
        suffix, usual = out.suffix.lower(), ["out", "hyp", *self.run.header()["data"]["targets"]]
        plain = suffix not in NOT_PLAIN_TEXT and (suffix[1:] in usual or not out.exists())
        return [".txt", *ROW_SUFFIXES, *[suffix] * (plain and self.task is not CAPTIONS)]

    def _read(
        self,
        items: list[str | Path],
        images: str | Path | None,
        features: str | Path | None,
        encoding: str,
    ) -> tuple[int, Iterator[Example]]:
        """With their count. All are checked first, so that no fault shows hours later."""
        check_places(self.recipe, images, features)
        if self.task is not CAPTIONS:
            count = sum(1 for _ in read_texts(items, self.task, encoding))
            return count, read_texts(items, self.task, encoding)
        read = read_features if isinstance(self._features, Precomputed) else read_photos
        place = images or features
        found = read(list(map(Path, items)), Path(place) if place else None, encoding)
        self.prepare(found)
        return len(found), iter(found)

    def estimator(self) -> Estimator:
        """The quality estimator that a ratings-on-policy stage fitted."""
        return load_estimator(self.run, frozen_copy(self.policy), self.hardware)[0]

    def _input_metrics(
        self,
        names: Sequence[str],
        settings: Decoding,
        asked: Mapping[str, Any],  # The decoding keys that the caller gave.
        functions: Mapping[str, Reward] | None = None,
    ) -> InputMetrics:
        wanted = [*names, settings.mbr]
        check_own_mbr(settings, asked, self.run)
        if IMAGE_TEXT in wanted and isinstance(self._features, Precomputed):
            raise InputError(f"{IMAGE_TEXT} needs photos, and this model reads features.")
        photos = PhotoMetrics(wanted, self.recipe.general.image_text_model, self.hardware)
        metrics = with_own(photos, own_functions(wanted, functions or {}))
        return with_quality(metrics, self.estimator()) if QUALITY in wanted else metrics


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
