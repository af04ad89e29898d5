"""Files of ratings, as one mean between 0 and 1 for each pair of an input and a text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from seqcritic.errors import BadRow, InputError, some
from seqcritic.formats.cells import identifier
from seqcritic.formats.columns import IMAGES, SOURCES, Columns, column_key, numbered, undecided
from seqcritic.formats.outputs import unguarded
from seqcritic.formats.pairs import input_of
from seqcritic.formats.results import output_of
from seqcritic.formats.rows import Row, Table, no_table, open_table
from seqcritic.formats.study import is_study, open_study, rating_rows
from seqcritic.io.encodings import Encoding
from seqcritic.io.text import TextFile

RATING_COLUMNS = ("rating", "score", "stars", "grade", "good", "label", "vote")
WORDS = {
    **dict.fromkeys(("yes", "y", "true", "good"), 1.0),
    **dict.fromkeys(("no", "n", "false", "bad"), 0.0),
}
# Taken for the scale when both its ends occur. 1 to 4 may be a scale of 5 that nobody topped.
USUAL_SCALES = ((-1, 1), (1, 5), (0, 5), (1, 7), (1, 10), (0, 10), (0, 100), (1, 100))

Scale = tuple[float, float]

_NUMBER = r"-?\d+(?:[.,]\d+)?"
_FLICKR_ROW = re.compile(r"(\S+)\t((\S+)#\d+)\t([\d.]+)\t(\d+)\t(\d+)")


class Vote(NamedTuple):
    name: str  # The photo's name, or the source text.
    text: str
    value: float
    place: str
    weight: float = 1.0  # How many raters it stands for.
    owner: str | None = None  # The photo whose reference the text is, if the file says.


@dataclass
class Rated:
    """One input."""

    name: str
    place: str
    totals: dict[str, tuple[float, float]] = field(default_factory=dict)  # By text: sum, raters.
    owners: set[str] = field(default_factory=set)  # Photos whose references are among the texts.

    def add(self, text: str, rating: float, raters: float) -> None:
        total, count = self.totals.get(text, (0.0, 0.0))
        self.totals[text] = total + raters * rating, count + raters

    @property
    def ratings(self) -> dict[str, float]:
        return {text: total / count for text, (total, count) in self.totals.items()}


def read_ratings(
    path: Path,
    photos: bool,
    scale: str | None = None,
    encoding: Encoding = "utf-8",
    output: str | None = None,  # The column of the rated texts.
    column: str | None = None,  # That of their ratings.
) -> tuple[list[Rated], list[str]]:
    """The inputs, which are `photos` or texts, and notes of what was read."""
    file = TextFile(path, encoding)
    columns = Columns(usual_sources=IMAGES if photos else SOURCES, source_option=None)
    votes, stated, called = _votes(file, columns.for_outputs(output), column)
    if not any(vote.text for vote in votes):
        raise InputError(f"{path}: holds no ratings of any text. Check that it is the right file.")
    asked = parse_scale(scale, "--rating-scale") if scale else None
    if asked and stated and asked != stated:
        raise InputError(f"{path} has its own scale, {_shown(stated)}. Leave out --rating-scale.")
    low, high = asked or stated or _guess_scale(path, votes)

    inputs: dict[str, Rated] = {}
    for vote in votes:
        if not min(low, high) <= vote.value <= max(low, high):
            raise InputError(
                f"{vote.place}: rating {vote.value:g} is outside the scale {_shown((low, high))}. "
                "Correct this row, or widen --rating-scale."
            )
        rated = inputs.setdefault(vote.name, Rated(vote.name, vote.place))
        rated.add(vote.text, (vote.value - low) / (high - low), vote.weight)
        rated.owners.update(filter(None, [vote.owner]))
    outputs = sum(len(rated.totals) for rated in inputs.values())
    note = (
        f"Read {sum(vote.weight for vote in votes):,.0f} rating(s) of {outputs:,} output(s) for "
        f"{len(inputs):,} input(s) from {path.name}, as {called or _shown((low, high))}."
    )
    return list(inputs.values()), [*file.notes, note]


def parse_scale(text: str, place: str) -> Scale:
    match = re.fullmatch(rf"\s*({_NUMBER})\s*(?:\.\.|-|–|to|:)\s*({_NUMBER})\s*", text)
    worst, best = (float(part.replace(",", ".")) for part in match.groups()) if match else (0, 0)
    if worst == best:
        raise InputError(f"{place}: {text!r} is not a scale. Write worst..best, as in 1..5.")
    return worst, best


def _shown(scale: Scale) -> str:
    return "{:g} (worst) to {:g} (best)".format(*scale)


def _guess_scale(path: Path, votes: Sequence[Vote]) -> Scale:
    seen = min(vote.value for vote in votes), max(vote.value for vote in votes)
    if seen in USUAL_SCALES:
        return seen
    if 0 <= seen[0] < 1 and seen[1] <= 1:
        return 0, 1
    raise InputError(
        f"{path}: its ratings run from {seen[0]:g} to {seen[1]:g}, which fits several scales. "
        "Name it, worst first, as in --rating-scale 1..5."
    )


def _votes(
    file: TextFile, columns: Columns, column: str | None
) -> tuple[list[Vote], Scale | None, str | None]:
    """With the scale, if the file states it, and what to call that."""
    if is_study(file.path):
        with open_study(file.path) as study:
            rows = ((str(file.path), row) for row in rating_rows(study))
            return _from_table(Table(file, columns, rows), column)
    if table := open_table(file, columns):
        return _from_table(table, column)
    first = next(file.numbered_lines(), (0, ""))[1]
    if columns.usual_sources is IMAGES and _FLICKR_ROW.fullmatch(first):
        if column or columns.named:
            raise InputError(
                f"{file.path} has no header, and its layout is known. Name no columns."
            )
        return _flickr(file)
    raise no_table(file, columns)


def _from_table(table: Table, column: str | None) -> tuple[list[Vote], Scale | None, str | None]:
    scales, kinds, read = set[Scale](), set[bool](), dict[str, None]()

    def parse(row: Row) -> list[Vote]:
        place, found = row.place, _rating_columns(row, column)
        name = (
            input_of(row, 0).text
            if table.columns.usual_sources is SOURCES
            else str(identifier(row.cells, row.chosen.sources[0], place))
        )
        text = output_of(row)
        if scale := row.chosen.others.get("scale"):
            scales.add(parse_scale(str(row.cells[scale]), place))
            name, text = (unguarded(c) if table.file.suffix == ".csv" else c for c in (name, text))
        lists = (row.cells[key] for key in found)
        cells = [
            cell for of_row in lists for cell in (of_row if isinstance(of_row, list) else [of_row])
        ]
        if not name or not (cells := [cell for cell in cells if cell not in ("", None)]):
            raise BadRow(
                f"{place}: the input or the rating is empty. Fill it in, or delete the row."
            )
        votes = [Vote(name, text, _value(cell, place), place) for cell in cells]
        kinds.update(str(cell).strip().lower() in WORDS for cell in cells)
        read.update(dict.fromkeys(found))
        if len(kinds) > 1 or len(scales) > 1:
            raise InputError(f"{place}: this rating is on another scale than those above. Use one.")
        return votes

    votes = [vote for of_row in table.read(parse, lenient=True) for vote in of_row]
    table.file.note(f"read ratings from {some(list(read))}.")
    if True in kinds:
        return votes, (0, 1), "yes or no"
    return votes, next(iter(scales), None), None


def _rating_columns(row: Row, column: str | None) -> list[str]:
    found = _rating_families(tuple(row.chosen.others.values()), column)
    if len(found) > 1:
        raise undecided(row.place, "ratings", [family[0] for family in found], "--rating-column")
    if not found:
        raise BadRow(
            f"{row.place}: expected the column {column or 'rating'}, found "
            f"{some(list(row.cells), 12)}. Name the right one with --rating-column."
        )
    return found[0]


@lru_cache(maxsize=16)
def _rating_families(names: tuple[str, ...], column: str | None) -> list[list[str]]:
    """rating_1 … rating_3 are three raters' columns."""
    words = [column_key(column)] if column else RATING_COLUMNS
    if not column and {"rank", "log_prob"} <= set(names):  # There, `score` is our search's own.
        names = tuple(name for name in names if name != "score")
    exact = [[name] for name in names if column and column_key(name) in words]
    return exact or [family for word in words if (family := numbered(word, names))]


