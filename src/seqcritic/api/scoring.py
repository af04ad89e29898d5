"""`score` and `compare`: outputs against references, from files or from memory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError, some
from seqcritic.formats.alignment import Aligned, align
from seqcritic.formats.columns import Columns
from seqcritic.formats.encodings import Encoding, check_all_used
from seqcritic.formats.example import Example
from seqcritic.formats.layouts import Reading
from seqcritic.formats.outputs import Row, rows_of, write_rows
from seqcritic.formats.photos import PhotoFinder
from seqcritic.formats.references import open_references, refuse_unread
from seqcritic.formats.run import RunFolder
from seqcritic.formats.targets import check_replaceable, check_target, note_written
from seqcritic.metrics.base import References
from seqcritic.metrics.cider import Frequencies
from seqcritic.metrics.names import (
    IMAGE_TEXT,
    IMAGE_TEXT_MODEL,
    Factories,
    check_trees,
    metric_names,
    with_tokenizer,
)
from seqcritic.metrics.scoring import Scorer, Scores
from seqcritic.metrics.significance import Comparison, paired_bootstrap
from seqcritic.metrics.suspects import check_not_words, suspects

Outputs = str | Path | Sequence[str] | Sequence[Sequence[str]]


def score(
    outputs: Outputs,
    refs: Any = (),
    metrics: str | Iterable[str] | None = None,
    *,
    per_item: str | Path | None = None,
    **options: Any,
) -> Scores:
    """Score a file against files, or a list of texts against each one's list of references.

    `options` are those of the command; see `_Request`.
    """
    request = _Request(**options)
    aligned = request.aligned(outputs, refs)
    if per_item:
        check_per_item(Path(per_item), [*aligned.files, Path(request.frequencies or ".")])
    scores = request.scorer(aligned, metrics)(aligned.outputs)
    if per_item:
        write_per_item(Path(per_item), rows_of(aligned.ids, aligned.outputs, aligned.task), scores)
    return replace(scores, notes=aligned.notes + scores.notes)


def compare(
    a: Outputs,
    b: Outputs,
    refs: Any = (),
    metrics: str | Iterable[str] | None = None,
    *,
    resamples: int = 10_000,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """How `b` differs from `a`, by the paired bootstrap. Inputs are as for `score`."""
    request = _Request(**options)
    first, second = request.aligned(a, refs, "A: "), request.aligned(b, refs, "B: ")
    if unpaired := sorted(set(first.ids) ^ set(second.ids), key=str):
        raise InputError(
            f"{len(unpaired):,} item(s) have an output from one system only: {some(unpaired)}. "
            "Give both systems' outputs for the same items."
        )
    of_b = dict(zip(second.ids, second.outputs, strict=True))
    scorer = request.scorer(replace(first, files=first.files + second.files), metrics)
    paired = [of_b[key] for key in first.ids]
    found = paired_bootstrap(scorer, first.outputs, paired, first.ids, resamples, seed)
    return replace(found, notes=list(dict.fromkeys(first.notes + second.notes + found.notes)))


def check_per_item(path: Path, inputs: Iterable[Path]) -> None:
    check_target(path, (".csv", ".jsonl"), inputs)
    check_replaceable(path)


def write_per_item(path: Path, rows: Sequence[Row], scores: Scores) -> None:
    for name, values in scores.per_item.items():
        for row, value in zip(rows, values.tolist(), strict=True):
            row[name] = None if math.isnan(value) else value
    write_rows(path, rows)
    note_written(path)


def run_frequencies(run: RunFolder) -> Frequencies:
    keys, counts, items = run.frequencies()
    return Frequencies(keys, counts, items, f"{run.path.resolve().name}({items})")


@dataclass(frozen=True, kw_only=True)
class _Request:
    source: str | None = None  # The references' column of inputs, or their files' suffix.
    target: str | Sequence[str] = ()
    output: str | None = None  # The outputs' column.
    split: str | None = None
    separate_rows: bool = False
    encoding: Encoding = "utf-8"
    tokenize: str | None = None  # sacreBLEU's.
    frequencies: str | Path | None = None  # A run, or references to count n-grams in.
    images: str | Path | Sequence[str | Path] | None = None  # A folder, or a photo for each text.
    image_text_model: str | None = None

    @property
    def reading(self) -> Reading:
        targets = [self.target] if isinstance(self.target, str) else self.target or ()
        return Reading(Columns(self.source, targets), self.encoding or "utf-8", self.separate_rows)

    def aligned(self, outputs: Outputs, refs: Any, system: str = "") -> Aligned:
        if isinstance(outputs, str | Path):
            files = [refs] if isinstance(refs, str | Path) else refs
            found = align(
                Path(outputs), list(map(Path, files)), self.reading, self.output, self.split
            )
        else:
            said = ("source", "target", "output", "split", "separate_rows")
            refuse_unread("lists", {key: getattr(self, key) for key in said})
            found = _from_memory(outputs, refs)
        if found.task.constrained or len(found.outputs) != len(found.references):
            return found
        signs = [system + sign for sign in suspects(found.outputs, found.references)]
        return replace(found, notes=found.notes + signs)

    def scorer(self, aligned: Aligned, metrics: str | Iterable[str] | None) -> Scorer:
        names = metric_names(aligned.task.metrics if metrics is None else metrics)
        counted, extra = None, {**with_tokenizer(self.tokenize, names)}
        if aligned.files:
            check_trees(names, aligned.task)
        corpus = [Path(self.frequencies)] if self.frequencies else []
        check_all_used(self.reading.encoding, [*aligned.files, *corpus])
        if corpus and RunFolder(corpus[0]).is_started:
            counted = run_frequencies(RunFolder(corpus[0]))
        elif corpus:
            items = open_references(corpus, self.reading, None, []).of_all_items()
            counted = Frequencies.of(References(items), f"{corpus[0].name}({len(items)})")
        if (self.images or self.image_text_model) and IMAGE_TEXT not in names:
            raise InputError(f"Only {IMAGE_TEXT} reads photos. Add it to the metrics.")
        if self.images:
            extra |= _photo_metrics(aligned, self.images, self.image_text_model or IMAGE_TEXT_MODEL)
        return Scorer(aligned.references, names, counted, extra)


def _from_memory(outputs: Any, refs: Any) -> Aligned:
    """A text may be given as a list of its words."""
    if isinstance(refs, str | Path | Mapping) or not isinstance(outputs, Sequence):
        raise InputError("Give two paths, or a list of texts and a list of references for each.")
    texts = [_text(output, f"outputs[{n}]") for n, output in enumerate(outputs)]
    given = [
        own if isinstance(own, Iterable) and not isinstance(own, str) else [own] for own in refs
    ]
    given = [list(own) for own in given]
    groups = [[_text(text, f"refs[{n}]") for text in own] for n, own in enumerate(given)]
    if groups and all(isinstance(text, str) for own in given for text in own):
        check_not_words(texts, groups)
    return Aligned(list(range(len(texts))), texts, groups or [[] for _ in texts])


def _text(given: object, place: str) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given, list | tuple) and all(isinstance(word, str) for word in given):
        return " ".join(given)
    remedy = 'Write "" for an empty one' if given is None else "Give a string, or a list of words"
    raise InputError(f"{place} holds {given!r:.40}, and not a text. {remedy}.")


def _photo_metrics(
    aligned: Aligned, images: str | Path | Sequence[str | Path], model: str
) -> Factories:
    if isinstance(images, str | Path):
        if not aligned.names:
            raise InputError("These outputs name no photos. Write them as JSON, with image ids.")
        finder = PhotoFinder(Path(images))
        found = [finder.find(name, name) for name in aligned.names]
        if absent := [name for name, path in zip(aligned.names, found, strict=True) if not path]:
            raise InputError(f"{images} has no photo {some(absent)}. Check --images.")
        images = list(filter(None, found))
    if len(images) != len(aligned.ids):
        raise InputError(f"There are {len(images)} photos for {len(aligned.ids)} outputs.")

    from seqcritic.models.hardware import Hardware
    from seqcritic.rewards.image_text import PhotoMetrics

    examples = [Example(key, Path(path)) for key, path in zip(aligned.ids, images, strict=True)]
    return PhotoMetrics([IMAGE_TEXT], model, Hardware.choose())(examples)
