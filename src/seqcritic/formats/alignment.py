"""Pairing outputs with their references, by id or by line, and never by luck."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
    names: list[str] = field(default_factory=list)  # Of the photos, where the files give them.
    files: list[Path] = field(default_factory=list)  # All that were read.
    notes: list[str] = field(default_factory=list)


def align(outputs: Path, references: Sequence[Path], encoding: str = "utf-8") -> Aligned:
    file = TextFile(outputs, encoding)
    entries = _keyed(file)
    if not (file.lines if entries is None else entries):
        raise InputError(f"{outputs}: holds no outputs. Check that it is the right file.")
    if entries is None:
        aligned = _by_line(file, [TextFile(path, encoding) for path in references])
    elif references:
        aligned = _by_id(entries, _items(references, encoding))
    else:  # For a metric that needs none.
        aligned = _by_id(entries, {e.id: Entry(e.id, e.name, [], e.place) for e in entries})
    read = [path for given in references for path in find_layout(given).files]
    return replace(aligned, files=[outputs, *read])


def read_references(path: Path, encoding: str) -> list[list[str]]:
    """Each item's references. In plain text, a line is an item."""
    if path.is_file() and path.suffix.lower() != ".json":
        file = TextFile(path, encoding)
        if file.text.strip() and _keyed(file) is None:
            return [[line] for _, line in file.numbered_lines()]
    return [entry.captions for entry in _items([path], encoding).values()]


def _items(references: Sequence[Path], encoding: str) -> dict[Id, Entry]:
    items: dict[Id, Entry] = {}
    for path in references:
        layout = find_layout(path, siblings=False)
        for _, entry in read_images(layout, Columns(), encoding):
            if entry.captions and (first := items.setdefault(entry.id, entry)) is not entry:
                if len(layout.files) > 1:
                    raise InputError(f"{path}: two files use the id {entry.id}. Give one of them.")
                first.captions += entry.captions
    return items


def _keyed(file: TextFile) -> list[Entry] | None:
    entries = read_keyed(file, Columns())
    if entries is None and file.suffix in (".csv", ".tsv") and file.lines:
        raise Columns().not_found(f"{file.path}:1", [file.lines[0]])
    return entries


def _by_line(outputs: TextFile, references: list[TextFile]) -> Aligned:
    # Empty lines past the end of every file's text are an editor's, not items.
    files = [outputs, *references]
    count = max(number for file in files for number, _ in [(0, ""), *file.numbered_lines()])
    count = count if references else len(outputs.lines)
    for file in references:
        if _keyed(file) is not None:
            raise InputError(
                f"{outputs.path} has no ids, so its lines cannot be matched with the images of "
                f"{file.path}. Write the outputs as JSON, as generate --out x.json does."
            )
        if min(len(file.lines), len(outputs.lines)) < count:
            raise InputError(
                f"{outputs.path} has {len(outputs.lines):,} lines and {file.path} has "
                f"{len(file.lines):,}. They must match line for line."
            )
    texts, *columns = (
        [checked_caption(line, f"{file.path}:{n}") for n, line in enumerate(file.lines[:count], 1)]
        for file in files
    )
    # An item with fewer references than there are files leaves its line empty in the others.
    groups = [list(filter(None, row[1:])) for row in zip(texts, *columns, strict=True)]
    if references and [] in groups:
        raise references[0].error(groups.index([]) + 1, "this line has no reference. Write one.")
    return Aligned(list(range(1, len(texts) + 1)), texts, groups)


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
    covered = [items[key] for key in matched]
    note = f"The outputs cover {len(covered):,} of the {len(items):,} items that have references."
    return Aligned(
        list(matched),
        outputs,
        [item.captions for item in covered],
        names=[item.name for item in covered],
        notes=[note] if len(covered) < len(items) else [],
    )


def _alias(name: Id) -> str:
    """42, 0042, 42.jpg and val/0042.jpg may all mean one image."""
    path = PurePosixPath(str(name).replace("\\", "/"))
    short = path.stem if is_photo_name(path.name) else str(name)
    return short.lstrip("0") if short.isdigit() else short
