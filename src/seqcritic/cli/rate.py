"""The `rate` commands."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import seqcritic
from seqcritic.arguments import without
from seqcritic.cli import display
from seqcritic.cli import options as o
from seqcritic.defaults import HOST, PORT, RATERS
from seqcritic.progress import say

app = typer.Typer(
    help="Have people rate outputs in a browser.", no_args_is_help=True, rich_markup_mode=None
)

Study = Annotated[Path, Argument(metavar="STUDY", help="One SQLite file, such as study.db.")]


@app.command()
def create(
    study: Study,
    systems: Annotated[
        list[str], Argument(metavar="SYSTEM...", help="RUN[:STAGE], or a file of outputs.")
    ],
    side_by_side: Annotated[
        bool, Option("--side-by-side", help="Compare each system with the first.")
    ] = False,
    raters: Annotated[str, Option(metavar="N|NAMES", help="A count, or ann,bo,cy.")] = str(RATERS),
    per_item: Annotated[
        int | None, Option(help=f"Raters for each item. Default: up to {RATERS}.")
    ] = None,
    inputs: Annotated[int | None, Option(help="Rate this many inputs, drawn at random.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Of a run. Default: test.")] = None,
    images: o.Images = None,
    sources: Annotated[Path | None, Option(metavar="FILE", help="Input texts, one a line.")] = None,
    seed: Annotated[int | None, Option(help="Fixes inputs, order and sides; never links.")] = None,
    output: o.Output = None,
    encoding: o.Encoding = None,
) -> None:
    """Make a study from runs or files of outputs."""
    keywords = without(locals(), "raters", "encoding")
    listed = int(raters) if raters.isdecimal() else [name.strip() for name in raters.split(",")]
    seqcritic.create_study(**keywords, raters=listed, encoding=encoding or "utf-8")


@app.command()
def serve(
    study: Study,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = HOST,
    port: int = PORT,
) -> None:
    """Print each rater's link and run the app."""
    seqcritic.serve_study(study, host, port)


@app.command()
def summary(study: Study, as_json: o.Json = False) -> None:
    """Scores with 95% intervals, and how far the raters agree."""
    found = seqcritic.summarize_study(study)
    if as_json:
        print(json.dumps(found))
        return
    columns = list(dict.fromkeys(key for scores in found["systems"].values() for key in scores))
    rows = [
        [name, *(_cell(row.get(key)) for key in columns)] for name, row in found["systems"].items()
    ]
    display.table([["", *columns], *rows])
    print(f"\n{found['ratings']:,} of {found['planned']:,} ratings, on {found['inputs']:,} inputs.")
    if columns != ["goodness", "vote"]:
        print(f"Differences are from {found['first']}.")
    for question, row in found["agreement"].items():
        if row["same"] is not None:
            alpha = "n/a" if row["alpha"] is None else f"{row['alpha']:.2f}"
            print(f"On {question}, {row['same']:.0f}% of pairs of raters agree; alpha is {alpha}.")


@app.command()
def export(
    study: Study, out: Annotated[Path, Option(metavar="FILE", help=".csv or .jsonl")]
) -> None:
    """Write the ratings as train --ratings reads them."""
    say(f"Wrote {seqcritic.export_study(study, out):,} rating(s) to {out}.")


def _cell(found: dict[str, Any] | None) -> str:
    if not found or found["score"] is None:
        return "n/a" if found else ""
    interval = " [{:.1f}, {:.1f}]".format(*found["interval"]) if found["interval"] else ""
    return f"{found['score']:.1f}{interval}"
