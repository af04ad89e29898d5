"""Inputs with no references, for a reward that needs none: prompts, or photos alone."""

from collections.abc import Collection
from pathlib import Path

from seqcritic.errors import InputError, NoReferences, some
from seqcritic.formats.captions import Columns, checked_text, read_records, split_named
from seqcritic.formats.example import Example, Id
from seqcritic.formats.files import TextFile
from seqcritic.formats.inputs import read_photos
from seqcritic.formats.layouts import find_layout
from seqcritic.formats.pairs import for_text
from seqcritic.formats.photos import PhotoFinder
from seqcritic.formats.splits import Dataset, Groups, complete_splits, split_of
from seqcritic.formats.tasks import CAPTIONS, Task


def load_unreferenced(
    data: Path,
    task: Task,
    images: Path | None,
    source: str | None,
    *,
    encoding: str = "utf-8",
    split_seed: int = 0,
    not_held_out: Collection[Id] = (),
) -> Dataset:
    """A table with a column of inputs, a .txt file with one on each line, or a folder of photos."""
    groups: Groups = {}
    try:
        layout = find_layout(data)
    except NoReferences:
        if task is not CAPTIONS:
            raise
        for example in read_photos([data], images, encoding):
            groups.setdefault(split_of(example.photo.parent.relative_to(data)), []).append(example)
        notes = [f"Read the photos in {data}, with no references."]
        return complete_splits(data, groups, notes, task.item, split_seed, not_held_out)

    columns = Columns(source, alone=True)
    columns = columns if task is CAPTIONS else for_text(columns)
    finder = PhotoFinder(images or layout.root)
    for path, of_file in layout.files.items():
        file = TextFile(path, encoding)
        lines = ((f"{path}:{n}", {columns.usual_sources[0]: t}) for n, t in file.numbered_lines())
        # Excel saves "Unicode text" as .txt, with tabs.
        plain = file.suffix == ".txt" and not source and "\t" not in "".join(file.lines[:30])
        rows = lines if plain else read_records(file, columns)
        if rows is None:
            raise columns.no_header(file)
        for number, (place, row) in enumerate(rows, 1):
            name, _, others = columns.layout(tuple(row), place)
            text = checked_text(str(row[name] or ""), place)
            split = split_named(row[others["split"]], place) if "split" in others else of_file
            extra = {column: row[column] for column in others.values()}
            example = Example(f"{of_file}-{number}" if of_file else number, text, (), place, extra)
            if task is CAPTIONS:
                if not (photo := finder.find(text, place, path.parent)):
                    raise InputError(f"{place}: no photo {text} in {finder.folder}. Use --images.")
                example = Example(text, photo, (), place, extra)
            groups.setdefault(split, []).append(example)
    notes = [f"Read {some([path.name for path in layout.files])}, with no references."]
    return complete_splits(data, groups, notes, task.item, split_seed, not_held_out)
