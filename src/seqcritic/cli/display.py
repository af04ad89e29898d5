"""Results as they appear on stdout."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqcritic.metrics.scoring import Scores


def table(rows: Sequence[Sequence[str]]) -> None:
    """The first column to the left, the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, others), sep="  ")


def scores(found: "Scores", as_json: bool) -> None:
    if as_json:
        print(json.dumps(found.as_json()))
    else:
        table([[name, f"{value:.1f}"] for name, value in found.scores.items()])
        print(f"{found.items:,} items ({found.signature})")


def results(path: Path, stages: dict[str, dict[str, Any]], examples: int = 0) -> None:
    from seqcritic.formats.run import RunFolder, headline_split
    from seqcritic.reports.gallery import captioned_gallery

    run, first = RunFolder(path), next(iter(stages.values()))
    split = headline_split(first)
    rows = [[f"{split}, {first['splits'][split]['items']:,} images"]]
    rows[0] += first["splits"][split]["scores"]
    for name, stage in stages.items():
        rows.append([name, *(f"{v:.1f}" for v in stage["splits"][split]["scores"].values())])
    table(rows)
    for name, stage in stages.items():
        if stage["chosen_step"] == 0:
            print(
                f"{name}: nothing beat the starting weights on validation data, so it keeps them."
            )
    for photo in captioned_gallery(run)[:examples]:
        print(f"\n{photo['id']}")
        captions = {"a reference": photo["references"][0], **photo["captions"]}
        for name, text in captions.items():
            print(f"  {name:{max(map(len, captions))}}  {text}")
    print(f"\nReport: {run.report_file}")
