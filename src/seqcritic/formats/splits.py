"""Train, validation and test splits: those that the data gives, and those drawn for it."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats.example import SPLIT_NAMES, SPLITS, Example, Id

HELD_OUT_SHARE = 0.1
HELD_OUT_AT_MOST = 5000
HELD_OUT_AT_LEAST = 2  # CIDEr-D of a single image is 0 whatever its caption.

Groups = dict[str | None, list[Example]]  # By split; None holds those that have none.


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, list[Example]]  # Always train and validation; test if there is one.
    notes: list[str]  # What was left out or decided on the user's behalf.


def split_of(relative: Path) -> str | None:
    """The split that a file's name or folder stands for."""
    words = re.findall("[a-z]+", relative.as_posix().lower())
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


def complete_splits(
    data: Path,
    groups: Groups,
    notes: list[str],
    item: str,  # What to call an example.
    seed: int,
    not_held_out: Collection[Id],
) -> Dataset:
    """The examples in `not_held_out` train, whatever split the data gives them."""
    if not any(example.source for examples in groups.values() for example in examples):
        raise InputError(f"{data}: holds no inputs. Check the file, and the column that has them.")
    unassigned = groups.pop(None, [])
    to_draw = [] if "validation" in groups else ["validation"]
    if not groups:
        groups["train"], to_draw = unassigned, ["validation", "test"]
    elif unassigned:
        raise InputError(
            f"{unassigned[0].place}: this {item} has no split, though others do. Give it one."
        )
    groups.setdefault("train", [])
    if to_draw:
        size = _draw(groups, to_draw, seed)
        notes.append(
            f"The data has no {' or '.join(to_draw)} split, so it was split by {item}, at "
            f"random with seed {seed}: {size:,} for {' and as many for '.join(to_draw)}."
        )
    if "test" not in groups:
        notes.append("The data has no test split: scores are on the validation split.")
    splits = {name: groups[name] for name in SPLITS if name in groups}

    if moved := set(not_held_out):
        for name in list(splits)[1:]:
            splits["train"] += [example for example in splits[name] if example.id in moved]
            splits[name] = [example for example in splits[name] if example.id not in moved]
        notes.append(
            f"Moved {len(moved):,} held-out {item}(s) to the training split, because the starting "
            "weights were trained on them."
        )
    return checked_splits(data, splits, notes, item, shrunk=bool(moved))


def checked_splits(
    data: Path, splits: dict[str, list[Example]], notes: list[str], item: str, shrunk: bool
) -> Dataset:
    """If the splits have `shrunk`, the last note says why."""
    why = f" {notes[-1]}" * shrunk
    if shrunk and "test" in splits and len(splits["test"]) < HELD_OUT_AT_LEAST:
        del splits["test"]
        notes.append("No test split is left: scores are on the validation split.")
    for name, examples in splits.items():
        if len(examples) < HELD_OUT_AT_LEAST:
            raise InputError(
                f"{data}: the {name} split has {len(examples)} {item}(s), and each split needs "
                f"{HELD_OUT_AT_LEAST} or more. Add {item}s.{why}"
            )
    return Dataset(splits, notes)


def _draw(groups: Groups, names: list[str], seed: int) -> int:
    """By hash, so that the order of the rows moves nothing and equal texts stay together."""
    train = groups["train"]
    keys = [example.source if isinstance(example.source, str) else example.id for example in train]
    shuffled = sorted(set(keys), key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest())
    size = min(max(round(HELD_OUT_SHARE * len(shuffled)), HELD_OUT_AT_LEAST), HELD_OUT_AT_MOST)
    drawn = dict(zip(shuffled, (name for name in names for _ in range(size)), strict=False))
    for name in ("train", *names):
        groups[name] = [
            e for e, k in zip(train, keys, strict=True) if drawn.get(k, "train") == name
        ]
    return size
