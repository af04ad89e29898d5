"""Train, validation and test splits: those that the data gives, and those drawn for it."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats.example import SPLIT_NAMES, SPLITS, Example, Id, folded, plain

HELD_OUT_SHARE = 0.1
HELD_OUT_AT_MOST = 5000
HELD_OUT_AT_LEAST = 2  # CIDEr-D of a single image is 0 whatever its caption.

Groups = dict[str | None, list[Example]]  # By split; None holds those that have none.


class TooFew(InputError):
    """A split is too small."""


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, list[Example]]  # Always train and validation; test if there is one.
    notes: list[str]  # What was left out or decided on the user's behalf.

    @property
    def held_out(self) -> list[Example]:
        return [e for name, split in self.splits.items() if name != "train" for e in split]

    @property
    def examples(self) -> list[Example]:
        return [*self.splits["train"], *self.held_out]


def split_of(relative: Path) -> str | None:
    """The split that a file's name or folder stands for."""
    words = re.findall("[a-z]+", relative.as_posix().lower())
    words = [word.removesuffix("set") for word in words]  # devset.csv
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


@dataclass(frozen=True)
class Unsplit:
    """Examples as they were read, in the splits that the data gives them."""

    data: Path
    groups: Groups
    notes: list[str]
    item: str  # What to call an example.

    def split(
        self,
        seed: int = 0,
        not_held_out: Collection[Id] = (),  # These train, whatever split the data gives them.
        borrowed: Mapping[str, list[Example]] | None = None,  # Held-out splits of other data.
        as_typed: bool = False,  # Whether texts are drawn by their very spelling.
    ) -> Dataset:
        groups, notes, item = self._assigned(), list(self.notes), self.item
        to_draw = [] if "validation" in groups else ["validation"]
        to_draw += ["test"] if None in self.groups else []
        if to_draw and not borrowed:
            size = _draw(groups, to_draw, seed, as_typed)
            notes.append(
                f"The data has no {' or '.join(to_draw)} split, so it was split by {item}, at "
                f"random with seed {seed}: {size:,} for {' and as many for '.join(to_draw)}."
            )
        if "test" not in groups | dict(borrowed or {}):
            notes.append("The data has no test split: scores are on the validation split.")
        splits = {name: groups[name] for name in SPLITS if name in groups}

        moved, before = set(not_held_out), len(splits["train"])
        for name in list(splits)[1:] if moved else ():
            splits["train"] += [example for example in splits[name] if example.id in moved]
            splits[name] = [example for example in splits[name] if example.id not in moved]
        if count := len(splits["train"]) - before:
            notes.append(
                f"Moved {count:,} held-out {item}(s) to the training split, because the starting "
                "weights were trained on them."
            )
        if borrowed:
            splits = _with_borrowed(splits, borrowed, notes)
        return checked_splits(self.data, splits, notes, item, shrunk=bool(count))

    def _assigned(self) -> Groups:
        """A copy in which each example has a split."""
        if not any(example.source for examples in self.groups.values() for example in examples):
            raise InputError(
                f"{self.data}: holds no inputs. Check the file, and the column that has them."
            )
        if None in self.groups and len(self.groups) > 1:
            raise InputError(
                f"{self.groups[None][0].place}: this {self.item} has no split, though others do. "
                "Give it one."
            )
        groups: Groups = {"train": []}
        groups.update((name or "train", list(group)) for name, group in self.groups.items())
        return groups


def _with_borrowed(
    splits: dict[str, list[Example]], borrowed: Mapping[str, list[Example]], notes: list[str]
) -> dict[str, list[Example]]:
    """What little is left of the data's own validation split trains."""
    found = {"train": splits["train"] + splits.get("validation", []), **borrowed}
    names = list(borrowed)
    if len(splits.get("test", ())) >= HELD_OUT_AT_LEAST:
        found["test"], names = splits["test"], ["validation"]
    notes.append(
        "Too little of this data can be held out, so scores are on the starting run's "
        f"{' and '.join(names)} data."
    )
    return found


def checked_splits(
    data: Path, splits: dict[str, list[Example]], notes: list[str], item: str, shrunk: bool
) -> Dataset:
    """If the splits have `shrunk`, the last note says why."""
    why = f" {notes[-1]}" if shrunk else ""
    if shrunk and "test" in splits and len(splits["test"]) < HELD_OUT_AT_LEAST:
        del splits["test"]
        notes.append("No test split is left: scores are on the validation split.")
    for name, examples in splits.items():
        if len(examples) < HELD_OUT_AT_LEAST:
            raise TooFew(
                f"{data}: the {name} split has {len(examples)} {item}(s), and each split needs "
                f"{HELD_OUT_AT_LEAST} or more. Add {item}s.{why}"
            )
    return Dataset(splits, notes)


def _draw(groups: Groups, names: list[str], seed: int, as_typed: bool) -> int:
    """By hash, so that the order of the rows moves nothing and equal texts stay together."""
    train = groups["train"]
    keys = [example.source if isinstance(example.source, str) else example.id for example in train]
    if train and isinstance(train[0].source, str) and not as_typed:
        keys = list(_one_spelling([example.text for example in train]))
    shuffled = sorted(set(keys), key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest())
    size = min(max(round(HELD_OUT_SHARE * len(shuffled)), HELD_OUT_AT_LEAST), HELD_OUT_AT_MOST)
    drawn = dict(zip(shuffled, (name for name in names for _ in range(size)), strict=False))
    for name in ("train", *names):
        groups[name] = [
            e for e, k in zip(train, keys, strict=True) if drawn.get(k, "train") == name
        ]
    return size


def _one_spelling(texts: list[str]) -> list[str]:
    """The same for all that a model may read alike."""
    first: dict[str, str] = {}
    forms = list(map(folded, texts))
    for form, text in zip(forms, map(plain, texts), strict=True):
        first[form] = min(text, first.get(form, text))
    return [first[form] for form in forms]
