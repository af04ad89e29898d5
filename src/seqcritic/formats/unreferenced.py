"""Inputs with no references, for a reward that needs none: prompts, or photos alone."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from seqcritic.errors import InputError, NoReferences
from seqcritic.formats.cells import identifier
from seqcritic.formats.columns import WHOLE_LINE
from seqcritic.formats.example import Example, row_id
from seqcritic.formats.inputs import read_photos
from seqcritic.formats.layouts import USUAL, Reading, find_layout
from seqcritic.formats.pairs import input_of
from seqcritic.formats.rows import Row, Table, no_table, open_table
from seqcritic.formats.splits import Groups, Unsplit, split_of
from seqcritic.io.images import PhotoFinder
from seqcritic.io.text import TextFile


def read_unreferenced(
    data: Path, photos: bool, reading: Reading = USUAL, images: Path | None = None
) -> Unsplit:
    """A table with a column of inputs, a .txt file with one on each line, or a folder of photos."""
    groups: Groups = {}
    item = "image" if photos else "input"
    try:
        layout = find_layout(data, reading)
    except NoReferences:
        if not photos:
            raise
        for example in read_photos([data], images, reading):
            groups.setdefault(split_of(example.photo.parent.relative_to(data)), []).append(example)
        return Unsplit(data, groups, [f"Read the photos in {data}, with no references."], item)

    finder, notes = PhotoFinder(images or layout.root), list(layout.notes)
    counts: Counter[str | None] = Counter()

    def parse(row: Row, near: Path, split: str | None) -> tuple[str | None, Example]:
        counts[split] += 1  # On through a split's shards.
        if not photos:
            return row.split or split, input_of(row, row_id(split, counts[split]))
        name = str(identifier(row.cells, row.chosen.sources[0], row.place))
        if not (photo := finder.find(name, row.place, near)):
            raise InputError(f"{row.place}: no photo {name} in {finder.folder}. Use --images.")
        return row.split or split, Example(name, photo, (), row.place, row.other_cells)

    for path, of_file in layout.files.items():
        table = _table(TextFile(path, reading.encoding, notes), photos, reading)
        for split, example in table.read(partial(parse, near=path.parent, split=of_file), True):
            groups.setdefault(split, []).append(example)
    return Unsplit(data, groups, [*notes, "The data has no references."], item)


def _table(file: TextFile, photos: bool, reading: Reading) -> Table:
    columns = replace(reading.columns, needs_target=False)
    columns = replace(columns if photos else columns.for_text(), usual_targets=())
    # Excel saves "Unicode text" as .txt, with tabs.
    plain = file.suffix == ".txt" and not columns.source and "\t" not in "".join(file.lines[:30])
    if plain or columns.source == WHOLE_LINE:
        rows = ((f"{file.path}:{n}", {WHOLE_LINE: text}) for n, text in file.numbered_lines())
        return Table(
            file, replace(columns, source=WHOLE_LINE), rows, "read an input from each line."
        )
    if not (table := open_table(file, columns)):
        raise no_table(file, columns)
    return table
