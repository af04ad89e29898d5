"""Which item each output is for: by its id, by its source text or by its place."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats.captions import Entry
from seqcritic.formats.cells import as_id
from seqcritic.formats.columns import WHOLE_LINE, column_key
from seqcritic.formats.example import Example, Id, plain, row_number
from seqcritic.formats.pairs import merged, merging_note
from seqcritic.formats.results import Results
from seqcritic.formats.splits import Groups
from seqcritic.io.images import alias


def match_images(found: Results, items: Mapping[Id, Entry], notes: list[str]) -> list[Entry]:
    """The item of each output."""
    assert found.ids is not None
    fitting = [[items[key]] if key in items else [] for key in found.ids]
    if not all(fitting):
        aliases = defaultdict(list)
        for item in items.values():
            for short in {alias(item.id), alias(item.name)}:
                aliases[short].append(item)
        pairs = zip(fitting, found.ids, strict=True)
        fitting = [matches or aliases.get(alias(key), []) for matches, key in pairs]
        fitting = _by_number(found, items, fitting, notes) or fitting

    seen: set[Id] = set()
    for key, place, matches in zip(found.ids, found.places, fitting, strict=True):
        if len(matches) > 1:
            raise InputError(
                f"{place}: {key} could be any of {some([item.id for item in matches])}. "
                "Write the id as the references do."
            )
        if matches and matches[0].id in seen:
            raise InputError(f"{place}: {key} needs exactly one output. Remove the duplicates.")
        seen.update(item.id for item in matches)
    if unmatched := [n for n, matches in enumerate(fitting) if not matches]:
        raise _unmatched(found, unmatched, list(items))
    captioned = {key for key, item in items.items() if item.captions}
    _note_cover(len(seen & captioned), len(captioned), notes)
    return [matches[0] for matches in fitting]


def _by_number(
    found: Results, items: Mapping[Id, Entry], by_name: list[list[Entry]], notes: list[str]
) -> list[list[Entry]] | None:
    """In Karpathy's files, 8 may be an imgid or stand for 8.jpg."""
    numbers = {item.number: item for item in items.values()}
    if not all(key in numbers for key in found.ids or ()):
        return None
    by_number = [[numbers[key]] for key in found.ids or ()]
    if all(by_name) and by_name != by_number:
        # Outputs are for one split, so a reading that mixes several is not the one.
        one, other = (
            len({matches[0].split for matches in each}) == 1 for each in (by_number, by_name)
        )
        if one == other:
            raise InputError(
                f"{found.path}: its ids could be the references' imgid, or their file names. "
                "Say which: --source imgid or --source filename"
            )
        if other:
            notes.append("Outputs were matched by file name, and not by imgid.")
            return None
    notes.append("Outputs were matched by imgid.")
    return by_number


def match_texts(
    found: Results, groups: Groups, path: Path, separate_rows: bool, notes: list[str]
) -> list[tuple[Example, str]]:
    """`groups` hold an example for each row. Items come in the references' order."""
    choices = {name: rows for name, rows in groups.items() if _fits(found, rows, separate_rows)}
    if len(choices) > 1:
        raise InputError(
            f"{found.path} fits the splits {some(list(choices))} of {path}. Name one with --split."
        )
    if len(groups) > 1 and choices:
        notes.append(f"The outputs are for the {next(iter(choices))} split.")
    rows = next(iter(choices.values()), None) or _in_order(groups)
    items = rows if separate_rows else merged(rows)
    keys = found.sources or found.ids
    if keys is None or _by_place(found, rows):
        by_row = _placed(found, rows, items, path)
    else:
        by_row = _keyed(found, keys, rows)

    pairs = []
    for item in items:
        same = [by_row[key] for key in (item.id, *item.repeats) if key in by_row]
        if differing := [n for n in same if found.texts[n] != found.texts[same[0]]]:
            raise InputError(
                f"{found.places[differing[0]]}: this output differs from {found.places[same[0]]}, "
                "which has the same source. Keep one, or score each row with --separate-rows."
            )
        pairs += [(item, found.texts[n]) for n in same[:1]]
    if len(items) < len(rows):
        notes.append(merging_note(len(rows), len(items)))
    _note_cover(len(pairs), len(items), notes)
    return pairs


