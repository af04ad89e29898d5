"""Which caption files a download holds, and which split each one stands for."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from seqcritic.errors import InputError, NoReferences, some
from seqcritic.formats import rows
from seqcritic.formats.captions import known_layout
from seqcritic.formats.columns import Columns
from seqcritic.formats.example import SPLIT_NAMES
from seqcritic.formats.splits import split_of
from seqcritic.io.encodings import Encoding
from seqcritic.io.images import is_photo_name, photos_under
from seqcritic.io.text import TextFile, packed_shards, unzipped

SUFFIXES = (*rows.SUFFIXES, ".txt", ".token")
NOT_DATA = re.compile("readme|licen[cs]e|dataset_(infos?|dict).json", re.IGNORECASE)
_COCO = re.compile(r"captions_(train|val)(\d{4})\.json", re.IGNORECASE)
_SPLIT_LIST = re.compile(r"flickr_?8k\.(train|dev|test)images\.txt", re.IGNORECASE)
_FLICKR = "flickr8k.token.txt"
_TRAIN = re.compile(r"(?<![a-z])train(ing)?(?=set|[^a-z])", re.IGNORECASE)
_SHARD = re.compile(r"-\d+-of-\d+.*|^\d+$")
MOST_COMPARED = 12  # Files that are opened to see which of them hold the data.


@dataclass(frozen=True)
class Layout:
    root: Path  # The photos are somewhere below.
    files: dict[Path, str | None]  # Caption file -> its split, if it stands for one.
    split_lists: dict[Path, str] = field(default_factory=dict)  # Files of image names.
    photos: dict[Path, Path] = field(default_factory=dict)  # Of files that each caption one.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reading:
    """What the user has said about the files of the data."""

    columns: Columns = field(default_factory=Columns)
    encoding: Encoding = "utf-8"
    separate_rows: bool = False  # Or those with the same source are one item.
    siblings: bool = True  # Whether train.csv brings along val.csv and test.csv.


USUAL = Reading()


def find_layout(data: Path, reading: Reading = USUAL, alone: bool = False) -> Layout:
    """Unless it is to be read `alone`, a file brings along the other splits' files beside it."""
    notes: list[str] = []
    if data.is_dir():
        if not (files := _caption_files(data, lambda path: _has_references(path, reading), notes)):
            return _beside_photos(data)
        root = data.absolute().parent if _holds_text_only(data) else data
    elif data.is_file():
        brings = not alone and (reading.siblings or _COCO.fullmatch(data.name))
        files = [data, *(_siblings(data) if brings else ())]
        root = data.absolute().parent.parent if _holds_text_only(data.parent) else data.parent
    else:
        raise InputError(f"{data}: no such file or folder. Give a file of data, or its folder.")

    lists = {}
    if not alone and (data.is_dir() or data.name.lower() == _FLICKR):
        for path in sorted(files[0].parent.iterdir()):
            if match := _SPLIT_LIST.fullmatch(path.name):
                lists[path] = SPLIT_NAMES[match[1].lower()]
    splits = {
        file: split_of(file.relative_to(data if data.is_dir() else data.parent)) for file in files
    }
    if len(set(splits.values())) == 1:
        splits = dict.fromkeys(files)
    return Layout(root, splits, lists, notes=notes)


def each_file(
    layout: Layout, reading: Reading, notes: list[str], read: Callable[[TextFile, str | None], None]
) -> None:
    """A held-out split's file that has no references is noted, and the rest goes on."""
    notes += layout.notes
    for path, split in layout.files.items():
        try:
            read(TextFile(path, reading.encoding, notes), split)
        except NoReferences:
            if split in (None, "train"):
                raise
            notes.append(unreferenced_split(path))


def unreferenced_split(path: Path) -> str:
    return f"Left out {path.name}: it has no references. For its outputs, use generate."


def _siblings(data: Path) -> Iterator[Path]:
    """Files whose names differ from a training file's in the split alone."""
    if not (match := _TRAIN.search(data.name)) or split_of(Path(data.name)) != "train":
        return
    before, after = map(re.escape, (data.name[: match.start()], data.name[match.end() :]))
    alike = re.compile(f"{before}[a-z]+{after}", re.IGNORECASE)
    found = sorted(path for path in data.parent.iterdir() if alike.fullmatch(path.name))
    for split in ("validation", "test"):
        paths = [path for path in found if split_of(Path(path.name)) == split]
        if len(paths) > 1:
            names = some([path.name for path in paths])
            raise InputError(f"{data.parent}: the {split} split could be any of {names}. Keep one.")
        yield from paths


