"""Captioned photos as they came, turned into examples."""

from collections import Counter
from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats.captions import QUESTION, Entry, read_captions
from seqcritic.formats.example import Example
from seqcritic.formats.layouts import USUAL, Layout, Reading, each_file, find_layout
from seqcritic.formats.lines import checked_lines
from seqcritic.formats.splits import Groups, Unsplit
from seqcritic.io import parquet
from seqcritic.io.arrays import ArrayFinder
from seqcritic.io.images import PhotoFinder, bare_name
from seqcritic.io.text import TextFile

MAX_MISSING = 0.02  # The share of the photos that may be absent.


def read_images(layout: Layout, reading: Reading, notes: list[str]) -> list[tuple[Path, Entry]]:
    """One entry for each image of each caption file, with the split that the data gives it."""
    if layout.photos:
        return _beside_photos(layout, reading, notes)
    listed: dict[str, str] = {}
    for path, split in layout.split_lists.items():
        file = TextFile(path, reading.encoding)
        for number, name in file.numbered_lines():
            if listed.setdefault(name, split) != split:
                raise file.error(number, f"{name} is in the {listed[name]} list too. Keep one.")

    images: list[tuple[Path, Entry]] = []

    def read(file: TextFile, split: str | None) -> None:
        by_name: dict[str, Entry] = {}
        entries = read_captions(file, reading.columns)
        for entry in entries:
            entry.split = entry.split or split or listed.get(entry.name)
            if (first := by_name.setdefault(entry.name, entry)) is not entry:
                _merge(first, entry)
        _check_questions(images[0][1] if images else entries[0], entries)
        images.extend((file.path, entry) for entry in by_name.values())

    each_file(layout, reading, notes, read)
    if uncaptioned := sorted(listed.keys() - {entry.name for _, entry in images}):
        raise InputError(
            f"{next(iter(layout.files))}: has no captions for {some(uncaptioned)}, which the split "
            "lists name. The file may be cut off: download it again, or shorten the lists."
        )
    return images


def _beside_photos(layout: Layout, reading: Reading, notes: list[str]) -> list[tuple[Path, Entry]]:
    if reading.columns.named:
        raise InputError(f"{layout.root}: has a .txt for each photo, and no columns. Name none.")
    images = []
    for path, photo in layout.photos.items():
        lines = checked_lines(TextFile(path, reading.encoding)) if path.is_file() else []
        name = photo.relative_to(layout.root).as_posix()
        entry = Entry(name, name, list(filter(None, lines)), str(path), layout.files[path])
        images.append((layout.root / path.name, entry))
    notes.append("Read each line of NAME.txt as a caption of the photo NAME beside it.")
    return images


def _check_questions(first: Entry, entries: list[Entry]) -> None:
    question = first.columns.get(QUESTION)
    if entry := next((other for other in entries if other.columns.get(QUESTION) != question), None):
        raise InputError(
            f"{entry.place}: this chat asks something else than {first.place}, and a run has one "
            "prompt for all its photos. If every answer is a caption, name the chats' column, as "
            "in --target conversations."
        )


def read_dataset(
    data: Path,
    reading: Reading = USUAL,
    images: Path | None = None,
    *,
    max_missing: float = MAX_MISSING,
    partly: bool = False,  # Whether photos that `images` lacks may be in the data's own folder.
    features: Path | None = None,  # In the place of photos.
) -> Unsplit:
    layout, notes = find_layout(data, reading), list[str]()
    finder = ArrayFinder(features) if features else PhotoFinder(images or layout.root)
    in_data = PhotoFinder(layout.root) if partly else finder
    by_path: dict[Path, Entry] = {}
    missing, uncaptioned = [], []
    for file, entry in read_images(layout, reading, notes):
        near = None if images and len(layout.files) == 1 else file.parent
        if not entry.captions:
            uncaptioned.append(entry.name)
            continue
        path = finder.find(entry.name, entry.place, near)
        if path is None and features:  # COCO's are usually named by id.
            path = finder.find(str(entry.id), entry.place)
        if path is None and in_data is not finder:
            path = in_data.find(entry.name, entry.place, file.parent)
        if path is None:
            missing.append(entry)
        elif (first := by_path.setdefault(path, entry)) is not entry:
            if bare_name(first.name) != bare_name(entry.name):
                raise InputError(
                    f"{entry.place}: {entry.name} and {first.name} ({first.place}) both match "
                    f"{path}. Spell them alike if they are one image, or add the other."
                )
            _merge(first, entry)

    if not by_path and any(map(parquet.holds_photos, layout.files)):
        raise InputError(
            f"{data}: its photos are stored inside the table, where they are not read. Save them "
            "as files under the names that it gives, and point --images at their folder."
        )
    if not (by_path or missing):
        raise InputError(f"{data}: holds no captions. Check that it is the right file.")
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

    groups: Groups = {}
    for path, entry in by_path.items():
        example = Example(entry.id, path, tuple(entry.captions), entry.place, entry.columns)
        groups.setdefault(entry.split, []).append(example)
    if layout.split_lists and len(groups) > 1 and (unlisted := groups.pop(None, None)):
        notes.append(f"Left out {len(unlisted):,} photo(s) that are in no split list.")
    return Unsplit(data, groups, notes, "image")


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
            + "\nAdd them, or point --images or --features at them. To train without them, raise "
            f"data.max_missing, the share that may be absent (now {max_missing:g})."
        )
    by_split = Counter(entry.split for entry in missing if entry.split)
    where = "".join(f", {count:,} from {split}" for split, count in by_split.items())
    captions = sum(len(entry.captions) for entry in missing)
    return (
        f"Left out {captions:,} caption(s) of {len(missing):,} missing photo(s){where}: "
        f"{some(listed)}."
    )
