"""Pairing outputs with their references, by id, by source or by line, and never by luck."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats import conllu
from seqcritic.formats.example import Id
from seqcritic.formats.layouts import USUAL, Reading
from seqcritic.formats.outputs import CAPTION_KEYS, TEXT_KEYS, Row
from seqcritic.formats.references import Item, open_references, refuse_unread
from seqcritic.formats.results import Results, read_results
from seqcritic.io.text import TextFile


@dataclass(frozen=True)
class Aligned:
    items: list[Item]  # For plain text, their ids are line numbers.
    files: list[Path] = field(default_factory=list)  # All that were read.
    notes: list[str] = field(default_factory=list)
    are_trees: bool = False

    @property
    def ids(self) -> list[Id]:
        return [item.id for item in self.items]

    @property
    def outputs(self) -> list[str]:
        return [item.output for item in self.items]

    @property
    def references(self) -> list[Sequence[str]]:
        return [item.references for item in self.items]

    def rows(self) -> list[Row]:
        keys = TEXT_KEYS if self.are_trees else CAPTION_KEYS
        return [dict(zip(keys, item, strict=False)) for item in self.items]

    def paired_with(self, other: Aligned) -> tuple[Aligned, list[str]]:
        """With both systems' files and notes; and the other's outputs, in this one's order."""
        if unpaired := sorted(set(self.ids) ^ set(other.ids), key=str):
            raise InputError(
                f"{len(unpaired):,} item(s) have an output from one system only: {some(unpaired)}. "
                "Give both systems' outputs for the same items."
            )
        outputs = {item.id: item.output for item in other.items}
        both = replace(self, files=self.files + other.files, notes=self.notes + other.notes)
        return both, [outputs[key] for key in self.ids]


def align(
    outputs: Path,
    references: Sequence[Path],
    reading: Reading = USUAL,
    output: str | None = None,  # The outputs' column.
    split: str | None = None,  # Of the references.
    photos: bool = False,  # Whether outputs without references are of photos.
) -> Aligned:
    notes: list[str] = []
    file, columns = TextFile(outputs, reading.encoding, notes), reading.columns
    said = {"--target": columns.targets, "--split": split, "--separate-rows": reading.separate_rows}
    if file.suffix == conllu.SUFFIX:
        refuse_unread("trees", said | {"--source": columns.source, "--output": output})
        return replace(_by_sentence(file, references), files=[outputs, *references])
    if not references:  # For a metric that needs none.
        refuse_unread("outputs without references", said)
        return Aligned(
            _unreferenced(read_results(file, columns.source, output, not photos)), [outputs], notes
        )

    gold = open_references(references, reading, split, notes)
    try:
        items = gold.match(read_results(file, columns.source, output, gold.has_source_texts))
    except InputError as error:  # Rows that were left out may be why the rest do not match.
        skipped = [note for note in notes if "bad row(s)" in note]
        raise InputError("\n".join([str(error), *skipped])) from None
    if empty := [item.id for item in items if item.output and not any(item.references)]:
        notes.append(
            f"{len(empty):,} item(s) have an empty reference, and are scored against that: "
            f"{some(empty)}."
        )
    for place, item in enumerate(items):
        if not (item.references and all(item.references)):
            items[place] = item._replace(references=list(filter(None, item.references)) or [""])
    return Aligned(items, [outputs, *gold.files], notes)


def _unreferenced(found: Results) -> list[Item]:
    ids = found.ids or range(1, len(found.texts) + 1)
    rows = zip(
        ids, found.texts, found.names or repeat(""), found.sources or repeat(None), strict=False
    )
    return [Item(key, text, (), name, source) for key, text, name, source in rows]


def _by_sentence(outputs: TextFile, references: Sequence[Path]) -> Aligned:
    if len(references) != 1:
        raise InputError(f"{outputs.path} holds trees. Give one .conllu file with --refs.")
    found = conllu.read_conllu(outputs)
    gold = conllu.read_conllu(TextFile(references[0], outputs.encoding))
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
    pairs = zip(gold, found, strict=True)
    items = [Item(e.id, tree.references[0], e.references, source=e.text) for e, tree in pairs]
    return Aligned(items, are_trees=True)
