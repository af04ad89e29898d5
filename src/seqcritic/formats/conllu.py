"""CoNLL-U files, and a tree as one line of text: `the/2/det cat/3/nsubj sleeps/0/root`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.io.text import TextFile

SUFFIX = ".conllu"
ID, FORM, HEAD, DEPREL, DEPS, FIELDS = 0, 1, 6, 7, 8, 10

_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")  # A multiword token, or an empty node.
_NUMBER = re.compile(r"[0-9]{1,9}")
_ARC = re.compile(r"(.+)/([0-9]{1,9})/([^/\s]+)")


class Arc(NamedTuple):
    word: str
    head: int  # Words count from 1, and 0 is the root.
    label: str


def tree_text(arcs: Iterable[Arc]) -> str:
    return " ".join(f"{word}/{head}/{label}" for word, head, label in arcs)


def tree_of(text: str) -> list[Arc]:
    matches = [_ARC.fullmatch(part) for part in text.split()]
    if not all(matches):
        raise InputError(f"{text[:60]!r} is not a dependency tree. Give CoNLL-U files.")
    return [Arc(match[1], int(match[2]), match[3]) for match in matches if match]


def read_conllu(file: TextFile, prefix: str = "", trees: bool = True) -> list[Example]:
    return list(stream_conllu(file, prefix, trees))


def stream_conllu(file: TextFile, prefix: str = "", trees: bool = True) -> Iterator[Example]:
    """An example's `conllu` column holds its lines. Without `trees`, heads are not read."""
    number = 0
    for filled, group in groupby(enumerate(file.stream(), 1), lambda pair: bool(pair[1].strip())):
        if filled and (rows := list(_word_rows(file, block := list(group)))):
            # A form may hold spaces, which would make it two words here.
            words = ["_".join(fields[FORM].split()) or "_" for _, fields in rows]
            references = (tree_text(_arcs(file, rows, words)),) if trees else ()
            number, lines = number + 1, {"conllu": [line for _, line in block]}
            key, place = f"{prefix}{number}" if prefix else number, f"{file.path}:{block[0][0]}"
            yield Example(key, " ".join(words), references, place, lines)
    if not number:
        raise InputError(f"{file.path}: holds no sentences. Check that it is the right file.")


def conllu_text(examples: Sequence[Example], trees: Sequence[str]) -> str:
    """Each input's own lines, with new heads and labels.

    The enhanced graph would contradict them, so it goes, with the empty nodes that only it holds.
    """
    lines = []
    for example, tree in zip(examples, trees, strict=True):
        arcs = tree_of(tree)
        plain = [f"# sent_id = {example.id}", f"# text = {' '.join(example.text.split())}"]
        plain += [f"{n}\t{arc.word}" + "\t_" * (FIELDS - 2) for n, arc in enumerate(arcs, 1)]
        for line in [*example.columns.get("conllu", plain), ""] if arcs else []:
            if line and not line.startswith("#"):
                fields = _fields(line)
                if "." in fields[ID]:
                    continue
                fields[DEPS] = "_"
                if not _NOT_A_WORD.fullmatch(fields[ID]):
                    _, head, fields[DEPREL] = arcs[int(fields[ID]) - 1]
                    fields[HEAD] = str(head)
                line = "\t".join(fields)
            lines.append(line + "\n")
    return "".join(lines)


def _fields(line: str) -> list[str]:
    return line.strip().split("\t")


def _word_rows(file: TextFile, block: list[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    words = 0
    for number, line in block:
        if line.startswith("#"):
            continue
        if len(fields := _fields(line)) != FIELDS:
            raise file.error(
                number, f"has {len(fields)} field(s), and CoNLL-U has 10, between tabs. Correct it."
            )
        if not _NOT_A_WORD.fullmatch(fields[ID]):
            words += 1
            if fields[ID] != str(words):
                raise file.error(
                    number,
                    f"expected word {words}, found {fields[ID]!r}. Number the words from 1, and "
                    "leave an empty line between sentences.",
                )
            yield number, fields


def _arcs(file: TextFile, rows: list[tuple[int, list[str]]], words: list[str]) -> list[Arc]:
    arcs = []
    for (number, fields), word in zip(rows, words, strict=True):
        head, label = fields[HEAD], fields[DEPREL]
        if not _NUMBER.fullmatch(head) or int(head) > len(words):
            raise file.error(number, f"the head {head!r} is no word of this sentence. Correct it.")
        if not re.fullmatch(r"[^/\s]+", label):
            raise file.error(number, f"{label!r} cannot be a label. Use one with no / or space.")
        arcs.append(Arc(word, int(head), label))
    above = [0, *(arc.head for arc in arcs)]
    for _ in range(len(arcs).bit_length()):  # Doubling: every word reaches the root, or a cycle.
        above = [above[head] for head in above]
    if any(above):
        raise file.error(rows[0][0], "this sentence's heads form a cycle. Correct them.")
    return arcs
