"""One caption file, of any layout that we know, as a list of entries."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from seqcritic.errors import BadRow, InputError, NoReferences, some
from seqcritic.formats.cells import (
    answer_and_question,
    as_id,
    identifier,
    split_named,
    texts_of,
    turns_of,
    unpacked,
)
from seqcritic.formats.columns import WHOLE_LINE, Columns
from seqcritic.formats.example import Id
from seqcritic.formats.rows import Found, Row, Skipped, Table, listed, no_table, open_table
from seqcritic.formats.tables import DELIMITERS, read_rows
from seqcritic.io.images import is_photo_name
from seqcritic.io.text import TextFile

QUESTION = "chat question"  # The column in which a chat's question is handed on.

_NUMBERED = r"#(?:[a-z]+#)?\d+"  # Flickr8k numbers an image's captions: name#0, or name#zhc#0.
_SPACED_LINE = re.compile(rf"([^\t#]+){_NUMBERED} +(.*)")
_CAPTION_FIRST = re.compile(r"[^\t]+\t(https?://\S+|\S+)")
_NO_CAPTION = ("is_rejected", "is_precanned")  # VizWiz's marks. Its own scores leave these out.


@dataclass(slots=True)
class Entry:
    """Captions of one image from one place in a file. An image may have several entries."""

    id: Id
    name: str  # The image as the file names it.
    captions: list[str]
    place: str
    split: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    number: Id | None = None  # Karpathy's imgid, which outputs may go by.


def read_captions(file: TextFile, columns: Columns) -> list[Entry]:
    """References. A few bad rows are left out, and so are empty captions."""
    entries = read_keyed(file, columns, lenient=True)
    if entries is None:
        raise no_table(file, columns)
    if not any(any(entry.captions) for entry in entries):
        raise NoReferences(f"{file.path}: holds no captions. Check that it is the right file.")
    if empty := [entry for entry in entries if "" in entry.captions]:
        captioned, skipped = {e.name for e in entries if any(e.captions)}, Skipped(file)
        for entry in empty:
            entry.captions = list(filter(None, entry.captions))
            if entry.name not in captioned:
                cause = "the caption is empty. Write one, or delete the row."
                skipped.add(BadRow(f"{entry.place}: {cause}"), len(entries))
        skipped.report(len(entries))
        if places := [entry.place for entry in empty if entry.name in captioned]:
            file.note(f"left out the empty captions of {len(places):,} row(s): {some(places)}.")
    return entries


def read_keyed(file: TextFile, columns: Columns, lenient: bool = False) -> list[Entry] | None:
    """Entries, empty captions included; None for text whose lines name no images."""
    if (entries := known_layout(file, columns, lenient)) is not None:
        return list(entries)
    if table := open_table(file, columns):
        return list(table.read(lambda row: entry_of(row, columns), lenient))
    return without_header(file, columns, lenient)


def entry_of(row: Row, columns: Columns) -> Entry:
    (image, *_), targets, others = row.chosen
    key = identifier(row.cells, others.get("image_id", image), row.place)
    name = str(identifier(row.cells, image, row.place))
    # In caption_1 … caption_5, an image with fewer captions leaves cells empty.
    cells = [row.cells[target] for target in targets if row.cells[target] not in ("", None)]
    cells = cells if columns.needs_target else []
    captions, extra = [], row.other_cells
    for cell in map(unpacked, cells or [""]):
        if turns := turns_of(cell, row.place):
            cell, question = answer_and_question(turns, row.place)
            extra |= {} if columns.targets else {QUESTION: question}
        captions += texts_of(cell, row.place)
    return Entry(key, name, captions, row.place, row.split, extra)


def known_layout(file: TextFile, columns: Columns, lenient: bool = False) -> Iterator[Entry] | None:
    """COCO's JSON or Karpathy's, where the file is one of those."""
    if file.suffix != ".json" or not isinstance(data := file.json(), dict):
        return None
    annotation, image = (_first(data.get(key)) for key in ("annotations", "images"))
    key = columns.targets[0] if columns.targets else "caption"
    keyed = "image_id" in annotation or not columns.fit(list(annotation))
    if (
        columns.source in (None, "image_id")
        and len(columns.targets) < 2
        and key in annotation
        and keyed
    ):
        return _coco(file, data, key, lenient)
    if not columns.named and {"filename", "sentences"} <= image.keys():
        return _karpathy(file, data, lenient)
    return None


def without_header(file: TextFile, columns: Columns, lenient: bool) -> list[Entry] | None:
    """JSON from images to their captions, or lines of an image and a caption."""
    if file.suffix == ".json" and isinstance(data := file.json(), dict):
        if columns.named:
            raise InputError(
                f"{file.path}: has no rows with the column(s) {some(columns.named)}: its keys are "
                f"{some(list(data), 3)}. If those are the images, name no columns."
            )
        places = {name: f"{file.path}: {name}" for name in data}
        return [Entry(as_id(n), n, texts_of(data[n], p), p) for n, p in places.items()]
    if (
        file.suffix == ".json"
        or WHOLE_LINE in columns.named
        or not (rows := _headerless(file, columns))
    ):
        return None
    plain = replace(columns, source="image", targets=["caption"])
    table = Table(file, plain, rows, "read an image and its caption from each line.")
    return list(table.read(lambda row: entry_of(row, plain), lenient))


def _headerless(file: TextFile, columns: Columns) -> Found | None:
    """Rows of an image and a caption, if the first line looks like one."""
    number, first = next(file.numbered_lines(), (0, ""))
    for delimiter in DELIMITERS:
        name, found, _ = first.partition(delimiter)
        if found and is_photo_name(re.sub(_NUMBERED + "$", "", name.strip(' "'))):
            return _unnumbered(read_rows(file, delimiter, ["image", "caption"], skip=0))
    if (match := _SPACED_LINE.fullmatch(first)) and is_photo_name(match[1]):
        return _spaced(file)
    if (match := _CAPTION_FIRST.fullmatch(first)) and (
        is_photo_name(match[1]) or "://" in match[1]
    ):
        download = "Download the photos, and put their paths there. " if "://" in match[1] else ""
        remedy = "Name the columns by number: --source 2 --target 1"
        if not columns.source_option:
            remedy = "Put a header above it: caption, a tab, image."
        raise file.error(
            number, f"this table has no header, and the photo comes second. {download}{remedy}"
        )
    return None


def _unnumbered(rows: Found) -> Found:
    for place, row in rows:
        if isinstance(row, dict):
            row["image"] = re.sub(_NUMBERED + "$", "", row["image"])
        yield place, row


def _spaced(file: TextFile) -> Found:
    for number, line in file.numbered_lines():
        if match := _SPACED_LINE.fullmatch(line):
            yield f"{file.path}:{number}", {"image": match[1], "caption": match[2]}
        else:
            yield "", file.bad_row(number, "expected image#number and a caption. Correct the row.")


def _first(rows: Any) -> dict[str, Any]:
    return rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else {}


def _coco(file: TextFile, data: dict[str, Any], key: str, lenient: bool) -> Iterator[Entry]:
    names: dict[Id, str] = {}
    images, annotations = (
        listed(data.get(part, []), f"{file.path}: {part}") for part in ("images", "annotations")
    )
    for place, image in images:
        if isinstance(image, BadRow):
            raise image
        image_id = identifier(image, "id", place)
        names[image_id] = str(image.get("file_name") or image_id)
        yield Entry(image_id, names[image_id], [], place)

    skipped, marked = Skipped(file, lenient), 0
    for count, (place, row) in enumerate(annotations, 1):
        try:
            if isinstance(row, BadRow):
                raise row
            image_id = identifier(row, "image_id", place)
            if names and image_id not in names:
                raise BadRow(
                    f'{place}: "images" has no id {image_id!r}. Add it, or delete this row.'
                )
            if any(map(row.get, _NO_CAPTION)):
                marked += 1
            else:
                yield Entry(
                    image_id,
                    names.get(image_id, str(image_id)),
                    texts_of(row.get(key), place),
                    place,
                )
        except BadRow as error:
            skipped.add(error, count)
    file.note(f"read as COCO captions, from {key}.")
    skipped.report(len(data["annotations"]))
    if marked:
        file.note(f"left out {marked:,} caption(s) that are marked {' or '.join(_NO_CAPTION)}.")


def _karpathy(file: TextFile, data: dict[str, Any], lenient: bool) -> Iterator[Entry]:
    def parse(row: Row) -> Entry:
        image, place = row.cells, row.place
        name = str(identifier(image, "filename", place))
        key = identifier(image, "cocoid", place) if "cocoid" in image else name
        path = f"{image['filepath']}/{name}" if image.get("filepath") else name
        number = identifier(image, "imgid", place) if "imgid" in image else None
        captions = texts_of(image["sentences"], place)
        split = split_named(image.get("split"), place)
        return Entry(key, path, captions, place, split, number=number)

    rows = listed(data["images"], f"{file.path}: images")
    table = Table(file, Columns("filename", ["sentences"]), rows, "read as Karpathy's splits.")
    return table.read(parse, lenient)
