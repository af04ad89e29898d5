"""Which caption files a download holds, and which split each one stands for."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from seqcritic.errors import InputError, NoReferences, some
from seqcritic.formats.example import SPLIT_NAMES
from seqcritic.formats.files import unzipped
from seqcritic.formats.splits import split_of

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".txt", ".token")
NOT_DATA = re.compile("readme|licen[cs]e", re.IGNORECASE)
_COCO = re.compile(r"captions_(train|val)(\d{4})\.json", re.IGNORECASE)
_SPLIT_LIST = re.compile(r"flickr_?8k\.(train|dev|test)images\.txt", re.IGNORECASE)
_FLICKR = "flickr8k.token.txt"


@dataclass(frozen=True)
class Layout:
    root: Path  # The photos are somewhere below.
    files: dict[Path, str | None]  # Caption file -> its split, if it stands for one.
    split_lists: dict[Path, str] = field(default_factory=dict)  # Files of image names.


def find_layout(data: Path, siblings: bool = True) -> Layout:
    """With `siblings`, a file brings along the split lists or validation file beside it."""
    if data.is_dir():
        files = _caption_files(data)
        root = data.absolute().parent if _holds_text_only(data) else data
    elif data.is_file():
        files = [data]
        if siblings and (coco := _COCO.fullmatch(data.name)) and coco[1] == "train":
            files += data.parent.glob(f"captions_val{coco[2]}.json")
        root = data.absolute().parent.parent if _holds_text_only(data.parent) else data.parent
    else:
        raise InputError(f"{data}: no such file or folder. Give a caption file or its folder.")

    lists = {}
    if siblings and (data.is_dir() or data.name.lower() == _FLICKR):
        for path in sorted(files[0].parent.iterdir()):
            if match := _SPLIT_LIST.fullmatch(path.name):
                lists[path] = SPLIT_NAMES[match[1].lower()]
    if len(files) == 1:
        return Layout(root, {files[0]: None}, lists)
    base = data if data.is_dir() else data.parent
    return Layout(root, {file: split_of(file.relative_to(base)) for file in files})


def _holds_text_only(folder: Path) -> bool:
    """COCO and Flickr8k unpack their captions beside the photos' folder."""
    return folder.absolute().name.lower() in ("annotations", "flickr8k_text")


def _caption_files(folder: Path) -> list[Path]:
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
    tables = [path for path in found if unzipped(path).suffix.lower() != ".txt"]
    named = [path for path in found if re.search("caption|dataset_", path.name, re.IGNORECASE)]
    metadata = [path for path in found if path.stem.lower() == "metadata"]
    for files in (
        [path for path in found if path.name.lower() == _FLICKR],
        [path for path in found if _COCO.fullmatch(path.name)],
        metadata,
        named,
        tables,
        found,
    ):
        splits = [split_of(path.relative_to(folder)) for path in files]
        one_each = None not in splits and len(set(splits)) == len(splits)
        one_per_folder = files is metadata and len({path.parent for path in files}) == len(files)
        if files and (len(files) == 1 or one_each or one_per_folder):
            return files
        if files:
            names = some([path.relative_to(folder) for path in files])
            raise InputError(f"{folder}: the data could be in any of {names}. Give that file.")
    raise NoReferences(
        f"{folder}: found no caption file (JSON, JSONL, CSV, TSV, .xlsx or Flickr8k.token.txt). "
        "Give the caption file, and the photos with --images."
    )
