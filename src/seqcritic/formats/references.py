"""The references that outputs are scored against: of images, of source texts, or line by line."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from seqcritic.errors import InputError, some
from seqcritic.formats import conllu, rows
from seqcritic.formats.captions import Entry, read_keyed
from seqcritic.formats.cells import texts_of
from seqcritic.formats.columns import WHOLE_LINE
from seqcritic.formats.corpus import DataKind, corpus_files, is_parallel, kind_of, read_corpus
from seqcritic.formats.dataset import read_images
from seqcritic.formats.example import SPLIT_NAMES, Id
from seqcritic.formats.layouts import Reading, find_layout
from seqcritic.formats.lines import all_hold_tabs, checked_lines, common_length, keyed_lines
from seqcritic.formats.matching import match_images, match_texts
from seqcritic.formats.pairs import first_source
from seqcritic.formats.results import Results
from seqcritic.io import spreadsheets
from seqcritic.io.text import TextFile


class Item(NamedTuple):
    id: Id
    output: str
    references: Sequence[str]
    name: str = ""  # Of its photo.
    source: str | None = None  # Its input, if that is a text.
    columns: Mapping[str, Any] = {}


@dataclass
class References:
    paths: Sequence[Path]
    reading: Reading
    split: str | None
    notes: list[str]

    has_source_texts = False

    @property
    def files(self) -> list[Path]:
        files: list[Path] = []
        for path in self.paths:
            if is_parallel(path, self.reading.columns):
                files += corpus_files(path, self.reading)
            else:
                files += find_layout(path, self.reading, alone=True).files
        return files

    def match(self, found: Results) -> list[Item]:
        """The items that there are outputs for."""
        raise NotImplementedError

    def of_all_items(self) -> list[Sequence[str]]:
        raise NotImplementedError

    def _chosen_split(self, among: Collection[str | None]) -> str:
        if not (name := SPLIT_NAMES.get(str(self.split).lower())) or name not in among:
            known = some(sorted(filter(None, among)))
            remedy = f"Choose from {known}." if known else "Leave out --split."
            raise InputError(f"{self.paths[0]} has no {self.split} split. {remedy}")
        return name


class OfImages(References):
    def match(self, found: Results) -> list[Item]:
        refuse_unread("captions", {"--separate-rows": self.reading.separate_rows})
        items = self._items()
        if found.ids is None:
            raise InputError(
                f"{found.path} has no ids, so its lines cannot be matched with the images of "
                f"{self.paths[0]}. Write the outputs as JSON, each with its image_id."
            )
        pairs = zip(match_images(found, items, self.notes), found.texts, strict=True)
        found_items = [Item(e.id, text, e.captions, e.name, None, e.columns) for e, text in pairs]
        if bare := [item.id for item in found_items if not item.references]:
            self.notes.append(
                f"Left out {len(bare):,} output(s) whose images have no caption: {some(bare)}."
            )
        return [item for item in found_items if item.references]

    def of_all_items(self) -> list[Sequence[str]]:
        return [entry.captions for entry in self._items().values() if entry.captions]

    def _items(self) -> dict[Id, Entry]:
        items: dict[Id, Entry] = {}
        for path in self.paths:
            layout = find_layout(path, self.reading, alone=not self.split)
            for _, entry in read_images(layout, self.reading, self.notes):
                if (first := items.setdefault(entry.id, entry)) is not entry:
                    if len(layout.files) > 1:
                        raise InputError(
                            f"{path}: two files use the id {entry.id}. Give one of them."
                        )
                    first.captions += entry.captions
        if not self.split:
            return items
        name = self._chosen_split({entry.split for entry in items.values()})
        return {key: entry for key, entry in items.items() if entry.split == name}


class OfTexts(References):
    has_source_texts = True

    def match(self, found: Results) -> list[Item]:
        items: dict[Id, Item] = {}
        for number, path in enumerate(self.paths):
            data = read_corpus(path, replace(self.reading, separate_rows=True), alone=True)
            self.notes += data.notes
            groups = data.groups
            if self.split:
                groups = {(name := self._chosen_split(groups)): groups[name]}
            pairs = match_texts(found, groups, path, self.reading.separate_rows, self.notes)
            group = {
                e.id: Item(e.id, text, e.references, "", e.text, e.columns) for e, text in pairs
            }
            if number and [i.output for i in group.values()] != [i.output for i in items.values()]:
                raise InputError(f"{path} has other rows than {self.paths[0]}. Give one of them.")
            for (key, item), more in zip(list(items.items()), group.values(), strict=False):
                items[key] = item._replace(references=[*item.references, *more.references])
            items = items or group
        return list(items.values())

    def of_all_items(self) -> list[Sequence[str]]:
        groups = read_corpus(self.paths[0], self.reading, alone=True).groups
        return [example.references for group in groups.values() for example in group]


class OfLines(References):
    """An item with fewer references than there are files leaves its line empty in the others."""

    has_source_texts = True  # So that outputs may have theirs beside them.

    def match(self, found: Results) -> list[Item]:
        said = {"--split": self.split, "--separate-rows": self.reading.separate_rows}
        refuse_unread("references without sources", said)
        columns = [(path, self._lines(path)) for path in self.paths]
        if keyed := self._keyed([lines for _, lines in columns]):
            if found.ids is None or not keyed.keys() >= set(found.ids):
                raise _ids_on_one_side(self.paths[0], found.path)
            self.notes.append(f"{self.paths[0].name}: read an id and a reference from each line.")
            pairs = zip(match_images(found, keyed, self.notes), found.texts, strict=True)
            return [Item(entry.id, text, entry.captions) for entry, text in pairs]
        if found.ids not in (None, list(range(1, len(found.texts) + 1))):
            raise _ids_on_one_side(found.path, self.paths[0])
        for path, lines in columns:
            if all_hold_tabs([" ".join(group) for group in lines]):
                self.notes.append(
                    f"{path.name}: every line holds a tab, and was read as one reference. If "
                    "those are two, give --target 1 --target 2."
                )
        count = common_length([(found.path, found.texts), *columns])
        return [
            Item(
                n + 1,
                found.texts[n],
                [text for _, lines in columns for text in lines[n]],
                source=found.sources[n] if found.sources else None,
            )
            for n in range(count)
        ]

    def of_all_items(self) -> list[Sequence[str]]:
        return list(filter(None, self._lines(self.paths[0])))

    def _lines(self, path: Path) -> list[list[str]]:
        """Each line's references, with none for an empty one."""
        file = TextFile(path, self.reading.encoding, self.notes)
        if table := _table_of_references(file, self.reading):
            cells = table.read(
                lambda row: [
                    t for n in row.chosen.targets for t in texts_of(row.cell(n), row.place)
                ],
                lenient=False,
            )
        elif file.suffix == ".json":
            cells = (
                texts_of(line_texts, f"{path}: [{n}]") for n, line_texts in enumerate(file.json())
            )
        else:
            cells = ([line] for line in checked_lines(file))
        return [list(filter(None, line_texts)) for line_texts in cells]

    def _keyed(self, columns: Sequence[list[list[str]]]) -> dict[Id, Entry]:
        """Empty unless every line of every file opens with an id."""
        items: dict[Id, Entry] = {}
        for lines in () if self.reading.columns.targets else columns:
            if any(texts[1:] for texts in lines) or not (
                keyed := keyed_lines(["".join(texts) for texts in lines])
            ):
                return {}
            for key, text in keyed.items():
                items.setdefault(key, Entry(key, str(key), [], "")).captions.append(text)
        return items


