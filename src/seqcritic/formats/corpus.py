"""Text data as it came: which task it is for, and its examples in splits."""

from collections.abc import Collection
from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats import conllu
from seqcritic.formats.captions import IMAGE_COLUMNS, Columns, read_keyed
from seqcritic.formats.example import Example, Id
from seqcritic.formats.files import TextFile, unzipped
from seqcritic.formats.layouts import NOT_DATA, SUFFIXES, find_layout
from seqcritic.formats.pairs import for_text, is_json_layout, read_pairs, text_rows
from seqcritic.formats.parallel import (
    check_words,
    files_by_suffix,
    one_for_each_split,
    read_by_split,
    read_parallel,
    read_sentences,
    split_of_file,
)
from seqcritic.formats.photos import is_photo_name, photos_under
from seqcritic.formats.splits import Dataset, Groups, complete_splits
from seqcritic.formats.tables import column_key
from seqcritic.formats.tasks import CAPTIONS, PARSING, TEXT, WORD_ORDERING, Task


def task_of(data: Path, columns: Columns, encoding: str) -> Task:
    """Captions, unless the data shows otherwise; its reader then says what is wrong."""
    if _is_parallel(data, columns):
        return TEXT
    if _treebank_files(data):
        return PARSING
    try:
        layout = find_layout(data)
    except InputError:
        found = files_by_suffix(data).values()
        training = [paths for paths in found if "train" in map(split_of_file, paths)]
        languages = [paths for paths in training if not is_photo_name(paths[0].name)]
        return TEXT if len(languages) > 1 and not _has_tables(data) else CAPTIONS
    try:
        file = TextFile(next(iter(layout.files)), encoding)
        if is_json_layout(file):
            return CAPTIONS
        if (rows := text_rows(file, columns)) is None:
            plain = file.suffix == ".txt" and len(layout.files) > 1 and columns == Columns()
            return WORD_ORDERING if plain and read_keyed(file, columns) is None else CAPTIONS
        place, row = next(rows)
        source, _, others = for_text(columns).layout(tuple(row), place)
    except (InputError, StopIteration):
        return CAPTIONS
    value = str(row[source])
    if is_photo_name(value) or (not columns.source and others.keys() & set(IMAGE_COLUMNS[:-1])):
        return CAPTIONS
    # One word may be a photo's name without its extension.
    named = column_key(source) in IMAGE_COLUMNS
    return CAPTIONS if " " not in value and (named or any(photos_under(layout.root))) else TEXT


def load_corpus(
    data: Path,
    task: Task,
    columns: Columns | None = None,
    *,
    encoding: str = "utf-8",
    split_seed: int = 0,
    not_held_out: Collection[Id] = (),
) -> Dataset:
    columns = columns or Columns()
    notes: list[str] = []
    if not data.exists():
        raise InputError(f"{data}: no such file or folder. Check the path.")
    if task is not TEXT and columns != Columns():
        raise InputError(f"--source and --target have no effect on {task.name}. Leave them out.")
    if task is PARSING:
        groups = _read_treebank(data, encoding, notes)
    elif task is WORD_ORDERING:
        groups = read_sentences(data, encoding, notes)
    elif _is_parallel(data, columns) or not _has_tables(data):
        groups = read_parallel(data, columns, encoding, notes)
    else:
        groups = _read_tables(data, columns, encoding, notes)
    for examples in groups.values() if task.constrained else ():
        check_words(examples)
    return complete_splits(data, groups, notes, task.item, split_seed, not_held_out)


def corpus_files(data: Path, task: Task, columns: Columns) -> list[Path]:
    """The parallel files, sentences or trees that the data holds. None for tables."""
    if task is CAPTIONS or (task is TEXT and not _is_parallel(data, columns)):
        return []
    found, names = files_by_suffix(data), [columns.source or task.suffix, *columns.targets]
    each = [found.get(name.lower().lstrip("."), []) for name in names]
    stems = {unzipped(path).stem for path in one_for_each_split(each[0], []).values()}
    return [data, *(path for paths in each for path in paths if unzipped(path).stem in stems)]


def _is_parallel(data: Path, columns: Columns) -> bool:
    return bool(columns.source and columns.source.lower().lstrip(".") in files_by_suffix(data))


def _has_tables(data: Path) -> bool:
    paths = [data] if data.is_file() else [*data.glob("*"), *data.glob("*/*")]
    names = [unzipped(path) for path in paths if not NOT_DATA.match(path.name)]
    return any(name.suffix.lower() in SUFFIXES for name in names)


def _treebank_files(data: Path) -> list[Path]:
    if not data.is_dir() and unzipped(data).suffix.lower() != conllu.SUFFIX:
        return []
    return files_by_suffix(data).get(conllu.SUFFIX[1:], [])


def _read_treebank(data: Path, encoding: str, notes: list[str]) -> Groups:
    def read(path: Path, split: str | None) -> list[Example]:
        return conllu.read_conllu(TextFile(path, encoding), f"{split}-" if split else "")

    if not (files := _treebank_files(data)):
        raise InputError(f"{data}: found no .conllu file. Give a treebank's folder.")
    return read_by_split(files, notes, read)


def _read_tables(data: Path, columns: Columns, encoding: str, notes: list[str]) -> Groups:
    files = find_layout(data).files
    groups: Groups = {}
    for path, of_file in files.items():
        prefix = f"{of_file}-" if of_file else ""
        for split, example in read_pairs(TextFile(path, encoding), columns, prefix):
            groups.setdefault(split or of_file, []).append(example)
    notes.append(f"Read {some([path.name for path in files])}.")
    return groups