def _holds_text_only(folder: Path) -> bool:
    """COCO and Flickr8k unpack their captions beside the photos' folder."""
    return folder.absolute().name.lower() in ("annotations", "flickr8k_text")


def _has_references(path: Path, reading: Reading) -> bool:
    """Whether it may have. Plain lines always may."""
    if (file := TextFile(path, reading.encoding)).suffix not in rows.SUFFIXES:
        return True
    for columns in (reading.columns, reading.columns.for_text()):
        try:
            if known_layout(file, columns) or rows.has_columns(rows.open_table(file, columns)):
                return True
        except NoReferences:
            continue
    by_image = file.json() if file.suffix == ".json" else None
    texts = by_image.values() if isinstance(by_image, dict) else [None]
    return all(isinstance(captions, str | list) for captions in texts)


def _caption_files(
    folder: Path, has_references: Callable[[Path], bool], notes: list[str]
) -> list[Path]:
    if any(folder.glob("*[0-9][0-9][0-9].tar")) and not any(photos_under(folder)):
        raise packed_shards(folder)
    found = sorted(
        path
        for pattern in ("*", "*/*", "*/*/metadata.*", "*/annotations/*")
        for path in folder.glob(pattern)
        if unzipped(path).suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "__", "~$")) for part in path.relative_to(folder).parts)
        and not NOT_DATA.match(path.name)
        and not _SPLIT_LIST.fullmatch(path.name)
        and not (path.parent / "run.json").exists()
    )
    # NAME.txt and NAME.json belong to NAME.jpg.
    folders = {path.parent for path in found}
    photos = {
        p.with_suffix("") for parent in folders for p in parent.iterdir() if is_photo_name(p.name)
    }
    beside = {path for path in found if path.with_suffix("") in photos}
    if has_text_beside := sum(path.suffix == ".txt" for path in beside) > 1:
        found = [path for path in found if path not in beside]
    tables = [path for path in found if unzipped(path).suffix.lower() != ".txt"]
    named = [path for path in found if re.search("caption|dataset_", path.name, re.IGNORECASE)]
    metadata = [path for path in found if path.stem.lower() == "metadata"]
    flickr = [path for path in found if path.name.lower() == _FLICKR]
    coco = [path for path in found if _COCO.fullmatch(path.name)]
    files = flickr or coco or metadata or named or tables or ([] if has_text_beside else found)
    if has_text_beside and not any(map(has_references, files[:MOST_COMPARED])):
        return []
    if files is metadata and len({path.parent for path in files}) == len(files):
        return files
    if _one_for_each_split(folder, files):
        return files
    # E2E has its test inputs twice: alone, and with their references.
    kept = list(filter(has_references, files)) if len(files) <= MOST_COMPARED else []
    if not (kept and _one_for_each_split(folder, kept)):
        names = some([path.relative_to(folder) for path in kept or files])
        raise InputError(f"{folder}: the data could be in any of {names}. Give that file.")
    others = some([path.name for path in files if path not in kept])
    notes.append(f"Left out {others}, where the inputs and references were not found.")
    return kept


def _one_for_each_split(folder: Path, files: list[Path]) -> bool:
    """The shards of a file count as one."""
    wholes = {path.parent / _SHARD.sub("", path.stem) for path in files}
    splits = [split_of(path.relative_to(folder)) for path in wholes]
    return len(wholes) < 2 or (None not in splits and len(set(splits)) == len(splits))


def _beside_photos(folder: Path) -> Layout:
    photos = {photo.with_suffix(".txt"): photo for photo in photos_under(folder)}
    if not any(path.is_file() for path in photos):
        raise NoReferences(
            f"{folder}: found no file of captions or texts (JSON, JSONL, CSV, TSV, .xlsx, Parquet "
            "or Flickr8k.token.txt). Give that file, and any photos with --images."
        )
    splits = {path: split_of(path.parent.relative_to(folder)) for path in photos}
    return Layout(folder, splits, photos=photos)
