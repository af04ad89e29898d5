"""One caption file, of any layout that we know, as a list of entries."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from seqcritic.errors import InputError, NoReferences, some
from seqcritic.formats.example import SPLIT_NAMES, Id
from seqcritic.formats.files import TextFile
from seqcritic.formats.photos import is_photo_name
from seqcritic.formats.tables import DELIMITERS, Row, column_key, read_rows, read_table

# In order of preference.
IMAGE_COLUMNS = (
    "file_name", "filename", "image_file", "image_filename", "image_path", "image", "image_name",
    "file_path", "filepath", "file", "path", "img", "photo", "picture", "image_id", "id",
)  # fmt: skip
CAPTION_COLUMNS = (
    "caption", "reference", "text", "sentence", "description", "comment", "output", "prediction",
)  # fmt: skip
MAX_CHARACTERS = 20_000

_NUMBERED = r"#(?:[a-z]+#)?\d+"  # Flickr8k numbers an image's captions: name#0, or name#zhc#0.
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can spell one.
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})(?:\.0)?")
_SPACED_LINE = re.compile(rf"([^\t#]+){_NUMBERED} +(.*)")


@dataclass(slots=True)
class Entry:
    """Captions of one image from one place in a file. An image may have several entries."""

    id: Id
    name: str  # The image as the file names it.
    captions: list[str]
    place: str
    split: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Columns:
    """The columns that the user named; the others are recognized by their usual names."""

    source: str | None = None
    targets: Sequence[str] = ()
    usual_sources: tuple[str, ...] = IMAGE_COLUMNS
    usual_targets: tuple[str, ...] = CAPTION_COLUMNS
    remedy: str = "Rename them, or name them with --source and --target."
    alone: bool = False  # The input, with no references.

    def __post_init__(self) -> None:
        object.__setattr__(self, "targets", tuple(self.targets))  # To be hashable.

    def find(self, names: Sequence[str]) -> tuple[str, list[str]] | None:
        """Which of `names` holds the input, and which hold references."""
        by_key = {column_key(name): name for name in names}
        wanted = [column_key(self.source)] if self.source else self.usual_sources
        image = next((by_key[key] for key in wanted if key in by_key), None)
        captions: list[str] = []
        if self.alone:
            return (image, captions) if image else None
        if not self.targets:
            for word in self.usual_targets:
                usual = re.compile(rf"{word}s?_?\d*")
                captions = captions or [
                    name for key, name in by_key.items() if usual.fullmatch(key)
                ]
        elif all(column_key(target) in by_key for target in self.targets):
            captions = [by_key[column_key(target)] for target in self.targets]
        return (image, captions) if image and captions else None

    def layout(self, names: tuple[str, ...], place: str) -> tuple[str, list[str], dict[str, str]]:
        """As `find`, with the other columns by their keys."""
        if not (found := _layout(self, names)):
            raise self.not_found(place, names)
        return found

    def not_found(self, place: str, names: Sequence[str]) -> InputError:
        usual = "image" if "image" in self.usual_sources else self.usual_sources[0]
        targets = f" and {some(self.targets) or self.usual_targets[0]}" * (not self.alone)
        return NoReferences(
            f"{place}: expected the column{'s' * bool(targets)} {self.source or usual}{targets}, "
            f"found {some([name[:40] for name in names], 12)}. {self.remedy}"
        )

    def no_header(self, file: TextFile) -> InputError:
        number, line = next(file.numbered_lines(), (1, "an empty file"))
        return self.not_found(f"{file.path}:{number}", re.split(f"[{DELIMITERS}]", line))


@lru_cache(maxsize=64)
def _layout(
    columns: Columns, names: tuple[str, ...]
) -> tuple[str, list[str], dict[str, str]] | None:
    if not (found := columns.find(names)):
        return None
    return *found, {column_key(n): n for n in names if n != found[0] and n not in found[1]}


def read_captions(file: TextFile, columns: Columns) -> list[Entry]:
    entries = read_keyed(file, columns)
    if entries is None:
        raise columns.no_header(file)
    if not any(entry.captions for entry in entries):
        raise InputError(f"{file.path}: holds no captions. Check that it is the right file.")
    for entry in entries:
        if "" in entry.captions:
            raise InputError(f"{entry.place}: the caption is empty. Write one, or delete the row.")
    return entries


def read_keyed(file: TextFile, columns: Columns) -> list[Entry] | None:
    """Entries, empty captions included; None for text whose lines name no images."""
    if file.suffix == ".json":
        return list(_json(file, columns))
    rows = read_records(file, columns)
    if rows is None and columns == Columns() and (table := _headerless(file)) is not None:
        rows = ((f"{file.path}:{n}", row) for n, row in table)
    return None if rows is None else list(_records(rows, columns))


def read_records(file: TextFile, columns: Columns) -> Iterator[tuple[str, dict[str, Any]]] | None:
    """The rows of a table, JSONL or a JSON list, with their places; None if no header fits."""
    if file.suffix == ".json":
        return _listed(file.json(), f"{file.path}: ")
    if file.suffix in (".jsonl", ".ndjson"):
        return _json_lines(file)
    table = read_table(
        file, lambda header: len(header) > 1 - columns.alone and bool(columns.find(header))
    )
    return None if table is None else ((f"{file.path}:{n}", row) for n, row in table)


def _json_lines(file: TextFile) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, line in file.numbered_lines():
        if not isinstance(row := file.parse_json(line, number), dict):
            raise file.error(number, 'expected an object such as {"image": …, "caption": …}.')
        yield f"{file.path}:{number}", row


def _headerless(file: TextFile) -> list[Row] | None:
    """Rows of an image and a caption, if the first line looks like one."""
    first = next(file.numbered_lines(), (0, ""))[1]
    for delimiter in DELIMITERS:
        name, found, _ = first.partition(delimiter)
        if found and is_photo_name(re.sub(_NUMBERED + "$", "", name.strip(' "'))):
            rows = list(read_rows(file, delimiter, ["image", "caption"], skip=0))
            for _, row in rows:
                row["image"] = re.sub(_NUMBERED + "$", "", row["image"])
            return rows
    if not ((match := _SPACED_LINE.fullmatch(first)) and is_photo_name(match[1])):
        return None
    rows = []
    for number, line in file.numbered_lines():
        if not (match := _SPACED_LINE.fullmatch(line)):
            raise file.error(number, "expected image#number and a caption. Correct the row.")
        rows.append((number, {"image": match[1], "caption": match[2]}))
    return rows


def _json(file: TextFile, columns: Columns) -> Iterator[Entry]:
    data = file.json()
    if isinstance(data, list):
        return _records(_listed(data, f"{file.path}: "), columns)
    if columns != Columns():
        raise InputError(
            f"{file.path}: --source and --target name columns, and this layout has none. "
            "Leave them out."
        )
    if isinstance(data, dict) and "annotations" in data:
        return _coco(file, data)
    if isinstance(data, dict) and "images" in data:
        return _karpathy(file, data)
    if isinstance(data, dict):
        places = {name: f"{file.path}: {name}" for name in data}
        return (Entry(as_id(n), n, _captions(data[n], p), p) for n, p in places.items())
    raise InputError(f"{file.path}: expected COCO captions, Karpathy splits or a list of rows.")


def _coco(file: TextFile, data: dict[str, Any]) -> Iterator[Entry]:
    names = {}
    for place, image in _listed(data.get("images", []), f"{file.path}: images"):
        key = _identifier(image, "id", place)
        names[key] = str(image.get("file_name") or key)
        yield Entry(key, names[key], [], place)
    for place, row in _listed(data["annotations"], f"{file.path}: annotations"):
        key = _identifier(row, "image_id", place)
        if names and key not in names:
            raise InputError(f'{place}: "images" has no id {key!r}. Add it, or delete this row.')
        yield Entry(key, names.get(key, str(key)), _captions(row.get("caption"), place), place)


def _karpathy(file: TextFile, data: dict[str, Any]) -> Iterator[Entry]:
    for place, image in _listed(data["images"], f"{file.path}: images"):
        name = str(_identifier(image, "filename", place))
        key = _identifier(image, "cocoid", place) if "cocoid" in image else name
        path = f"{image['filepath']}/{name}" if image.get("filepath") else name
        captions = _captions(image.get("sentences"), place)
        yield Entry(key, path, captions, place, split_named(image.get("split"), place))


def _records(rows: Iterable[tuple[str, Any]], columns: Columns) -> Iterator[Entry]:
    for place, row in rows:
        image, targets, others = columns.layout(tuple(row), place)
        key = _identifier(row, others.get("image_id", image), place)
        name = str(_identifier(row, image, place))
        # In caption_1 … caption_5, an image with fewer captions leaves cells empty.
        cells = [row[target] for target in targets if row[target] not in ("", None)]
        captions = [text for cell in cells or [row[targets[0]]] for text in _captions(cell, place)]
        split = split_named(row[others["split"]], place) if "split" in others else None
        yield Entry(key, name, captions, place, split, {n: row[n] for n in others.values()})


def _listed(rows: Any, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(rows, list):
        raise InputError(f"{place} should be a list. Correct it.")
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"{place}[{number}] should be an object. Correct or delete it.")
        yield f"{place}[{number}]", row


def as_id(text: str) -> Id:
    """`42` is the same id as text, as a number or as pandas' `42.0`; `007` stays as typed."""
    return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(text)) else text


