"""Files of ratings, as one mean between 0 and 1 for each pair of an input and a text."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from seqcritic.errors import InputError, some
from seqcritic.formats.captions import (
    CAPTION_COLUMNS,
    IMAGE_COLUMNS,
    Columns,
    checked_text,
    read_records,
)
from seqcritic.formats.files import TextFile
from seqcritic.formats.outputs import unguarded
from seqcritic.formats.pairs import SOURCE_COLUMNS
from seqcritic.formats.study import is_study, open_study, rating_rows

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
    path: Path, photos: bool, scale: str | None = None, encoding: str = "utf-8"
) -> tuple[list[Rated], str]:
    """The inputs, which are `photos` or texts, and a note of what was read."""
    votes, stated, called = _votes(path, photos, encoding)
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
    return list(inputs.values()), note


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


def _votes(path: Path, photos: bool, encoding: str) -> tuple[list[Vote], Scale | None, str | None]:
    """With the scale, if the file states it, and what to call that."""
    columns = Columns(
        usual_sources=IMAGE_COLUMNS if photos else SOURCE_COLUMNS,
        usual_targets=(*CAPTION_COLUMNS, "translation", "hypothesis", "target"),
        remedy="Rename them.",
    )
    if is_study(path):
        with open_study(path) as study:
            return _from_rows(((str(path), row) for row in rating_rows(study)), columns, False)
    file = TextFile(path, encoding)
    if (rows := read_records(file, columns)) is None:
        if photos and _FLICKR_ROW.fullmatch(next(file.numbered_lines(), (0, ""))[1]):
            return _flickr(file)
        raise columns.no_header(file)
    return _from_rows(rows, columns, file.suffix == ".csv")


def _from_rows(
    rows: Iterator[tuple[str, dict[str, Any]]], columns: Columns, spreadsheet: bool
) -> tuple[list[Vote], Scale | None, str | None]:
    votes, scales, kinds = [], set(), set()
    for place, row in rows:
        source, texts, others = columns.layout(tuple(row), place)
        # rating_1 … rating_3 are three raters' columns.
        named = (
            [n for k, n in others.items() if re.fullmatch(rf"{w}s?_?\d*", k)]
            for w in RATING_COLUMNS
        )
        if not (found := next(filter(None, named), None)) or len(texts) > 1:
            raise InputError(
                f"{place}: expected one caption column and a rating column, found "
                f"{some(list(row), 12)}. Rename them."
            )
        name, text = ("" if row[key] is None else str(row[key]) for key in (source, texts[0]))
        if "scale" in others:
            scales.add(parse_scale(str(row[others["scale"]]), place))
            name, text = (unguarded(cell) if spreadsheet else cell for cell in (name, text))
        name, text = checked_text(name, place), checked_text(text, place)
        cells = [
            c for key in found for c in (row[key] if isinstance(row[key], list) else [row[key]])
        ]
        if not name or not (cells := [cell for cell in cells if cell not in ("", None)]):
            raise InputError(
                f"{place}: the input or the rating is empty. Fill it in, or delete the row."
            )
        for cell in cells:
            kinds.add(str(cell).strip().lower() in WORDS)
            votes.append(Vote(name, text, _value(cell, place), place))
        if len(kinds) > 1 or len(scales) > 1:
            raise InputError(f"{place}: this rating is on another scale than those above. Use one.")
    if True in kinds:
        return votes, (0, 1), "yes or no"
    return votes, next(iter(scales), None), None


def _value(cell: object, place: str) -> float:
    text = str(cell).strip().lower()
    try:
        value = WORDS[text] if text in WORDS else float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place}: {text[:40]!r} is not a rating. Write a number, yes or no.")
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
