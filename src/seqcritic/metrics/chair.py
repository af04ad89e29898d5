"""CHAIR (Rohrbach et al., 2018): how often captions name objects that are not in the photo."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seqcritic.errors import InputError, some
from seqcritic.formats.objects import photo_key, read_instances, read_objects
from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricContext, MetricOptions
from seqcritic.metrics.tokenizer import tokenize

Phrase = tuple[str, ...]

_ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
# The published exceptions. Each of these phrases names what its last word does, and no more.
_QUALIFIED = (
    *((age, kind) for age in ("baby", "adult") for kind in (*_ANIMALS, "animal", "cub")),
    ("passenger", "jet"),
    ("passenger", "train"),
)
_NO_OBJECTS = (("home", "plate"), ("train", "track"))
_IRREGULAR = {"child": "children", "person": "people", "goose": "geese", "mouse": "mice"}


class ObjectList:
    """An object is known by its line in the user's file."""

    def __init__(self, path: Path) -> None:
        lines = read_objects(path)
        self.key = hashlib.sha256(repr([names for _, names in lines]).encode()).hexdigest()[:8]
        listed: dict[Phrase, int] = {}
        for line, names in lines:
            for name in names:
                if (other := listed.setdefault(tuple(tokenize(name)), line)) != line:
                    raise InputError(
                        f"{path}:{line}: {name!r} is on line {other} too. Keep it on one of them."
                    )
        phrases: dict[Phrase, int] = dict.fromkeys(_NO_OBJECTS, 0)
        phrases |= {phrase: listed.get(phrase[-1:], 0) for phrase in _QUALIFIED}
        phrases |= {phrase: line for phrase, line in listed.items() if phrase}
        plurals = {(*p[:-1], word): line for p, line in phrases.items() for word in _plurals(p[-1])}
        self._line_of = plurals | phrases
        self._longest = {p[0]: len(p) for p in sorted(self._line_of, key=len)}  # By first word.

    def mentions(self, text: str) -> list[int]:
        """The longest name at each place counts: a teddy bear is no bear."""
        words, found, place = tuple(tokenize(text)), [], 0
        if not {"toilet", "toilets"}.isdisjoint(words):  # Its seat is no chair.
            words = tuple(word for word in words if word not in ("seat", "seats"))
        while place < len(words):
            length = self._longest.get(words[place], 1)
            while length > 1 and words[place : place + length] not in self._line_of:
                length -= 1
            if line := self._line_of.get(words[place : place + length]):
                found.append(line)
            place += length
        return found


def _plurals(word: str) -> Iterator[str]:
    yield word + "s"
    if word.endswith(("s", "x", "z", "ch", "sh", "o")):
        yield word + "es"
    for ending, plural in {"y": "ies", "f": "ves", "fe": "ves", "man": "men", **_IRREGULAR}.items():
        if word.endswith(ending):
            yield word.removesuffix(ending) + plural


class Chair(Metric):
    """The share of captions that invent an object or, `by_mention`, of objects that are invented.

    A photo holds what its references name, and what is `annotated` in it.
    """

    tokens = "tok:coco"

    def __init__(
        self,
        objects: ObjectList,
        references: References,
        annotated: Sequence[set[int]] | None,
        by_mention: bool,
    ) -> None:
        self.objects, self.annotated, self.by_mention = objects, annotated, by_mention
        self._references = references
        self._present: dict[int, set[int]] = {}
        self.settings = f"chair:{objects.key},{'instances+' if annotated else ''}references"

    @classmethod
    def load_model(cls, options: MetricOptions, **arguments: Any) -> Any:
        files = arguments["objects"], *arguments["instances"]
        if (key := f"chair:{files}") not in options.models:
            objects = ObjectList(Path(files[0]))
            annotated = {k: v for file in files[1:] for k, v in _annotated(file, objects).items()}
            options.models[key] = objects, annotated
        return options.models[key]

    @classmethod
    def build(cls, context: MetricContext) -> Metric:
        objects, by_photo = cls.load_model(context.options, **context.arguments)
        annotated = None
        if files := context.arguments["instances"]:
            if absent := [e.id for e in context.examples if photo_key(e.id) not in by_photo]:
                raise InputError(
                    f"{some(files)}: no photo {some(absent)}. Name the file that annotates them "
                    "too, after another @."
                )
            annotated = [by_photo[photo_key(example.id)] for example in context.examples]
        by_mention = context.arguments.get("by_mention", False)
        return cls(objects, context.references, annotated, by_mention)

    def for_candidates(self) -> Metric:
        if self.annotated:
            raise InputError("A decoder may not see annotations. Give CHAIR only its object list.")
        return self

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        statistics = np.ones((len(items), 2))
        for row, (text, item) in enumerate(zip(outputs.texts, items.tolist(), strict=True)):
            mentions, present = self.objects.mentions(text), self._in_photo(item)
            invented = sum(line not in present for line in mentions)
            statistics[row] = (invented, len(mentions)) if self.by_mention else (invented > 0, 1)
        return statistics

    def _in_photo(self, item: int) -> set[int]:
        if item not in self._present:
            first, end = self._references.starts[item : item + 2]
            texts = self._references.texts.texts[first:end]
            named = {line for text in texts for line in self.objects.mentions(text)}
            self._present[item] = named | self.annotated[item] if self.annotated else named
        return self._present[item]


def _annotated(file: str, objects: ObjectList) -> dict[str, set[int]]:
    by_photo = read_instances(Path(file))
    lines = {name: objects.mentions(name) for name in set().union(*by_photo.values())}
    return {key: {n for name in names for n in lines[name]} for key, names in by_photo.items()}
