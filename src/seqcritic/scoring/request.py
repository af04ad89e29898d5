"""What `score` and `compare` were asked for, turned into items and a scorer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError, some
from seqcritic.formats.alignment import Aligned, align
from seqcritic.formats.columns import Columns
from seqcritic.formats.example import Example
from seqcritic.formats.layouts import Reading
from seqcritic.formats.references import Item, open_references, refuse_unread
from seqcritic.io.encodings import Encoding, check_all_used
from seqcritic.io.images import PhotoFinder
from seqcritic.metrics import registry
from seqcritic.metrics.base import References
from seqcritic.metrics.cider import Frequencies
from seqcritic.metrics.scoring import Scorer
from seqcritic.metrics.spec import MetricOptions
from seqcritic.metrics.suspects import check_not_words, suspects
from seqcritic.plugins import Plugins, Rewards
from seqcritic.runs.folder import RunFolder

Outputs = str | Path | Sequence[str] | Sequence[Sequence[str]]
Images = str | Path | Sequence[str | Path]  # A folder, or a photo for each output.

_NO_INPUTS = (
    "the inputs are not known. Give photos with --images. Give texts in a column beside the "
    "references or the outputs, with --source, or in Python as sources"
)


@dataclass(frozen=True)
class RunData:
    """A split of a run's data, and how the run scores it."""

    examples: Sequence[Example]
    options: Mapping[str, Any]
    check_metrics: Callable[[Iterable[str]], None]


@dataclass(frozen=True)
class Request:
    refs: Any
    metrics: Rewards | None
    source: str | None  # The references' column of inputs, or their files' suffix.
    target: str | Sequence[str]
    output: str | None  # The outputs' column.
    split: str | None
    separate_rows: bool
    encoding: Encoding | None
    tokenize: str | None
    frequencies: str | Path | None  # A run, or references to count n-grams in.
    images: Images | None
    sources: Sequence[str] | None  # An input for each output.
    image_text_model: str | None

    @property
    def reading(self) -> Reading:
        targets = [self.target] if isinstance(self.target, str) else self.target or ()
        return Reading(Columns(self.source, targets), self.encoding or "utf-8", self.separate_rows)

    def aligned(self, outputs: Outputs, system: str = "") -> Aligned:
        if isinstance(outputs, str | Path):
            refuse_unread("files", {"sources": self.sources})
            files = map(Path, [self.refs] if isinstance(self.refs, str | Path) else self.refs)
            chosen = self.output, self.split, bool(self.images)
            found = align(Path(outputs), list(files), self.reading, *chosen)
        else:
            said = ("source", "target", "output", "split", "separate_rows")
            refuse_unread("lists", {key: getattr(self, key) for key in said})
            found = _from_memory(outputs, self.refs, self.sources)
        if found.are_trees:
            return found
        signs = suspects(found.outputs, found.references)
        return replace(found, notes=found.notes + [system + sign for sign in signs])

    def scorer(self, aligned: Aligned) -> Scorer:
        plugins, kind = Plugins(), "trees" if aligned.are_trees else "text"
        usual = registry.TREE_METRICS if aligned.are_trees else registry.CAPTION_METRICS
        names = usual if self.metrics is None else named_metrics(self.metrics, plugins)
        if aligned.files:
            registry.check_metrics(names, None, kind, usual[0])
        options = self._options(names, plugins, aligned.files)
        return Scorer(self._examples(aligned.items, names), names, options)

    def run_scorer(self, data: RunData) -> Scorer:
        """The run's own options serve where none is given."""
        plugins = Plugins()
        names = named_metrics(self.metrics or (), plugins)
        data.check_metrics(names)
        return Scorer(data.examples, names, self._options(names, plugins, [], **data.options))

    def _options(
        self, names: Sequence[str], plugins: Plugins, files: Sequence[Path], **usual: Any
    ) -> MetricOptions:
        said = {key: getattr(self, key) for key in ("tokenize", "frequencies", "image_text_model")}
        registry.check_options(names, **said)
        said["frequencies"] = self._frequencies(files)
        given = {key: value for key, value in said.items() if value}
        return MetricOptions(**usual | given, functions=plugins.functions(names))

    def _frequencies(self, files: Sequence[Path]) -> Frequencies | None:
        corpus = [Path(self.frequencies)] if self.frequencies else []
        check_all_used(self.reading.encoding, [*files, *corpus])
        if not corpus:
            return None
        if RunFolder(corpus[0]).is_started:
            return run_frequencies(RunFolder(corpus[0]))
        items = open_references(corpus, self.reading, None, []).of_all_items()
        return Frequencies.of(References(items), f"{corpus[0].name}({len(items)})")

    def _examples(self, items: Sequence[Item], names: Sequence[str]) -> list[Example]:
        specs = {name: registry.spec_of(name) for name in names}
        if not any(spec.needs_input or spec.is_custom for spec in specs.values()):
            refuse_unread("these metrics", {"--images": self.images, "sources": self.sources})
            return [Example(item.id, "", tuple(item.references)) for item in items]
        sources = _photos(items, self.images) if self.images else [item.source for item in items]
        known = "photos" if self.images else None if None in sources else "text"
        for name, spec in specs.items():
            if spec.needs_input not in (None, "any", known):
                raise InputError(f"{name} needs {spec.needs_input}, and {_NO_INPUTS}.")
        kind = Example if known else _WithoutSource
        return [
            kind(item.id, source or "", tuple(item.references), f"item {item.id}", item.columns)
            for item, source in zip(items, sources, strict=True)
        ]


