"""Laying out a study: what is rated, by whom, in which order and on which side."""

import errno
import random
import secrets
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.study import SCHEMA, SIDE_BY_SIDE
from seqcritic.io.images import small_jpeg
from seqcritic.io.writing import replacing
from seqcritic.progress import track

PHOTO_SIDE = 900
MAX_RATERS = 1000

Outputs = Mapping[str, Sequence[str]]  # A system's texts, by the input's name.
Item = tuple[int, str, str | None]  # An input, and one text or two.


def write_study(
    path: Path,
    kind: str,
    inputs: Mapping[str, Path | str],  # Photos or source texts, by name.
    systems: Mapping[str, Outputs],
    raters: Sequence[str],
    per_item: int,
    chance: random.Random,
) -> None:
    if len(set(raters)) < len(raters) or not all(raters):
        raise InputError("Give each rater a name of their own.")
    if not 1 <= per_item <= len(raters):
        raise InputError(
            f"Each item is to go to {per_item} different raters, and there are {len(raters)}. "
            "Change --per-item or --raters."
        )
    items, outputs = _items(kind, list(inputs), systems)
    if not items:
        raise InputError("The systems' outputs are all the same, so there is nothing to compare.")
    tables = {
        "study": [(kind,)],
        "inputs": [
            (number, name, source if isinstance(source, str) else None)
            for number, (name, source) in enumerate(inputs.items())
        ],
        "systems": list(enumerate(systems)),
        "items": [(number, *item) for item, number in items.items()],
        "outputs": outputs,
        "raters": [(n, name, secrets.token_urlsafe(16)) for n, name in enumerate(raters)],
        "turns": _turns(len(items), len(raters), per_item, kind == SIDE_BY_SIDE, chance),
    }
    with replacing(path) as scratch:
        scratch.touch(0o600)  # It holds the raters' links.
        try:
            _fill(scratch, tables, list(inputs.values()))
        except sqlite3.OperationalError as error:
            raise OSError(errno.ENOSPC, str(error)) from None
        check_new(path)  # Copying photos takes long enough for another command to come first.


def check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and may hold people's ratings. Give a new name.")


def _fill(path: Path, tables: Mapping[str, Any], inputs: Sequence[Path | str]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        for table, rows in tables.items():
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        photos = [(n, p) for n, p in enumerate(inputs) if isinstance(p, Path)]
        with track("Copying photos", len(photos)) as advance:
            for number, photo in photos:
                jpeg = small_jpeg(photo, PHOTO_SIDE)
                database.execute("INSERT INTO photos VALUES (?, ?)", (number, jpeg))
                advance()


def _items(
    kind: str, names: Sequence[str], systems: Mapping[str, Outputs]
) -> tuple[dict[Item, int], list[tuple[int, int, int | None]]]:
    """Identical texts for an input make one item. Side by side, each system meets the first."""
    items: dict[Item, int] = {}
    outputs: list[tuple[int, int, int | None]] = []
    first = next(iter(systems.values()))
    for system, (label, texts) in enumerate(systems.items()):
        for number, name in enumerate(names):
            if kind != SIDE_BY_SIDE:
                item_ids = [
                    items.setdefault((number, text, None), len(items)) for text in texts[name]
                ]
                outputs += [(system, number, item) for item in item_ids]
            elif len(texts[name]) > 1:
                raise InputError(f"{label} has several outputs for {name}. Side by side needs one.")
            elif system:
                pair = number, first[name][0], texts[name][0]
                item = None if pair[1] == pair[2] else items.setdefault(pair, len(items))
                outputs.append((system, number, item))
    return items, outputs


def _turns(
    items: int, raters: int, per_item: int, two_sided: bool, chance: random.Random
) -> list[tuple[int, int, int, bool, None]]:
    """An item goes to those with the least work so far, so queues differ by one at most."""
    queues: list[list[int]] = [[] for _ in range(raters)]
    waiting: list[int] = []
    for item in chance.sample(range(items), items):
        chosen, waiting = waiting[:per_item], waiting[per_item:]
        if len(chosen) < per_item:
            waiting = chance.sample(range(raters), raters)
            added = [rater for rater in waiting if rater not in chosen][: per_item - len(chosen)]
            chosen, waiting = chosen + added, [rater for rater in waiting if rater not in added]
        for rater in chosen:
            queues[rater].append(item)
    return [
        (rater, position, item, two_sided and chance.random() < 0.5, None)
        for rater, queue in enumerate(queues)
        for position, item in enumerate(chance.sample(queue, len(queue)))
    ]