def _in_order(groups: Groups) -> list[Example]:
    """Of one file with a split column, as the file has them."""
    rows = [example for group in groups.values() for example in group]
    return (
        sorted(rows, key=lambda e: row_number(e.id))
        if all(type(e.id) is int for e in rows)
        else rows
    )


def _fits(found: Results, rows: Sequence[Example], separate_rows: bool) -> bool:
    if (keys := found.sources or found.ids) and not _by_place(found, rows):
        return set(keys) <= _rows_by_key(found, rows).keys()
    counts = {len(rows), len(rows if separate_rows else merged(rows))}
    return any(_holds(found.texts, count) for count in counts)


def _by_place(found: Results, rows: Sequence[Example]) -> bool:
    """Ids that only count the lines, as `generate` gives them, and that the rows do not have."""
    counting = found.ids == list(range(1, len(found.texts) + 1))
    return counting and not set(found.ids or ()) <= _rows_by_key(found, rows).keys()


def _holds(texts: Sequence[str], count: int) -> bool:
    """Empty lines past the end are an editor's."""
    return len(texts) >= count and not any(texts[count:])


def _placed(
    found: Results, rows: Sequence[Example], items: Sequence[Example], path: Path
) -> dict[Id, int]:
    for candidates in (items, rows):
        if _holds(found.texts, len(candidates)):
            return {example.id: n for n, example in enumerate(candidates)}
    distinct = f", with {len(items):,} different sources" if len(items) < len(rows) else ""
    raise InputError(
        f"{found.path} has {len(found.texts):,} lines and {path} has {len(rows):,} rows{distinct}. "
        "Give one output for each."
    )


def _keyed(found: Results, keys: Sequence[Id], rows: Sequence[Example]) -> dict[Id, int]:
    """Each row's output. Several of one key go to its rows in turn, and a single one to all."""
    known, outputs = _rows_by_key(found, rows), defaultdict(list)
    if unmatched := [n for n, key in enumerate(keys) if key not in known]:
        raise _unmatched(found, unmatched, list(known))
    for number, key in enumerate(keys):
        outputs[key].append(number)
    by_row: dict[Id, int] = {}
    for key, numbers in outputs.items():
        numbers = numbers[:1] if len({found.texts[n] for n in numbers}) == 1 else numbers
        if len(numbers) not in (1, len(known[key])):
            raise InputError(
                f"{found.places[numbers[1]]}: {_shown(key)} needs exactly one output. Remove the "
                "duplicates."
            )
        by_row |= dict(zip(known[key], cycle(numbers), strict=False))
    return by_row


def _rows_by_key(found: Results, rows: Sequence[Example]) -> dict[Id, list[Id]]:
    """By source text, by the table's own ids or, where it has none, by the rows' numbers."""
    known: dict[Id, list[Id]] = defaultdict(list)
    names = rows[0].columns
    wanted = (found.id_column, "id")
    column = next((name for key in wanted for name in names if column_key(name) == key), None)
    for row in rows:
        if found.sources:
            known[plain(row.text)].append(row.id)
        else:
            known[as_id(str(row.columns.get(column))) if column else row.id].append(row.id)
    return dict(known)


def _unmatched(found: Results, numbers: list[int], known: list[Id]) -> InputError:
    keys = found.sources or found.ids or []
    remedy = "Check that --refs is the right file."
    if found.is_plain:
        remedy = f"If the first word of each line is no id, give --output {WHOLE_LINE}."
    return InputError(
        f"{found.places[numbers[0]]}: {len(numbers):,} output(s) have no references: "
        f"{some([_shown(keys[n]) for n in numbers])}. The references have "
        f"{'sources' if found.sources else 'ids'} such as {some(list(map(_shown, known[:2])))}. "
        f"{remedy}"
    )


def _shown(key: Id) -> str:
    return str(key) if len(str(key)) < 60 else f"{str(key)[:60]}…"


def _note_cover(covered: int, items: int, notes: list[str]) -> None:
    if covered < items:
        notes.append(f"The outputs cover {covered:,} of the {items:,} items that have references.")
