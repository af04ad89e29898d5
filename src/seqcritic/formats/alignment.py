"""Pairing outputs with their references, by id, by source or by line, and never by luck."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats import conllu
from seqcritic.formats.example import Id
from seqcritic.formats.files import TextFile
from seqcritic.formats.layouts import USUAL, Reading
from seqcritic.formats.references import open_references, refuse_unread
from seqcritic.formats.results import read_results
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


def align(
    outputs: Path,
    references: Sequence[Path],
    reading: Reading = USUAL,
    output: str | None = None,  # The outputs' column.
    split: str | None = None,  # Of the references.
) -> Aligned:
    notes: list[str] = []
    file, columns = TextFile(outputs, reading.encoding, notes), reading.columns
    said = {"--target": columns.targets, "--split": split, "--separate-rows": reading.separate_rows}
    if file.suffix == conllu.SUFFIX:
        refuse_unread("trees", said | {"--source": columns.source, "--output": output})
        return replace(_by_sentence(file, references), files=[outputs, *references])
    if not references:  # For a metric that needs none.
        refuse_unread("outputs without references", said)
        found = read_results(file, columns.source, output)
        ids = found.ids or list(range(1, len(found.texts) + 1))
        return Aligned(ids, found.texts, [[] for _ in ids], found.names or [], [outputs], notes)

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
    return Aligned(
        ids=[item.id for item in items],
        outputs=[item.output for item in items],
        references=[list(filter(None, item.references)) or [""] for item in items],
        names=[item.name for item in items if item.name],
        files=[outputs, *gold.files],
        notes=notes,
    )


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
    trees = [example.references[0] for example in found]
    return Aligned([e.id for e in gold], trees, [list(e.references) for e in gold], task=PARSING)
