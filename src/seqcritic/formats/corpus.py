"""Text data as it came: what kind it is, and its examples in splits."""

from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

from seqcritic.errors import InputError, NoReferences
from seqcritic.formats import conllu
from seqcritic.formats.captions import read_keyed
from seqcritic.formats.columns import Columns
from seqcritic.formats.example import Example, row_number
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
    files_by_suffix,
    one_for_each_split,
    read_by_split,
    read_parallel,
    split_of_file,
)
from seqcritic.formats.splits import Groups, Unsplit
from seqcritic.io.encodings import Encoding
from seqcritic.io.images import is_photo_name, photos_under
from seqcritic.io.text import TextFile, unzipped


class DataKind(Enum):
    CAPTIONS = auto()
    PAIRS = auto()
    SENTENCES = auto()
    TREES = auto()


def kind_of(data: Path, reading: Reading = USUAL) -> DataKind:
    """Captions, unless the data shows otherwise; its reader then says what is wrong."""
    if is_parallel(data, reading.columns):
        return DataKind.PAIRS
    if _treebank_files(data):
        return DataKind.TREES
    try:
        layout = find_layout(data, reading)
    except InputError:
        found = files_by_suffix(data).values()
        training = [paths for paths in found if "train" in map(split_of_file, paths)]
        languages = [paths for paths in training if not is_photo_name(paths[0].name)]
        return DataKind.PAIRS if len(languages) > 1 and not _has_tables(data) else DataKind.CAPTIONS
    if layout.photos:
        return DataKind.CAPTIONS
    file = TextFile(main_file(layout), reading.encoding)
    if (source := first_source(file, reading.columns)) is None:
        plain = file.suffix == ".txt" and len(layout.files) > 1 and not reading.columns.named
        return (
            DataKind.SENTENCES
            if plain and read_keyed(file, reading.columns, True) is None
            else DataKind.CAPTIONS
        )
    # One word may be a photo's name without its extension.
    return (
        DataKind.CAPTIONS
        if " " not in source and any(photos_under(layout.root))
        else DataKind.PAIRS
    )


def main_file(layout: Layout) -> Path:
    """The one that shows what the data is. A test file may lack its references."""
    return min(
        layout.files, key=lambda path: (layout.files[path] != "train", layout.files[path] == "test")
    )


def read_corpus(data: Path, reading: Reading = USUAL, alone: bool = False) -> Unsplit:
    """Pairs of texts. With `alone`, a table does not bring along the other splits beside it."""
    notes: list[str] = []
    check_exists(data)
    if is_parallel(data, reading.columns) or not _has_tables(data):
        groups = read_parallel(data, reading.columns, reading.encoding, notes, alone)
    else:
        groups = _read_tables(find_layout(data, reading, alone), reading, notes)
    groups = with_references(data, groups, notes)
    return Unsplit(
        data, groups if reading.separate_rows else _merged(groups, notes), notes, "input"
    )


def check_exists(data: Path) -> None:
    if not data.exists():
        raise InputError(f"{data}: no such file or folder. Check the path.")


def with_references(data: Path, groups: Groups, notes: list[str]) -> Groups:
    """Without any held-out split that has none."""
    for name, examples in list(groups.items()):
        if not any(any(example.references) for example in examples):
            if name in (None, "train"):
                raise NoReferences(f"{data}: holds no references. Check the file and its columns.")
            notes.append(f"Left out the {name} split: it has no references.")
            del groups[name]
    if not groups:
        raise InputError(f"{data}: holds no inputs. Check that it is the right file.")
    return groups


def _merged(groups: Groups, notes: list[str]) -> Groups:
    found = {name: merged(examples) for name, examples in groups.items()}
    rows, items = (sum(map(len, each.values())) for each in (groups, found))
    if items < rows:
        notes.append(merging_note(rows, items))
    return found


def corpus_files(data: Path, reading: Reading) -> list[Path]:
    """Those that pairs of texts are read from."""
    if not is_parallel(data, columns := reading.columns):
        return list(find_layout(data, reading).files)
    return files_with_suffixes(data, [columns.source or "", *columns.targets])


def files_with_suffixes(data: Path, names: Sequence[str]) -> list[Path]:
    """The first suffix's file of each split, and its fellows."""
    found = files_by_suffix(data)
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


def read_treebank(data: Path, encoding: Encoding, notes: list[str]) -> Groups:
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
