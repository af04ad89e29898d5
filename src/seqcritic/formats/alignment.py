"""Pairing outputs with their references, by id or by line, and never by luck."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats.captions import Columns, Entry, read_keyed
from seqcritic.formats.conllu import SUFFIX as CONLLU
from seqcritic.formats.conllu import read_conllu
from seqcritic.formats.dataset import read_images
from seqcritic.formats.example import Id
from seqcritic.formats.files import TextFile
from seqcritic.formats.layouts import find_layout
from seqcritic.formats.pairs import for_text, is_json_layout, read_pairs, text_rows
from seqcritic.formats.parallel import checked_lines, matching_lines
from seqcritic.formats.photos import alias
from seqcritic.formats.tasks import CAPTIONS, PARSING, Task


@dataclass(frozen=True)
class Aligned:
    ids: list[Id]  # Line numbers for plain text.
    outputs: list[str]
    references: list[list[str]]
    names: list[str] = field(default_factory=list)  # Of the photos, where the files give them.
    files: list[Path] = field(default_factory=list)  # All that were read.
    notes: list[str] = field(default_factory=list)
    task: Task = CAPTIONS  # Whose metrics are the default.


def align(outputs: Path, references: Sequence[Path], encoding: str = "utf-8") -> Aligned:
    file = TextFile(outputs, encoding)
    if file.suffix == CONLLU:
        return replace(_by_sentence(file, references), files=[outputs, *references])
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
    if len(references) == 1 and _holds_pairs(references[0]):
        return _by_row(outputs, references[0])
    for file in references:
        if file.suffix == CONLLU:
            raise InputError(f"{file.path} holds trees. Give the outputs as a .conllu file too.")
        if _keyed(file) is not None:
            raise InputError(
                f"{outputs.path} has no ids, so its lines cannot be matched with the images of "
                f"{file.path}. Write the outputs as JSON, as generate --out x.json does."
            )
    texts, *columns = (
        matching_lines([outputs, *references]) if references else [checked_lines(outputs)]
    )
    # An item with fewer references than there are files leaves its line empty in the others.
    groups = [list(filter(None, row[1:])) for row in zip(texts, *columns, strict=True)]
    for number, (text, group) in enumerate(zip(texts, groups, strict=True), 1):
        if references and not group and text:
            raise references[0].error(number, "this line has no reference. Write one.")
        if references and not group:  # An empty line in, and an empty line out.
            group.append("")
    return Aligned(list(range(1, len(texts) + 1)), texts, groups)


def _holds_pairs(file: TextFile) -> bool:
    if is_json_layout(file):
        return False
    _, row = next(text_rows(file, Columns()) or iter([]), ("", {}))
    return for_text(Columns()).find(list(row)) is not None


def _by_row(outputs: TextFile, table: TextFile) -> Aligned:
    groups = [list(example.references) for _, example in read_pairs(table, Columns())]
    texts = checked_lines(outputs)
    if len(texts) < len(groups) or any(texts[len(groups) :]):
        raise InputError(
            f"{outputs.path} has {len(texts):,} lines and {table.path} has {len(groups):,} rows. "
            "Give one output for each row."
        )
    return Aligned(list(range(1, len(groups) + 1)), texts[: len(groups)], groups)


def _by_sentence(outputs: TextFile, references: Sequence[Path]) -> Aligned:
    if len(references) != 1:
        raise InputError(f"{outputs.path} holds trees. Give one .conllu file with --refs.")
    found, gold = read_conllu(outputs), read_conllu(TextFile(references[0], outputs.encoding))
    for ours, theirs in zip(found, gold, strict=False):
        if ours.source != theirs.source:
            raise InputError(
                f"{ours.place}: this sentence has other words than {theirs.place}. Parse that file."
            )
    if len(found) != len(gold):
        raise InputError(
            f"{outputs.path} has {len(found):,} sentences and {references[0]} has {len(gold):,}. "
            "They must match."
        )
    trees = [example.references[0] for example in found]
    return Aligned([e.id for e in gold], trees, [list(e.references) for e in gold], task=PARSING)


def _by_id(entries: list[Entry], items: dict[Id, Entry]) -> Aligned:
    aliases = defaultdict(list)
    if any(entry.id not in items for entry in entries):
        for item in items.values():
            for key in {alias(item.id), alias(item.name)}:
                aliases[key].append(item)

    matched: dict[Id, Entry] = {}
    unmatched = []
    for entry in entries:
        found = [items[entry.id]] if entry.id in items else aliases.get(alias(entry.id), [])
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
