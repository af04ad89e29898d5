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


def table(rows: Sequence[Sequence[str]]) -> None:
    """The first column to the left, the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, others), sep="  ")


def generated(found: "Generated", ranked: bool) -> None:
    """Texts line for line. Captions and ranked outputs need their ids."""
    if not ranked and not found.task.inputs.has_names:
        print(found.plain_text(), end="")
        return
    for row, text in zip(found.rows, found.texts, strict=True):
        key = next(iter(row.values()))
        print(key, *[f"{row['score']:.4f}"] if ranked else [], " ".join(text.split()), sep="\t")


def scores(found: "Scores", as_json: bool) -> None:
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


def comparison(found: "Comparison", as_json: bool) -> None:
    for note in found.notes:
        say(note)
    if as_json:
        print(json.dumps(found.as_json()))
        return
    rows = [["", "A", "B", "B - A", "95% interval", "p"]]
    for name, d in found.scores.items():
        interval = "[{:+.1f}, {:+.1f}]".format(*d.interval)
        rows.append(
            [name, f"{d.a:.1f}", f"{d.b:.1f}", f"{d.difference:+.1f}", interval, f"{d.p_value:.2g}"]
        )
    table(rows)
    print(f"{found.items:,} items, {found.resamples:,} resamples ({found.signature})")
    for item in found.moved:
        print(f"\n{item['id']}: {item['metric']} {item['difference']:+.1f}")
        print(f"  A  {item['a']}\n  B  {item['b']}")


def results(path: Path, stages: dict[str, dict[str, Any]], examples: int = 0) -> None:
    from seqcritic.metrics.selection import LAST, RATING
    from seqcritic.reports.findings import findings, rating_notes
    from seqcritic.runs.folder import RunFolder, headline_split
    from seqcritic.tasks.registry import TASKS

    run, first = RunFolder(path), next(iter(stages.values()))
    split = headline_split(first)
    rows = [[f"{split}, {first['splits'][split]['items']:,} {TASKS[run.manifest().task].item}s"]]
    scores = {name: stage["splits"][split]["scores"] for name, stage in stages.items()}
    rows[0] += dict.fromkeys(metric for row in scores.values() for metric in row)
    for name, row in scores.items():
        rows.append([name, *(f"{row[m]:.1f}" if m in row else "" for m in rows[0][1:])])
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
