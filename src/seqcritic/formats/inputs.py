"""What `generate` is pointed at: photos, texts, or the folders, lists and tables that hold them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats import conllu, rows
from seqcritic.formats.captions import read_keyed
from seqcritic.formats.cells import as_id, checked_text, identifier
from seqcritic.formats.columns import WHOLE_LINE
from seqcritic.formats.example import Example, Id
from seqcritic.formats.layouts import USUAL, Reading, find_layout
from seqcritic.formats.lines import check_untagged, opens_with_id_and_tab
from seqcritic.formats.pairs import input_of
from seqcritic.io.arrays import ArrayFinder, ArrayReader, name_of
from seqcritic.io.images import SUFFIXES, PhotoFinder, is_photo_name, photos_under
from seqcritic.io.text import TextFile, unzipped


def is_table(item: Path | str, reading: Reading) -> bool:
    if isinstance(item, str) or reading.columns.source == WHOLE_LINE:
        return False
    suffix = unzipped(item).suffix.lower()
    return suffix in (*rows.SUFFIXES, ".token") or (
        suffix == ".txt" and bool(reading.columns.named)
    )


def read_texts(
    inputs: Sequence[Path | str],
    reading: Reading,
    notes: list[str] | None = None,
    trees: bool = False,
) -> Iterator[Example]:
    """A string is a text, and a path a file of them or, with `trees`, a CoNLL-U file.

    Ids count from 1, empty lines included. A table's rows keep their own, if it has them.
    """
    number = 0
    for place, item in enumerate(inputs, 1):
        for example in _texts(item, place, reading, notes, trees):
            number += 1
            yield replace(example, id=number if example.id == "" else example.id)


def _texts(
    item: Path | str, number: int, reading: Reading, notes: list[str] | None, trees: bool
) -> Iterable[Example]:
    if isinstance(item, str):
        return [Example("", checked_text(item, f"input {number}"), place=f"input {number}")]
    if item.is_dir():
        raise InputError(f"{item}: is a folder. Give one of its files, or name a --split.")
    file = TextFile(item, reading.encoding, notes)
    if file.suffix == conllu.SUFFIX and trees:
        return (replace(example, id="") for example in conllu.stream_conllu(file, trees=False))
    if is_photo_name(item.name) or file.suffix == conllu.SUFFIX:
        raise InputError(f"{item}: this run reads text. Give a table, or one input a line.")
    if is_table(item, reading):
        columns = replace(reading.columns.for_text(), needs_target=False)
        if not (table := rows.open_table(file, columns)):
            raise rows.no_table(file, columns)
        return table.read(lambda row: input_of(row, _own_id(row)), lenient=False)
    check_untagged(file)
    if reading.columns.source != WHOLE_LINE and opens_with_id_and_tab(file):
        raise InputError(
            f"{item}: each line opens with an id and a tab. Put the header id, a tab, source above "
            f"them and name the file .tsv; or, if that is all text, give --source {WHOLE_LINE}."
        )
    lines = ((f"{item}:{n}", line) for n, line in enumerate(file.stream(), 1))
    return (Example("", checked_text(line, place), place=place) for place, line in lines)


def _own_id(row: rows.Row) -> Id:
    name = row.chosen.others.get("id")
    return (
        identifier(row.cells, name, row.place) if name and row.cells[name] not in ("", None) else ""
    )


def read_photos(
    inputs: Sequence[Path],
    images: Path | None,
    reading: Reading = USUAL,
    notes: list[str] | None = None,
) -> list[Example]:
    """In the order given. An id is a table's own, the file name or, where names clash, the path."""
    if images and not any(_names_images(path, reading) for path in inputs):
        raise InputError(
            "--images says where the photos of a list or table are, and none was given."
        )
    found = [pair for path in inputs for pair in _photos(path, images, reading, notes)]
    photos = {photo for _, photo in found}
    clash = len({photo.name for photo in photos}) < len(photos)
    return [
        Example((photo.as_posix() if clash else photo.name) if key is None else key, photo)
        for key, photo in found
    ]


def read_features(
    inputs: Sequence[Path], features: Path | None, reading: Reading, notes: list[str] | None = None
) -> list[Example]:
    """Folders, archives and files of features, or lists and tables of the images in `features`."""
    if bool(features) != any(_names_images(path, reading) for path in inputs):
        raise InputError(
            "--features says where the images of a list or table are. Give both or neither."
        )
    finder, examples = ArrayFinder(features) if features else None, []
    for path in inputs:
        if not (finder and _names_images(path, reading)):
            examples += [
                Example(as_id(name_of(array)), array) for array in ArrayReader().sources(path)
            ]
            continue
        for key, name, place in _named_images(path, reading, notes):
            if not (source := finder.find(name, place) or finder.find(str(key), place)):
                raise InputError(f"{place}: {features} has no image {name}. Correct it.")
            examples.append(Example(as_id(name_of(source)) if key is None else key, source))
    return examples


def _names_images(path: Path, reading: Reading) -> bool:
    return path.suffix.lower() == ".txt" or is_table(path, reading)


def _named_images(
    path: Path, reading: Reading, notes: list[str] | None
) -> list[tuple[Id | None, str, str]]:
    """Each one's id, if the file gives one, its name and its place. A table names each once."""
    file = TextFile(path, reading.encoding, notes)
    columns = replace(reading.columns, needs_target=not is_table(path, reading))
    entries = read_keyed(file, columns)
    if entries is None and is_table(path, reading):
        raise rows.no_table(file, columns)
    found: list[tuple[Id | None, str, str]]
    if entries is None:
        found = [(None, name, f"{path}:{number}") for number, name in file.numbered_lines()]
    else:
        found = list({e.name: (e.id, e.name, e.place) for e in entries}.values())
    if not found:
        raise InputError(f"{path}: names no photos. Write one on each line.")
    return found


def _photos(
    path: Path, images: Path | None, reading: Reading, notes: list[str] | None
) -> Iterator[tuple[Id | None, Path]]:
    if path.is_dir():
        if not (photos := list(photos_under(path))):
            raise InputError(f"{path}: holds no photos ({', '.join(SUFFIXES)}). Check the path.")
        yield from ((None, photo) for photo in photos)
    elif not path.is_file():
        raise InputError(f"{path}: no such photo, folder or list. Check the path.")
    elif _names_images(path, reading):
        finder = PhotoFinder(images or find_layout(path, reading, alone=True).root)
        for key, name, place in _named_images(path, reading, notes):
            photo = finder.find(name, place, None if images else path.parent) or Path(name)
            if not os.path.isfile(photo):  # noqa: PTH113  # Path's would raise on a long name.
                raise InputError(
                    f"{place}: no photo {name} in {finder.folder}. Correct it, or use --images."
                )
            yield key, photo
    else:
        yield None, path