def open_references(
    paths: Sequence[Path], reading: Reading, split: str | None, notes: list[str]
) -> References:
    kind, *others = {_kind_of(path, reading) for path in paths}
    if others:
        raise InputError(f"{some(paths)} differ in their layout. Give references in one.")
    return kind(paths, reading, split, notes)


def refuse_unread(what: str, said: Mapping[str, object]) -> None:
    if unread := [option for option, value in said.items() if value]:
        raise InputError(f"{unread[0]} has no effect on {what}. Leave it out.")


def _kind_of(path: Path, reading: Reading) -> type[References]:
    columns = reading.columns
    if is_parallel(path, columns):
        return OfTexts
    if path.is_dir() and kind_of(path, reading) is DataKind.PAIRS:
        return OfTexts
    if not path.is_file():
        return OfImages
    file = TextFile(path, reading.encoding)
    if file.suffix == conllu.SUFFIX:
        raise InputError(f"{path} holds trees. Give the outputs as a .conllu file too.")
    if first_source(file, columns) is not None:
        return OfTexts
    if columns.source or (file.suffix == ".json" and file.opening.startswith("{")):
        return OfImages
    if columns.targets == (WHOLE_LINE,) or _table_of_references(file, reading):
        return OfLines
    if columns.named or file.suffix in set(rows.SUFFIXES) - {spreadsheets.SUFFIX, ".json"}:
        return OfImages
    return OfLines if read_keyed(file, columns, lenient=True) is None else OfImages


def _table_of_references(file: TextFile, reading: Reading) -> rows.Table | None:
    """One with no other column, which might have said that two rows are for one input."""
    columns = replace(reading.columns, needs_source=False)
    if not (table := rows.open_table(file, columns)) or not columns.fit(list(row := table.first())):
        return None
    chosen = columns.choose(tuple(row), str(file.path))
    by_number = all(name.isdecimal() for name in row)
    return table if by_number or not (chosen.sources or chosen.others) else None


def _ids_on_one_side(one: Path, other: Path) -> InputError:
    return InputError(
        f"The items of {one} have ids that {other} lacks. Give both the same ids, or neither any. "
        f"If those are just first words, give --target {WHOLE_LINE} --output {WHOLE_LINE}."
    )
