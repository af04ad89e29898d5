"""Which of a table's columns hold the input and which the texts. Where two could, we ask."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from seqcritic.errors import InputError, NoReferences, some

# Usual names, in ranks. A later rank serves only where no earlier one is there, since its names
# mean something else beside those. Within a rank, the order decides nothing.
Ranks = tuple[tuple[str, ...], ...]

PHOTO_COLUMNS = (
    "image", "file_name", "filename", "image_file", "image_filename", "image_path", "image_name",
    "file_path", "filepath", "file", "path", "img", "photo", "picture",
)  # fmt: skip
IMAGES: Ranks = (PHOTO_COLUMNS, ("image_id",), ("id",))
CHATS = ("messages", "conversations")  # These hold both sides.
SOURCES: Ranks = (
    ("source", "src", "input", "source_text", "input_text", "prompt", "instruction", *CHATS),
)
_REFERENCES = ("reference", "ref", "target", "ground_truth", "gold", "output", *CHATS)
CAPTIONS: Ranks = (
    ("caption", "text", "sentence", "description", "comment", *_REFERENCES),
    ("prediction",),
)
TARGETS: Ranks = (
    ("target", "tgt", "trg", "target_text", "completion", "summary", "response", *_REFERENCES),
)
OUTPUTS: Ranks = (
    ("output", "prediction", "pred", "hypothesis", "hyp", "generated", "generated_text"),
    ("caption", "text", "sentence", "description", "comment", "translation", "summary"),
)
WHOLE_LINE = "line"  # In the place of a column: each line of a file, whatever it holds.

# Too loose to choose a column by, and enough to doubt another.
_LIKE_AN_OUTPUT = re.compile(r"(^|_)(output|pred|predict(ed|ions?)|hyp|generat(ed|ions?))(_|$)")
_WITH_INSTRUCTION = ("input", "context")


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """`File Name`, `file-name`, `fileName` and `file_name` are one column."""
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()


def numbered(word: str, names: Sequence[str]) -> list[str]:
    """Those that are `word`, its plural, or one of word_1, word_2, …"""
    family = re.compile(rf"{re.escape(word)}s?_?\d*")
    return [name for name in names if family.fullmatch(column_key(name))]


def is_id_column(name: str) -> bool:
    key = column_key(name)
    return key in (*PHOTO_COLUMNS, "id", "imgid") or key.endswith("_id")


def undecided(place: str, what: str, names: Sequence[str], option: str | None) -> InputError:
    remedy = f"Name the right one, as in {option} {names[0]}." if option else "Rename the others."
    return InputError(f"{place}: the {what} could be in any of {some(names, 8)}. {remedy}")


class Chosen(NamedTuple):
    sources: list[str]  # Several make one input together.
    targets: list[str]
    others: dict[str, str]  # By their keys.


@dataclass(frozen=True)
class Columns:
    """The columns that the user named; the others are recognized by their usual names."""

    source: str | None = None  # a+b joins two.
    targets: Sequence[str] = ()
    usual_sources: Ranks = IMAGES
    usual_targets: Ranks = CAPTIONS
    source_option: str | None = "--source"  # What names it on the command line.
    target_option: str = "--target"
    needs_source: bool = True
    needs_target: bool = True
    may_differ: bool = False  # Whether usual names serve where the `source` is not there.

    def __post_init__(self) -> None:
        object.__setattr__(self, "targets", tuple(self.targets))  # To be hashable.

    def for_text(self) -> Columns:
        return replace(self, usual_sources=SOURCES, usual_targets=TARGETS)

    def for_outputs(self, output: str | None) -> Columns:
        targets = [output] if output else []
        return replace(self, targets=targets, usual_targets=OUTPUTS, target_option="--output")

    @cached_property
    def named(self) -> list[str]:
        return [*(self.source.split("+") if self.source else []), *self.targets]

    @property
    def holds(self) -> str:
        return "outputs" if self.usual_targets is OUTPUTS else "references"

    def fit(self, names: Sequence[str]) -> bool:
        """Whether all that is needed is there, in one way or several."""
        if self.needs_source and not self._sources(names):
            return False
        return not self.needs_target or bool(self._targets(names))

    def choose(self, names: tuple[str, ...], place: str) -> Chosen:
        sources, targets, others = _candidates(self, names)
        if (self.needs_source and not sources) or (self.needs_target and not targets):
            raise self.not_found(place, names)
        if len(sources) > 1:
            raise undecided(place, "inputs", list(map("+".join, sources)), self.source_option)
        if len(targets) > 1 and self.needs_target:
            raise undecided(
                place, self.holds, [family[0] for family in targets], self.target_option
            )
        return Chosen(sources[0] if sources else [], targets[0] if targets else [], others)

    def not_found(self, place: str, names: Sequence[str]) -> InputError:
        wanted, options = [], []
        if self.needs_source:
            wanted.append(self.source or self.usual_sources[0][0])
            options.append(self.source_option)
        if self.needs_target:
            wanted.append(some(self.targets) or self.usual_targets[0][0])
            options.append(self.target_option)
        if self.usual_targets is CAPTIONS and len(wanted) > 1 and not self.named:
            wanted[-1] += ", or source and target"  # Nothing has shown that it is of photos.
        remedy = f"Name the right ones with {' and '.join(filter(None, options))}, or rename them."
        return NoReferences(
            f"{place}: expected the {'columns' if len(wanted) > 1 else 'column'} "
            f"{' and '.join(wanted)}, found {some([name[:40] for name in names], 12)}. {remedy}"
        )

    def _sources(self, names: Sequence[str]) -> list[list[str]]:
        """Each way to read the input."""
        by_key = {column_key(name): name for name in names}
        if self.source:
            for parts in ([self.source], self.source.split("+")):
                if all(column_key(part) in by_key for part in parts):
                    return [[by_key[column_key(part)] for part in parts]]
            if self.needs_source and not self.may_differ:
                return []
        taken = set(map(column_key, self.targets)) - set(CHATS)
        for rank in self.usual_sources:
            found = [[key] for key in by_key if key in rank and key not in taken]
            if ["instruction"] in found:  # As in Alpaca: what to do, and what to do it to.
                whole = ["instruction", *(key for key in _WITH_INSTRUCTION if key in by_key)]
                found = [whole, *(group for group in found if group[0] not in whole)]
            if found:
                return [[by_key[key] for key in group] for group in found]
        return []

    def _targets(self, names: Sequence[str]) -> list[list[str]]:
        """Each way to read the texts."""
        free = [n for n in names if column_key(n) in CHATS or not self._is_named_source(n)]
        found: list[list[str]] = []
        if self.targets:
            by_key = {column_key(name): [name] for name in names}
            each = [by_key.get(k) or numbered(k, free) for k in map(column_key, self.targets)]
            found = [[name for family in each for name in family]] if all(each) else []
        for rank in () if self.targets else self.usual_targets:
            found = found or [
                family for word in dict.fromkeys(rank) if (family := numbered(word, free))
            ]
        if self.usual_targets is not OUTPUTS or not found:
            return found
        alike = [] if self.targets else [n for n in free if _LIKE_AN_OUTPUT.search(column_key(n))]
        return [
            [name] for name in dict.fromkeys([*(n for family in found for n in family), *alike])
        ]

    def _is_named_source(self, name: str) -> bool:
        return column_key(name) in map(column_key, (self.source or "").split("+"))


@lru_cache(maxsize=64)
def _candidates(
    columns: Columns, names: tuple[str, ...]
) -> tuple[list[list[str]], list[list[str]], dict[str, str]]:
    sources, targets = columns._sources(names), columns._targets(names)
    used = {name for group in (*sources, *targets) for name in group}
    return sources, targets, {column_key(name): name for name in names if name not in used}
