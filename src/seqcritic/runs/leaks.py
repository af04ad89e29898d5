"""The notes in run.json on what spoils held-out scores. Runs of every format word them alike."""

import re
from collections.abc import Sequence

from seqcritic.errors import some
from seqcritic.formats.example import Id

_LEAK = re.compile(r"[\d,]+ (\w+) (?:input|photo)\(s\) are also in ")
_EMPTY = "held-out input(s) are scored against an empty text"


def leak_note(split: str, other: str, ids: Sequence[Id], has_names: bool) -> str:
    what = f"input(s) are also in {other}"
    if has_names:
        what = f"photo(s) are also in {other}, under another name"
    return f"{len(ids):,} {split} {what}, which flatters the scores: {some(ids)}."


def empty_note(places: Sequence[str]) -> str:
    return f"{len(places):,} {_EMPTY}: {some(places)}."


def spoils(note: str, split: str) -> bool:
    if leak := _LEAK.match(note):
        return leak[1] == split
    return _EMPTY in note
