"""`load`, `generate` and `evaluate`: a finished stage at work."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from seqcritic.api.scoring import check_per_item, write_per_item
from seqcritic.api.source import DataSource, fingerprint
from seqcritic.api.stored import StoredStage, mbr_metrics
from seqcritic.errors import InputError
from seqcritic.formats.example import SPLIT_NAMES, Example
from seqcritic.formats.files import TextFile
from seqcritic.formats.inputs import read_inputs
from seqcritic.formats.layouts import find_layout
from seqcritic.formats.outputs import Row, check_target, write_rows
from seqcritic.formats.run import id_key
from seqcritic.metrics.names import CAPTION_METRICS, metric_names
from seqcritic.metrics.scoring import Scores
from seqcritic.models.policy import Decoder
from seqcritic.progress import say
from seqcritic.rewards.image_text import PhotoMetrics
from seqcritic.search.decoding import Decoding
from seqcritic.search.ensemble import Ensemble
from seqcritic.search.outputs import Candidate, decode
from seqcritic.training.evaluation import Evaluation

Inputs = str | Path | Iterable[str | Path]


class Captioner:
    """A stage of a run. `policy` is its model, for search functions and your own training loop."""

    def __init__(self, stages: Sequence[StoredStage], device: str) -> None:
        self.run, self.stage, self.recipe = stages[0].run, stages[0].stage, stages[0].recipe()
        self.hardware = stages[0].hardware(device)
        policies, self._caches = zip(*(s.policy(s.hardware(device)) for s in stages), strict=True)
        self.policy = policies[0]
        for other, policy in zip(stages, policies, strict=True):
            if policy.tokenizer.words != self.policy.tokenizer.words:
                raise InputError(
                    f"{other.run.path} and {self.run.path} have different vocabularies. Runs in an "
                    "ensemble need the same training captions and model.min_count."
                )
        self._decoder: Decoder = Ensemble(policies) if len(policies) > 1 else self.policy
        self._own_files = [file for stored in stages for file in stored.run.files()]

    def prepare(self, examples: Sequence[Example]) -> None:
        """Check and encode photos, so that `policy.collate` can take their examples."""
        for cache in self._caches:
            cache.check(examples)
            cache.fill()

    def generate(self, inputs: Inputs, **options: Any) -> list[str]:
        """The captions alone, in order. Takes the options of `caption`."""
        return [row["caption"] for row in self.caption(inputs, **options)]

    def caption(
        self,
        inputs: Inputs,
        *,
        out: str | Path | None = None,
        images: str | Path | None = None,
        encoding: str = "utf-8",
        seed: int | None = None,
        n_best: int | None = None,
        beam: int | None = None,
        **decoding: Any,
    ) -> list[Row]:
        """`image_id` and `caption` for photos, folders and .txt lists of photos.

        With `n_best`, that many rows for each, with `rank`, `score` and `log_prob` too.
        `decoding` overrides the run's settings.
        """
        paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(p) for p in inputs]
        settings = self.recipe.decoding.changed(**{"beam_size": beam, **decoding})
        if n_best and n_best > settings.width(n_best) and not (beam or settings.sample):
            settings = self.recipe.decoding.changed(**{"beam_size": n_best, **decoding})
        if seed is not None and not settings.sample:
            raise InputError("A seed has no effect without sampling. Leave it out, or sample.")
        if out is not None:
            suffixes = (".json", ".jsonl", ".csv", *[".txt"] * (n_best is None))
            check_target(Path(out), suffixes, [*paths, *self._own_files])
        examples = read_inputs(paths, Path(images) if images else None, encoding)
        photo_metrics = self._photo_metrics([settings.mbr])
        self.prepare(examples)
        found = self._decode(
            examples, settings, seed, photo_metrics, 1 if n_best is None else n_best
        )

        known, digests, rows = TextFile(self.run.ids_file).json(), self._caches[0].digests, []
        for example, candidates in zip(examples, found, strict=True):
            name = known.get(id_key(example.source, digests[example.source]), example.id)
            for rank, (text, score, log_prob) in enumerate(candidates, 1):
                ranking = {"rank": rank, "score": score, "log_prob": log_prob} if n_best else {}
                rows.append({"image_id": name, **ranking, "caption": text})
        if out is not None:
            write_rows(Path(out), rows)
        return rows

    def evaluate(
        self,
        split: str | None = None,
        *,
        data: str | Path | None = None,
        images: str | Path | None = None,
        metrics: str | Iterable[str] = CAPTION_METRICS,
        per_item: str | Path | None = None,
        beam: int | None = None,
        **decoding: Any,
    ) -> Scores:
        """Decode and score a split: by default test or, where there is none, validation."""
        settings = self.recipe.decoding.changed(**{"beam_size": beam, **decoding})
        metrics, source = metric_names(metrics), self._source(data, images)
        splits = source.load(self.recipe.data).splits
        name = SPLIT_NAMES.get(split.lower()) if split else list(splits)[-1]
        if name not in splits:
            raise InputError(f"The data has no {split} split. Choose from {', '.join(splits)}.")
        if per_item:
            check_per_item(
                Path(per_item), [*find_layout(Path(source.path)).files, *self._own_files]
            )
        examples, photo_metrics = splits[name], self._photo_metrics([*metrics, settings.mbr])
        self.prepare(examples)
        if fingerprint(examples, self._caches[0]) != self.run.header()["splits"].get(name):
            if not data:
                raise InputError(
                    f"The {name} split of {source.path} has changed since this run was trained. "
                    "Restore it, or name it with --data to score it as it is now."
                )
            seen, digests = self.run.trained_on(), self._caches[0].digests
            count = sum(digests[example.source] in seen for example in examples)
            say(f"This is not the run's own {name} split; it trained on {count:,} of these photos.")
        say(f"Scoring the {self.stage} stage on the {name} split.")
        found = self._decode(examples, settings, self.recipe.general.seed, photo_metrics, 1)
        texts = [candidates[0].text for candidates in found]
        scores = Evaluation(examples, splits["train"], metrics, photo_metrics)(texts)
        if per_item:
            write_per_item(Path(per_item), [example.id for example in examples], texts, scores)
        return scores

    def _source(self, data: str | Path | None, images: str | Path | None) -> DataSource:
        source = DataSource(**self.run.header()["data"])
        if data:
            source = replace(source, path=str(data), images=None)
        elif not Path(source.path).exists():
            raise InputError(f"The run's data is no longer at {source.path}. Give it with --data.")
        return replace(source, images=str(images)) if images else source

    def _photo_metrics(self, wanted: list[str | None]) -> PhotoMetrics:
        return PhotoMetrics(wanted, self.recipe.general.image_text_model, self.hardware)

    def _decode(
        self,
        examples: Sequence[Example],
        settings: Decoding,
        seed: int | None,
        photo_metrics: PhotoMetrics,
        n_best: int,
    ) -> list[list[Candidate]]:
        metrics = mbr_metrics(self.run, settings.mbr, photo_metrics)
        return decode(self._decoder, examples, settings, seed, n_best, metrics)


def load(
    run: str | Path,
    stage: str | None = None,
    device: str = "auto",
    ensemble: Iterable[str | Path] = (),
) -> Captioner:
    """A run's last finished stage, or the one named. `ensemble` adds others, as RUN[:STAGE]."""
    return Captioner([StoredStage.find(run, stage), *map(StoredStage.find, ensemble)], device)


def generate(
    run: str | Path, inputs: Inputs, stage: str | None = None, **options: Any
) -> list[str]:
    return load(run, stage).generate(inputs, **options)


def evaluate(
    run: str | Path, stage: str | None = None, split: str | None = None, **options: Any
) -> Scores:
    return load(run, stage).evaluate(split, **options)