def _value(cell: object, place: str) -> float:
    text = str(cell).strip().lower()
    try:
        value = WORDS[text] if text in WORDS else float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise BadRow(f"{place}: {text[:40]!r} is not a rating. Write a number, yes or no.")
    return value


def _flickr(file: TextFile) -> tuple[list[Vote], Scale, str]:
    """Rows of an image, a caption's id, and three experts' scores or a crowd's share and counts."""
    token_file = file.path.with_name("Flickr8k.token.txt")
    if not token_file.is_file():
        raise InputError(f"{file.path} names captions by id. Put {token_file.name} beside it.")
    lines = TextFile(token_file, file.encoding).numbered_lines()
    captions = {key: text.strip() for key, _, text in (line.partition("\t") for _, line in lines)}
    rows = []
    for number, line in file.numbered_lines():
        match = _FLICKR_ROW.fullmatch(line)
        if not match or match[2] not in captions:
            raise file.error(number, "expected an image, a known caption id and three numbers.")
        place = f"{file.path}:{number}"
        rows.append(
            (
                match[1],
                captions[match[2]],
                place,
                match[3],
                [_value(n, place) for n in match.groups()[3:]],
            )
        )
    if all(min(numbers) >= 1 for *_, numbers in rows):
        votes = [Vote(i, t, n, place, 1, owner) for i, t, place, owner, ns in rows for n in ns]
        return votes, (1, 4), f"Flickr8k's expert scores, {_shown((1, 4))}"
    votes = [
        Vote(image, text, value, place, count, owner)
        for image, text, place, owner, (_, yes, no) in rows
        for value, count in ((1, yes), (0, no))
        if count
    ]
    return votes, (0, 1), "Flickr8k's crowd votes, yes or no"