class _WithoutSource(Example):
    """An empty source would give a user's function a wrong score, and no sign of it."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if name == "source":
            raise InputError(_NO_INPUTS)
        return object.__getattribute__(self, name)


def named_metrics(metrics: Rewards, plugins: Plugins) -> list[str]:
    typed = metrics.split(",") if isinstance(metrics, str) else metrics
    return registry.metric_names(plugins.weights(typed))


def run_frequencies(run: RunFolder) -> Frequencies:
    keys, counts, items = run.frequencies()
    return Frequencies(keys, counts, items, f"{run.path.resolve().name}({items})")


def _photos(items: Sequence[Item], images: Images) -> Sequence[Path | None]:
    if not isinstance(images, str | Path):
        if len(images) != len(items):
            raise InputError(f"There are {len(images)} photos for {len(items)} outputs.")
        return list(map(Path, images))
    if not all(item.name for item in items):
        raise InputError("These outputs name no photos. Write them as JSON, with image ids.")
    finder = PhotoFinder(Path(images))
    found = [finder.find(item.name, item.name) for item in items]
    if absent := [item.name for item, path in zip(items, found, strict=True) if not path]:
        raise InputError(f"{images} has no photo {some(absent)}. Check --images.")
    return found


def _from_memory(outputs: Any, refs: Any, sources: Sequence[str] | None) -> Aligned:
    """A text may be given as a list of its words."""
    if isinstance(refs, str | Path | Mapping) or not isinstance(outputs, Sequence):
        raise InputError("Give two paths, or a list of texts and a list of references for each.")
    texts = [_text(output, f"outputs[{n}]") for n, output in enumerate(outputs)]
    given = [list(r) if isinstance(r, Iterable) and not isinstance(r, str) else [r] for r in refs]
    groups = [[_text(text, f"refs[{n}]") for text in group] for n, group in enumerate(given)]
    if groups and all(isinstance(text, str) for group in given for text in group):
        check_not_words(texts, groups)
    inputs = [_text(text, f"sources[{n}]") for n, text in enumerate(sources or ())]
    for name, count in {"references": len(groups), "sources": len(inputs)}.items():
        if count not in (0, len(texts)):
            raise InputError(
                f"There are {len(texts):,} outputs and {name} for {count:,} items. "
                "Give one output for each item, in the same order."
            )
    return Aligned(
        [
            Item(n, text, groups[n] if groups else (), source=inputs[n] if inputs else None)
            for n, text in enumerate(texts)
        ]
    )


def _text(given: object, place: str) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given, list | tuple) and all(isinstance(word, str) for word in given):
        return " ".join(given)
    remedy = 'Write "" for an empty one' if given is None else "Give a string, or a list of words"
    raise InputError(f"{place} holds {given!r:.40}, and not a text. {remedy}.")