def _identifier(row: dict[str, Any], key: str, place: str) -> Id:
    value = row.get(key)
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if isinstance(value, str) and value.strip():
        return as_id(checked_text(value, place))
    raise InputError(f"{place}: {key!r} is missing, empty or not a name. Fill it in.")


def _captions(value: Any, place: str) -> list[str]:
    captions = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            tokens = item.get("tokens")
            joined = " ".join(map(str, tokens)) if isinstance(tokens, list) else None
            item = item.get("raw", item.get("caption", joined))
        if not isinstance(item, str):
            raise InputError(f"{place}: the caption is missing or is not text. Correct the row.")
        captions.append(checked_text(item, place))
    return captions


def checked_text(text: str, place: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{place}: a text of {len(text):,} characters is past the limit of "
            f"{MAX_CHARACTERS:,}. Shorten it, or look for a lost line break."
        )
    if not text.isascii() and _HALF_CHARACTER.search(text):
        raise InputError(f"{place}: holds half of a character, as a cut emoji leaves. Delete that.")
    return text.strip()


def split_named(value: Any, place: str) -> str | None:
    if value in (None, ""):
        return None
    if (split := SPLIT_NAMES.get(str(value).strip().lower())) is None:
        raise InputError(f"{place}: unknown split {value!r}. Use train, val or test.")
    return split
