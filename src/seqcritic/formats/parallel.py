"""Text with one item a line: parallel files, and plain sentences to put back in order."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats.columns import Columns
from seqcritic.formats.example import Example, row_id
from seqcritic.formats.layouts import unreferenced_split
from seqcritic.formats.lines import keyed_lines, matching_lines
from seqcritic.formats.splits import Groups, split_of
from seqcritic.io.encodings import Encoding
from seqcritic.io.text import TextFile, unzipped

MAX_WORDS = 500  # In a sentence to order or parse, whose output cannot be cut short.


def files_by_suffix(data: Path, alone: bool = False) -> dict[str, list[Path]]:
    """`train.de.gz` is under `de`. A file brings the others of its name, and of its splits."""
    whole, stem, split = data.is_dir(), unzipped(data).stem, not alone and split_of_file(data)
    found = defaultdict(list)
    for path in sorted((data if whole else data.parent).glob("[!.]*.*")):
        name = unzipped(path)
        if (whole or name.stem == stem or (split and split_of_file(path))) and path.is_file():
            found[name.suffix[1:].lower()].append(path)
    return dict(found)


def one_for_each_split(files: Sequence[Path], notes: list[str]) -> dict[str | None, Path]:
    by_split = defaultdict(list)
    for path in files:
        by_split[split_of_file(path)].append(path)
    if len(by_split) > 1 and (others := by_split.pop(None, None)):
        notes.append(f"Left out {some([p.name for p in others])}: the name gives no split.")
    for split, paths in by_split.items():
        names = some([path.name for path in paths])
        if len(paths) > 1 and split in ("train", None):
            raise InputError(
                f"{paths[0].parent}: the training text could be any of {names}. Keep one there."
            )
        if len(paths) > 1:
            notes.append(f"Of {names}, the first is the {split} split.")
    return {split: paths[0] for split, paths in by_split.items()}


def read_parallel(
    data: Path, columns: Columns, encoding: Encoding, notes: list[str], alone: bool = False
) -> Groups:
    found = files_by_suffix(data, alone)
    wanted = [name.lower().lstrip(".") for name in (columns.source or "", *columns.targets)]
    if len(set(wanted)) < max(len(wanted), 2) or not set(wanted) <= found.keys() - {""}:
        raise InputError(
            f"{data}: its files end in {some(sorted(found), 12) or 'nothing'}. Name the suffix to "
            "read with --source and another to write with --target, as in --source de --target en."
        )
    groups: Groups = {}
    sources, read = found[wanted[0]], []
    for path in found[wanted[1]]:
        if split_of_file(path) and split_of_file(path) not in map(split_of_file, sources):
            raise InputError(f"{path}: there is no .{wanted[0]} file to go with it. Add that.")
    for split, path in (chosen := one_for_each_split(sources, notes)).items():
        stem = unzipped(path).stem
        targets = [[p for p in found[name] if unzipped(p).stem == stem][:1] for name in wanted[1:]]
        if not any(targets) and split not in (None, "train") and "train" in chosen:
            notes.append(unreferenced_split(path))
            continue
        if not any(targets):
            raise InputError(f"{path}: there is no {stem}.{wanted[1]} to go with it. Add that.")
        files = [TextFile(p, encoding) for p in (path, *(p for paths in targets for p in paths))]
        lines = _without_ids(matching_lines(files), path, notes)
        groups[split] = [
            Example(row_id(split, n), source, tuple(filter(None, texts)) or ("",), f"{path}:{n}")
            for n, (source, *texts) in enumerate(zip(*lines, strict=True), 1)
        ]
        read += [file.path.name for file in files]
    notes.insert(0, f"Read {some(read, 8)}.")
    return groups


def _without_ids(columns: list[list[str]], path: Path, notes: list[str]) -> list[list[str]]:
    """Where every line of every file opens with the same id, that is no part of the text."""
    first = keyed_lines(columns[0])
    if not first or len(first) < len(columns[0]):
        return columns
    keyed = [keyed_lines(lines) or {} for lines in columns]
    if any(list(by_id) != list(first) for by_id in keyed):
        return columns
    notes.append(f"{path.name}: each line opens with an id, which is not read as text.")
    return [list(by_id.values()) for by_id in keyed]


def read_by_split(
    files: Sequence[Path], notes: list[str], read: Callable[[Path, str | None], list[Example]]
) -> Groups:
    chosen = one_for_each_split(files, notes)
    notes.insert(0, f"Read {some([path.name for path in chosen.values()])}.")
    return {split: read(path, split) for split, path in chosen.items()}


def read_sentences(data: Path, encoding: Encoding, notes: list[str]) -> Groups:
    """Each sentence is the reference for its own words, shuffled."""

    def read(path: Path, split: str | None) -> list[Example]:
        examples = []
        for number, line in enumerate(matching_lines([TextFile(path, encoding)])[0], 1):
            words = line.split()
            sentence, shuffled = " ".join(words), sorted(words)
            # Seeded by the words alone, so that the shuffle holds no trace of their order.
            random.Random(" ".join(shuffled)).shuffle(shuffled)
            place = f"{path}:{number}"
            examples.append(Example(row_id(split, number), " ".join(shuffled), (sentence,), place))
        return examples

    suffix = unzipped(data).suffix[1:].lower() if data.is_file() else "txt"
    if not (files := files_by_suffix(data).get(suffix)):
        raise InputError(f"{data}: expected train.txt, dev.txt and test.txt, a sentence a line.")
    return read_by_split(files, notes, read)


def check_words(examples: Sequence[Example]) -> None:
    for example in examples:
        if (count := len(example.text.split())) > MAX_WORDS:
            raise InputError(
                f"{example.place}: a sentence of {count:,} words is past the limit of "
                f"{MAX_WORDS}. Split it."
            )


def split_of_file(path: Path) -> str | None:
    return split_of(Path(unzipped(path).stem))
