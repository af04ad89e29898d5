"""`score` and `compare`: outputs against references, from files or from memory."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqcritic.errors import InputError, some
from seqcritic.formats.alignment import Aligned, align, read_references
from seqcritic.formats.example import Example
from seqcritic.formats.outputs import Row, rows_of, write_rows
from seqcritic.formats.photos import PhotoFinder
from seqcritic.formats.run import RunFolder
from seqcritic.formats.targets import check_target
from seqcritic.metrics.base import References
from seqcritic.metrics.cider import Frequencies
from seqcritic.metrics.names import IMAGE_TEXT, IMAGE_TEXT_MODEL, check_trees, metric_names
from seqcritic.metrics.scoring import Scorer, Scores
from seqcritic.metrics.significance import Comparison, paired_bootstrap

if TYPE_CHECKING:
    from seqcritic.metrics.names import Factories

Outputs = str | Path | Sequence[str]


def score(
    outputs: Outputs,
    refs: Any = (),
    metrics: str | Iterable[str] | None = None,
    *,
    per_item: str | Path | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> Scores:
    """Score a file against files, or a list of texts against each one's list of references.

    `options` are `frequencies`, `images` and `image_text_model`; see `_scorer`.
    """
    aligned = _aligned(outputs, refs, encoding)
    if per_item:
        check_per_item(Path(per_item), [*aligned.files, Path(options.get("frequencies") or ".")])
    scores = _scorer(aligned, metrics, encoding, **options)(aligned.outputs)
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
    encoding: str = "utf-8",
    **options: Any,
) -> Comparison:
    """How `b` differs from `a`, by the paired bootstrap. Inputs are as for `score`."""
    first, second = _aligned(a, refs, encoding), _aligned(b, refs, encoding)
    if unpaired := sorted(set(first.ids) ^ set(second.ids), key=str):
        raise InputError(
            f"{len(unpaired):,} item(s) have an output from one system only: {some(unpaired)}. "
            "Give both systems' outputs for the same items."
        )
    of_b = dict(zip(second.ids, second.outputs, strict=True))
    scorer = _scorer(first, metrics, encoding, **options)
    paired = [of_b[key] for key in first.ids]
    found = paired_bootstrap(scorer, first.outputs, paired, first.ids, resamples, seed)
    return replace(found, notes=first.notes + found.notes)


def check_per_item(path: Path, inputs: Iterable[Path]) -> None:
    check_target(path, (".csv", ".jsonl"), inputs)


def write_per_item(path: Path, rows: Sequence[Row], scores: Scores) -> None:
    for name, values in scores.per_item.items():
        for row, value in zip(rows, values.tolist(), strict=True):
            row[name] = None if math.isnan(value) else value
    write_rows(path, rows)


def run_frequencies(run: RunFolder) -> Frequencies:
    keys, counts, items = run.frequencies()
    return Frequencies(keys, counts, items, f"{run.path.resolve().name}({items})")


def _aligned(outputs: Outputs, refs: Any, encoding: str) -> Aligned:
    if isinstance(outputs, str | Path):
        files = [refs] if isinstance(refs, str | Path) else refs
        return align(Path(outputs), [Path(file) for file in files], encoding)
    if isinstance(refs, str | Path) or not isinstance(outputs, Sequence):
        raise InputError("Give two paths, or a list of texts and a list of references for each.")
    groups = [[r] if isinstance(r, str) else list(r) for r in refs] or [[] for _ in outputs]
    return Aligned(list(range(len(outputs))), list(outputs), groups)


def _scorer(
    aligned: Aligned,
    metrics: str | Iterable[str] | None,
    encoding: str,
    frequencies: str | Path | None = None,  # A run, or references to count n-grams in.
    images: str | Path | Sequence[str | Path] | None = None,  # A folder, or a photo for each text.
    image_text_model: str | None = None,
) -> Scorer:
    names = metric_names(aligned.task.metrics if metrics is None else metrics)
    counted, extra = None, None
    if aligned.files:
        check_trees(names, aligned.task)
    if frequencies and RunFolder(frequencies).is_started:
        counted = run_frequencies(RunFolder(frequencies))
    elif frequencies:
        corpus = read_references(Path(frequencies), encoding)
        counted = Frequencies.of(References(corpus), f"{Path(frequencies).name}({len(corpus)})")
    if (images or image_text_model) and IMAGE_TEXT not in names:
        raise InputError(f"Only {IMAGE_TEXT} reads photos. Add it to the metrics.")
    if images:
        extra = _photo_metrics(aligned, images, image_text_model or IMAGE_TEXT_MODEL)
    return Scorer(aligned.references, names, counted, extra)


def _photo_metrics(
    aligned: Aligned, images: str | Path | Sequence[str | Path], model: str
) -> "Factories":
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
