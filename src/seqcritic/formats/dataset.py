"""A download as it came, turned into examples in train, validation and test splits."""

import hashlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats.captions import Columns, Entry, read_captions
from seqcritic.formats.example import SPLITS, Example, Id
from seqcritic.formats.files import TextFile
from seqcritic.formats.layouts import Layout, find_layout
from seqcritic.formats.photos import PhotoFinder

HELD_OUT_SHARE = 0.1
HELD_OUT_AT_MOST = 5000
HELD_OUT_AT_LEAST = 2  # CIDEr-D of a single image is 0 whatever its caption.


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, list[Example]]  # Always train and validation; test if there is one.
    notes: list[str]  # What was left out or decided on the user's behalf.


def read_images(layout: Layout, columns: Columns, encoding: str) -> list[tuple[Path, Entry]]:
    """One entry for each image of each caption file, with the split that the data gives it."""
    listed: dict[str, str] = {}
    for path, split in layout.split_lists.items():
        file = TextFile(path, encoding)
        for number, name in file.numbered_lines():
            if listed.setdefault(name, split) != split:
                raise file.error(number, f"{name} is in the {listed[name]} list too. Keep one.")

    images = []
    for path, file_split in layout.files.items():
        by_name: dict[str, Entry] = {}
        for entry in read_captions(TextFile(path, encoding), columns):
            entry.split = entry.split or file_split or listed.get(entry.name)
            if (first := by_name.setdefault(entry.name, entry)) is not entry:
                _merge(first, entry)
        images += [(path, entry) for entry in by_name.values()]

    if uncaptioned := sorted(listed.keys() - {entry.name for _, entry in images}):
        raise InputError(
            f"{next(iter(layout.files))}: has no captions for {some(uncaptioned)}, which the split "
            "lists name. The file may be cut off: download it again, or shorten the lists."
        )
    return images


def load_dataset(
    data: Path,
    images: Path | None = None,
    columns: Columns | None = None,
    *,
    encoding: str = "utf-8",
    max_missing: float = 0.02,
    split_seed: int = 0,
    not_held_out: Collection[Id] = (),
) -> Dataset:
    """The images in `not_held_out` train, whatever split the data gives them."""
    layout = find_layout(data)
    finder = PhotoFinder(images or layout.root)
    by_path: dict[Path, Entry] = {}
    missing, uncaptioned = [], []
    for file, entry in read_images(layout, columns or Columns(), encoding):
        near = None if images and len(layout.files) == 1 else file.parent
        if not entry.captions:
            uncaptioned.append(entry.name)
        elif (path := finder.find(entry.name, entry.place, near)) is None:
            missing.append(entry)
        elif (first := by_path.setdefault(path, entry)) is not entry:
            _merge(first, entry)

    notes = [f"Read {some([file.name for file in layout.files])}."]
    if uncaptioned:
        notes.append(
            f"Left out {len(uncaptioned):,} image(s) with no caption: {some(uncaptioned)}."
        )
    if missing:
        notes.append(_tolerate(missing, len(by_path), max_missing, finder.folder))

    # train/1.jpg and test/1.jpg are both 1.jpg in their own metadata files.
    if max(Counter(entry.id for entry in by_path.values()).values()) > 1:
        for path, entry in by_path.items():
            inside = path.is_relative_to(finder.folder)
            entry.id = (path.relative_to(finder.folder) if inside else path).as_posix()

    groups: dict[str | None, list[Example]] = {}
    for path, entry in by_path.items():
        example = Example(entry.id, path, tuple(entry.captions), entry.place, entry.columns)
        groups.setdefault(entry.split, []).append(example)
    splits = _complete_splits(groups, layout, split_seed, notes)
    if moved := set(not_held_out):
        for name in list(splits)[1:]:
            splits["train"] += [example for example in splits[name] if example.id in moved]
            splits[name] = [example for example in splits[name] if example.id not in moved]
        notes.append(
            f"Moved {len(moved):,} held-out photo(s) to the training split, because the starting "
            "weights were trained on them."
        )
    for name, examples in splits.items():
        if len(examples) < HELD_OUT_AT_LEAST:
            raise InputError(
                f"{data}: the {name} split has {len(examples)} image(s), and each split needs "
                f"{HELD_OUT_AT_LEAST} or more. Add images.{f' {notes[-1]}' * bool(moved)}"
            )
    return Dataset(splits, notes)


def _merge(first: Entry, entry: Entry) -> None:
    if first.split != entry.split:
        raise InputError(
            f"{entry.place}: {entry.name} is in the split {entry.split} here and in {first.split} "
            f"at {first.place}. Keep all captions of an image in one split."
        )
    first.captions += entry.captions


def _tolerate(missing: list[Entry], found: int, max_missing: float, folder: Path) -> str:
    total = len(missing) + found
    listed = [f"{entry.name} ({entry.place})" for entry in missing]
    if not found or len(missing) > max_missing * total:
        raise InputError(
            f"{len(missing):,} of {total:,} photos are not in {folder}:\n  "
            + some(listed, 10, "\n  ")
            + "\nAdd them, or point --images at their folder. To train without them, raise "
            f"data.max_missing, the share that may be absent (now {max_missing:g})."
        )
    by_split = Counter(entry.split for entry in missing if entry.split)
    where = "".join(f", {count:,} from {split}" for split, count in by_split.items())
    captions = sum(len(entry.captions) for entry in missing)
    return (
        f"Left out {captions:,} caption(s) of {len(missing):,} missing photo(s){where}: "
        f"{some(listed)}."
    )


def _complete_splits(
    groups: dict[str | None, list[Example]], layout: Layout, seed: int, notes: list[str]
) -> dict[str, list[Example]]:
    unassigned = groups.pop(None, [])
    to_draw = []
    if not groups:
        groups["train"], to_draw = unassigned, ["validation", "test"]
    elif unassigned and not layout.split_lists:
        raise InputError(
            f"{unassigned[0].place}: this image has no split, though others do. Give it one."
        )
    elif unassigned:
        notes.append(f"Left out {len(unassigned):,} photo(s) that are in no split list.")
    train = groups.setdefault("train", [])
    if "validation" not in groups and not to_draw:
        to_draw = ["validation"]

    if to_draw:
        # By hash, so that the order of the rows does not move an image to another split.
        shuffled = sorted(
            train, key=lambda example: hashlib.sha256(f"{seed} {example.id}".encode()).digest()
        )
        size = min(max(round(HELD_OUT_SHARE * len(train)), HELD_OUT_AT_LEAST), HELD_OUT_AT_MOST)
        drawn = dict(zip(shuffled, (name for name in to_draw for _ in range(size)), strict=False))
        for name in ("train", *to_draw):
            groups[name] = [example for example in train if drawn.get(example, "train") == name]
        notes.append(
            f"The data has no {' or '.join(to_draw)} split, so it was split by image, at random "
            f"with seed {seed}: {size:,} images for {' and as many for '.join(to_draw)}."
        )
    if "test" not in groups:
        notes.append("The data has no test split: scores are on the validation split.")
    return {name: groups[name] for name in SPLITS if name in groups}
