"""Plain text with one item a line, and the tags and ids that must not be taken for its words."""

import re
from collections.abc import Sequence, Sized
from itertools import islice
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.formats.cells import as_id, checked_text
from seqcritic.formats.example import Id
from seqcritic.io.text import TextFile

FEWEST_LINES = 5  # Fewer may all open with numbers by chance.
FIRST_LINES = 200

_SEGMENT = re.compile(r"\s*<(seg|\?xml|tmx|(src|ref|tst)set)\b[^>]*>")
_FAIRSEQ = re.compile(r"[SHDTP]-\d+\t")
_KEYED = re.compile(r"(\S*\d\S*?)(?: \|\|\| |\t| +|$)(.*)")
_TAB_KEYED = re.compile(r"\S*\d\S*\t")


def checked_lines(file: TextFile) -> list[str]:
    check_untagged(file)
    return [checked_text(line, f"{file.path}:{n}") for n, line in enumerate(file.lines, 1)]


def matching_lines(files: Sequence[TextFile]) -> list[list[str]]:
    columns = list(map(checked_lines, files))
    count = common_length([(file.path, lines) for file, lines in zip(files, columns, strict=True)])
    return [lines[:count] for lines in columns]


def common_length(files: Sequence[tuple[Path, Sequence[Sized]]]) -> int:
    """Empty lines past the end of every file's text are an editor's, not items."""
    count = max(len(lines) for _, lines in files)
    while count and not any(any(lines[count - 1 : count]) for _, lines in files):
        count -= 1
    if short := [file for file in files if len(file[1]) < count]:
        one, longest = files[0], max(files, key=lambda file: len(file[1]))
        other = longest if short[0] is one else short[0]
        raise InputError(
            f"{one[0]} has {len(one[1]):,} lines and {other[0]} has {len(other[1]):,}. They must "
            "match line for line."
        )
    return count


def all_hold_tabs(lines: Sequence[str]) -> bool:
    return any(lines) and all("\t" in line for line in lines if line)


def check_untagged(file: TextFile) -> None:
    for number, line in enumerate(islice(file.stream(), FIRST_LINES), 1):
        if _SEGMENT.match(line):
            raise file.error(
                number,
                "this is SGML or XML, whose tags would count as words. Take its text out first: "
                r"sed -n 's/.*<seg[^>]*>\(.*\)<\/seg>.*/\1/p' FILE > FILE.txt",
            )
        if _FAIRSEQ.match(line) and line[0] in "ST":
            raise file.error(
                number,
                "this is a log of fairseq's. Take its outputs out first: "
                "grep ^D- FILE | sort -V | cut -f3- > FILE.txt",
            )


def keyed_lines(lines: Sequence[str]) -> dict[Id, str] | None:
    """If each line that holds something opens with an id of its own: the texts, by id."""
    found: dict[Id, str] = {}
    for line in filter(None, lines):
        if not (match := _KEYED.fullmatch(line)) or as_id(match[1]) in found:
            return None
        found[as_id(match[1])] = match[2].strip()
    with_text = sum(map(bool, found.values()))
    return found if len(found) >= FEWEST_LINES and 2 * with_text > len(found) else None


def opens_with_id_and_tab(file: TextFile) -> bool:
    lines = [line for _, line in islice(file.numbered_lines(), FIRST_LINES)]
    return len(lines) >= FEWEST_LINES and all(map(_TAB_KEYED.match, lines))
