"""Pairing outputs with their references, by id or by line, and never by luck."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from seqcritic.errors import InputError, some
from seqcritic.formats.captions import Columns, Entry, checked_caption, read_keyed
from seqcritic.formats.dataset import read_images
from seqcritic.formats.example import Id
from seqcritic.formats.files import TextFile
from seqcritic.formats.layouts import find_layout
from seqcritic.formats.photos import is_photo_name


@dataclass(frozen=True)
class Aligned:
    ids: list[Id]  # Line numbers for plain text.
    outputs: list[str]
    references: list[list[str]]
    available: int  # Items that have references, scored or not.


def align(outputs: Path, references: Sequence[Path], encoding: str = "utf-8") -> Aligned:
    file = TextFile(outputs, encoding)
    entries = _keyed(file)
    if not (file.lines if entries is None else entries):
        raise InputError(f"{outputs}: holds no outputs. Check that it is the right file.")
    if entries is None:
        return _by_line(file, [TextFile(path, encoding) for path in references])

    items: dict[Id, Entry] = {}
    for path in references:
        for _, entry in read_images(find_layout(path), Columns(), encoding):
            if entry.captions and (first := items.setdefault(entry.id, entry)) is not entry:
                if path.is_dir():
                    raise InputError(f"{path}: two files use the id {entry.id}. Give one of them.")
                first.captions += entry.captions
    return _by_id(entries, items)


def _keyed(file: TextFile) -> list[Entry] | None:
    entries = read_keyed(file, Columns())
    if entries is None and file.suffix in (".csv", ".tsv") and file.lines:
        raise Columns().not_found(f"{file.path}:1", [file.lines[0]])
    return entries


def _by_line(outputs: TextFile, references: list[TextFile]) -> Aligned:
    for file in references:
        if _keyed(file) is not None:
            raise InputError(
                f"{outputs.path} has no ids, so its lines cannot be matched with the images of "
                f"{file.path}. Write the outputs as JSON, as generate --out x.json does."
            )
        if len(file.lines) != len(outputs.lines):
            raise InputError(
                f"{outputs.path} has {len(outputs.lines):,} lines and {file.path} has "
                f"{len(file.lines):,}. They must match line for line."
            )
    texts, *columns = (
        [checked_caption(line, f"{file.path}:{n}") for n, line in enumerate(file.lines, 1)]
        for file in (outputs, *references)
    )
    # An item with fewer references than there are files leaves its line empty in the others.
    groups = [list(filter(None, row)) for row in zip(*columns, strict=True)]
    if [] in groups:
        raise references[0].error(groups.index([]) + 1, "this line has no reference. Write one.")
    return Aligned(list(range(1, len(texts) + 1)), texts, groups, len(texts))


def _by_id(entries: list[Entry], items: dict[Id, Entry]) -> Aligned:
    aliases = defaultdict(list)
    if any(entry.id not in items for entry in entries):
        for item in items.values():
            for alias in {_alias(item.id), _alias(item.name)}:
                aliases[alias].append(item)

    matched: dict[Id, Entry] = {}
    unmatched = []
    for entry in entries:
        found = [items[entry.id]] if entry.id in items else aliases.get(_alias(entry.id), [])
        if not found:
            unmatched.append(entry)
        elif len(found) > 1:
            raise InputError(
                f"{entry.place}: {entry.id} could be any of {some([f.id for f in found])}. "
                "Write the id as the references do."
            )
        elif len(entry.captions) != 1 or matched.setdefault(found[0].id, entry) is not entry:
            raise InputError(
                f"{entry.place}: {entry.id} needs exactly one output. Remove the duplicates."
            )
    if unmatched:
        raise InputError(
            f"{unmatched[0].place}: {len(unmatched):,} output(s) have no references: "
            f"{some([entry.id for entry in unmatched])}. The references have ids such as "
            f"{some(list(items)[:2])}. Check that --refs is the right file."
        )
    outputs = [entry.captions[0] for entry in matched.values()]
    return Aligned(list(matched), outputs, [items[key].captions for key in matched], len(items))


def _alias(name: Id) -> str:
    """42, 0042, 42.jpg and val/0042.jpg may all mean one image."""
    path = PurePosixPath(str(name).replace("\\", "/"))
    short = path.stem if is_photo_name(path.name) else str(name)
    return short.lstrip("0") if short.isdigit() else short
