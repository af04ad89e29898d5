"""A rating study: one SQLite file with its photos, its raters' queues and their answers."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from seqcritic.errors import InputError

APPLICATION_ID = 0x53514352  # "SQCR"
SCHEMA_VERSION = 1
SINGLE, SIDE_BY_SIDE = "single", "side-by-side"
QUESTIONS = {SINGLE: ("goodness",), SIDE_BY_SIDE: ("informativeness", "correctness", "fluency")}
ANSWERS = {SINGLE: (0, 1), SIDE_BY_SIDE: (-1, 0, 1)}  # Side by side, 1 prefers the second text.

SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE study (kind TEXT NOT NULL);
CREATE TABLE inputs (id INTEGER PRIMARY KEY, name TEXT NOT NULL, source TEXT);
CREATE TABLE photos (input INTEGER PRIMARY KEY REFERENCES inputs, jpeg BLOB NOT NULL);
CREATE TABLE systems (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE items (
    id INTEGER PRIMARY KEY, input INTEGER NOT NULL REFERENCES inputs,
    first TEXT NOT NULL, second TEXT
);
-- Side by side, an item is NULL where the system wrote what the first system did.
CREATE TABLE outputs (
    system INTEGER NOT NULL REFERENCES systems, input INTEGER NOT NULL REFERENCES inputs,
    item INTEGER REFERENCES items
);
CREATE TABLE raters (id INTEGER PRIMARY KEY, name TEXT NOT NULL, token TEXT NOT NULL UNIQUE);
-- An answer is a JSON list, for the item's own order of texts, not the order shown.
CREATE TABLE turns (
    rater INTEGER NOT NULL REFERENCES raters, position INTEGER NOT NULL,
    item INTEGER NOT NULL REFERENCES items, swapped INTEGER NOT NULL, answer TEXT,
    PRIMARY KEY (rater, position), UNIQUE (rater, item)
) WITHOUT ROWID;
CREATE INDEX waiting ON turns (rater, position) WHERE answer IS NULL;
"""


class Judgement(NamedTuple):
    item: int
    rater: str
    name: str  # Of the input.
    source: str | None  # None for a photo.
    first: str
    second: str | None
    answers: list[int]


def is_study(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


class Study:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.kind: str = self.one("SELECT kind FROM study")

    def all(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def one(self, query: str, *values: object) -> Any:
        """The first row's first value, or None."""
        return next((row[0] for row in self.all(query, *values)), None)

    def judgements(self) -> list[Judgement]:
        rows = self.all(
            """SELECT item, raters.name, inputs.name, source, first, second, answer FROM turns
            JOIN raters ON raters.id = rater JOIN items ON items.id = item
            JOIN inputs ON inputs.id = input WHERE answer IS NOT NULL ORDER BY item, rater"""
        )
        return [Judgement._make([*row[:-1], json.loads(row[-1])]) for row in rows]


@contextmanager
def open_study(path: Path) -> Iterator[Study]:
    """With SQLite's rollback journal, a committed answer is in the one file, and on the disk."""
    refusal = InputError(f"{path} is not a study. Give the file that rate create made.")
    if not is_study(path):
        raise refusal
    try:
        with closing(sqlite3.connect(path, timeout=30, check_same_thread=False)) as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise refusal
            if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > SCHEMA_VERSION:
                raise InputError(
                    f"{path} has study schema {found}, and this version of seqcritic reads "
                    f"{SCHEMA_VERSION}. Upgrade seqcritic."
                )
            connection.execute("PRAGMA synchronous = EXTRA")
            yield Study(connection)
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be used ({error}). Copy it again, whole.") from None


def rating_rows(study: Study) -> list[dict[str, Any]]:
    """What --ratings reads. Side by side, a text's rating is its share of the votes."""
    rows = []
    for judged in study.judgements():
        given = {"image": judged.name} if judged.source is None else {"source": judged.source}
        ratings: list[tuple[str, float]] = [(judged.first, judged.answers[0])]
        if judged.second is not None:
            share = (1 + sum(judged.answers) / len(judged.answers)) / 2
            ratings = [(judged.first, 1 - share), (judged.second, share)]
        rows += [
            {**given, "caption": text, "rating": rating, "scale": "0..1", "rater": judged.rater}
            for text, rating in ratings
        ]
    return rows
