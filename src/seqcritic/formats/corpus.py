"""Text data as it came: which task it is for, and its examples in splits."""

from pathlib import Path

from seqcritic.errors import InputError, NoReferences
from seqcritic.formats import conllu
from seqcritic.formats.captions import read_keyed
from seqcritic.formats.columns import Columns
from seqcritic.formats.encodings import Encoding
from seqcritic.formats.example import Example, row_number
from seqcritic.formats.files import TextFile, unzipped
from seqcritic.formats.layouts import (
    NOT_DATA,
    SUFFIXES,
    USUAL,
    Layout,
    Reading,
    each_file,
    find_layout,
)
from seqcritic.formats.pairs import first_source, merged, merging_note, read_pairs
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
from seqcritic.formats.splits import Groups, Unsplit
from seqcritic.formats.tasks import CAPTIONS, PARSING, TEXT, WORD_ORDERING, Task


def task_of(data: Path, reading: Reading = USUAL) -> Task:
    """Captions, unless the data shows otherwise; its reader then says what is wrong."""
    if is_parallel(data, reading.columns):
        return TEXT
    if _treebank_files(data):
        return PARSING
    try:
        layout = find_layout(data, reading)
    except InputError:
        found = files_by_suffix(data).values()
        training = [paths for paths in found if "train" in map(split_of_file, paths)]
        languages = [paths for paths in training if not is_photo_name(paths[0].name)]
        return TEXT if len(languages) > 1 and not _has_tables(data) else CAPTIONS
    if layout.photos:
        return CAPTIONS
    file = TextFile(main_file(layout), reading.encoding)
    if (source := first_source(file, reading.columns)) is None:
        plain = file.suffix == ".txt" and len(layout.files) > 1 and not reading.columns.named
        return (
            WORD_ORDERING if plain and read_keyed(file, reading.columns, True) is None else CAPTIONS
        )
    # One word may be a photo's name without its extension.
    return CAPTIONS if " " not in source and any(photos_under(layout.root)) else TEXT


def main_file(layout: Layout) -> Path:
    """The one that shows what the data is. A test file may lack its references."""
    return min(
        layout.files, key=lambda path: (layout.files[path] != "train", layout.files[path] == "test")
    )


def read_corpus(data: Path, task: Task, reading: Reading = USUAL, alone: bool = False) -> Unsplit:
    """With `alone`, a table does not bring along the other splits beside it."""
    columns, encoding = reading.columns, reading.encoding
    notes: list[str] = []
    if not data.exists():
        raise InputError(f"{data}: no such file or folder. Check the path.")
    if task is not TEXT and columns.named:
        raise InputError(f"--source and --target have no effect on {task.name}. Leave them out.")
    if task is PARSING:
        groups = _read_treebank(data, encoding, notes)
    elif task is WORD_ORDERING:
        groups = read_sentences(data, encoding, notes)
    elif is_parallel(data, columns) or not _has_tables(data):
        groups = read_parallel(data, columns, encoding, notes, alone)
    else:
        groups = _read_tables(find_layout(data, reading, alone), reading, notes)
    for examples in groups.values() if task.constrained else ():
        check_words(examples)
    for name, examples in list(groups.items()):
        if not any(any(example.references) for example in examples):
            if name in (None, "train"):
                raise NoReferences(f"{data}: holds no references. Check the file and its columns.")
            notes.append(f"Left out the {name} split: it has no references.")
            del groups[name]
    if not groups:
        raise InputError(f"{data}: holds no inputs. Check that it is the right file.")
    if task is TEXT and not reading.separate_rows:
        groups = _merged(groups, notes)
    return Unsplit(data, groups, notes, task.item)


def _merged(groups: Groups, notes: list[str]) -> Groups:
    found = {name: merged(examples) for name, examples in groups.items()}
    rows, items = (sum(map(len, each.values())) for each in (groups, found))
    if items < rows:
        notes.append(merging_note(rows, items))
    return found


def corpus_files(data: Path, task: Task, columns: Columns) -> list[Path]:
    """The parallel files, sentences or trees that the data holds. None for tables."""
    if task is CAPTIONS or (task is TEXT and not is_parallel(data, columns)):
        return []
    found, names = files_by_suffix(data), [columns.source or task.suffix, *columns.targets]
    each = [found.get(name.lower().lstrip("."), []) for name in names]
    stems = {unzipped(path).stem for path in one_for_each_split(each[0], []).values()}
    return [data, *(path for paths in each for path in paths if unzipped(path).stem in stems)]


def is_parallel(data: Path, columns: Columns) -> bool:
    return bool(columns.source and columns.source.lower().lstrip(".") in files_by_suffix(data))


def _has_tables(data: Path) -> bool:
    paths = [data] if data.is_file() else [*data.glob("*"), *data.glob("*/*")]
    names = [unzipped(path) for path in paths if not NOT_DATA.match(path.name)]
    return any(name.suffix.lower() in SUFFIXES for name in names)


def _treebank_files(data: Path) -> list[Path]:
    if not data.is_dir() and unzipped(data).suffix.lower() != conllu.SUFFIX:
        return []
    return files_by_suffix(data).get(conllu.SUFFIX[1:], [])


def _read_treebank(data: Path, encoding: Encoding, notes: list[str]) -> Groups:
    def read(path: Path, split: str | None) -> list[Example]:
        return conllu.read_conllu(TextFile(path, encoding), f"{split}-" if split else "")

    if not (files := _treebank_files(data)):
        raise InputError(f"{data}: found no .conllu file. Give a treebank's folder.")
    return read_by_split(files, notes, read)


def _read_tables(layout: Layout, reading: Reading, notes: list[str]) -> Groups:
    groups: Groups = {}
    rows: dict[str | None, int] = {}  # In each split's shards so far.

    def read(file: TextFile, split: str | None) -> None:
        found = read_pairs(file, reading.columns, split, rows.get(split, 0))
        for name, examples in found.items():
            groups.setdefault(name, []).extend(examples)
            rows[split] = max(rows.get(split, 0), row_number(examples[-1].id))

    each_file(layout, reading, notes, read)
    return groups
