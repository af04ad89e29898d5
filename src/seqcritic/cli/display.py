"""Results as they appear on stdout."""

import json
from collections.abc import Sequence
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqcritic.progress import say

if TYPE_CHECKING:
    from seqcritic.inference.outputs import Generated
    from seqcritic.metrics.scoring import Scores
    from seqcritic.metrics.significance import Comparison
    from seqcritic.reports.table import Table


def table(rows: Sequence[Sequence[str]]) -> None:
    print(_aligned(rows))


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left, the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = (
        [name.ljust(first), *map(str.rjust, cells, others, strict=True)] for name, *cells in rows
    )
    return "\n".join(map("  ".join, lines))


def seeds(found: Table) -> str:
    from seqcritic.reports.table_formats import blocks

    parts = [f"{each.caption}\n{_aligned([each.head, *each.lines])}" for each in blocks(found)]
    return "\n\n".join([*parts, "\n".join([*found.notes, *found.signatures])]).strip()


def generated(found: Generated, ranked: bool) -> None:
    """Texts line for line. Captions and ranked outputs need their ids."""
    if not ranked and not found.task.inputs.has_names:
        print(found.plain_text(), end="")
        return
    for row, text in zip(found.rows, found.texts, strict=True):
        key = next(iter(row.values()))
        print(key, *[f"{row['score']:.4f}"] if ranked else [], " ".join(text.split()), sep="\t")


def scores(found: Scores, as_json: bool) -> None:
    for note in found.notes:
        say(note)
    if as_json:
        print(json.dumps(found.as_json()))
        return
    table(
        [[name, "n/a" if isnan(value) else f"{value:.1f}"] for name, value in found.scores.items()]
    )
    print(f"{found.items:,} items ({found.signature})")
    if found.text:
        from seqcritic.metrics.text_measures import MEASURES, shown

        print()
        rows = [
            [title, *(shown(side[key]) for side in found.text.values())]
            for key, title in MEASURES.items()
        ]
        table([["", *found.text], *rows])


def comparison(found: Comparison, systems: Sequence[Path], as_json: bool) -> None:
    for note in found.notes:
        say(note)
    if as_json:
        print(json.dumps(found.as_json()))
        return
    from seqcritic.scoring.comparison import LETTERS

    footer = f"{found.items:,} items, {found.resamples:,} resamples ({found.signature})"
    if found.others:
        for letter, system in zip(LETTERS, systems, strict=False):
            print(f"{letter}  {system}")
        for letter, each in zip(LETTERS[1:], [found, *found.others], strict=False):
            print()
            _differences(each, letter)
        print(f"{footer}\nEach p stands alone: of many comparisons, some are significant by luck.")
        return
    _differences(found, "B")
    print(footer)
    for item in found.moved:
        print(f"\n{item['id']}: {item['metric']} {item['difference']:+.1f}")
        print(f"  A  {item['a']}\n  B  {item['b']}")


def _differences(found: Comparison, letter: str) -> None:
    rows = [["", "A", letter, f"{letter} - A", "95% interval", "p"]]
    for name, d in found.scores.items():
        interval = "[{:+.1f}, {:+.1f}]".format(*d.interval)
        rows.append(
            [name, f"{d.a:.1f}", f"{d.b:.1f}", f"{d.difference:+.1f}", interval, f"{d.p_value:.2g}"]
        )
    table(rows)


def trained(path: Path, results: dict[str, dict[str, Any]], examples: int = 0) -> None:
    from seqcritic.reports.table import table_of
    from seqcritic.runs.sweep import SweepFolder

    if (sweep := SweepFolder(path)).is_started:
        print(f"{seeds(table_of([path]))}\n\nReport: {sweep.folder.report_file}")
    else:
        _run(path, results, examples)


def _run(path: Path, stages: dict[str, dict[str, Any]], examples: int) -> None:
    from seqcritic.metrics.selection import LAST, RATING
    from seqcritic.reports.findings import findings, rating_notes
    from seqcritic.runs.folder import LAST as LAST_WEIGHTS
    from seqcritic.runs.folder import RunFolder, headline_split
    from seqcritic.tasks.registry import TASKS

    run, first = RunFolder(path), next(iter(stages.values()))
    split = headline_split(first)
    rows = [[f"{split}, {first['splits'][split]['items']:,} {TASKS[run.manifest().task].item}s"]]
    scores = {name: stage["splits"][split]["scores"] for name, stage in stages.items()}
    rows[0] += dict.fromkeys(metric for row in scores.values() for metric in row)
    for name, stage in stages.items():
        shown = {name: scores[name]}
        if "last" in stage:  # It lost, and its row above repeats the one before.
            shown[name + LAST_WEIGHTS] = stage["last"]["splits"][split]["scores"]
        for label, row in shown.items():
            rows.append([label, *(f"{row[m]:.1f}" if m in row else "" for m in rows[0][1:])])
    table(rows)
    if first["start"] and (metrics := [m for m in first["chosen_by"] if m not in (RATING, LAST)]):
        before, after = (s["scores"] for s in (first["start"], first["splits"]["validation"]))
        moves = ", ".join(f"{m} went from {before[m]:.1f} to {after[m]:.1f}" for m in metrics)
        print(f"{next(iter(stages))}: on validation data, {moves}.")
    for name, stage in stages.items():
        if stage["chosen_step"] == 0:
            print(
                f"{name}: nothing beat the starting weights on validation data, so it keeps them."
            )
        for note in filter(None, [*rating_notes(stage), findings(stage)]):
            print(f"{name}: {note}")
    for photo in run.gallery()[:examples]:
        print(f"\n{photo['id']}")
        texts = {"a reference": photo["references"][0]}
        texts |= {name: run.outputs(name)[photo["id"]] for name in stages}
        for name, text in texts.items():
            print(f"  {name:{max(map(len, texts))}}  {text}")
    print(f"\nReport: {run.report_file}")
