"""The commands. Each imports what it needs when it runs, so that --help starts at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import seqcritic
from seqcritic.cli import display
from seqcritic.errors import InputError
from seqcritic.progress import say

app = typer.Typer(
    help="Train text generators on what they are judged by.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Run = Annotated[Path, Argument(metavar="RUN", help="A folder that train made.")]
Stage = Annotated[str | None, Option(metavar="NAME", help="Default: the last stage.")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where the photos are.")]
Encoding = Annotated[str, Option(metavar="NAME", help="Of text files with no byte-order mark.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1, …")]
Metrics = Annotated[str, Option(metavar="NAMES", help="Separated by commas.")]
Json = Annotated[bool, Option("--json", help="Print unrounded JSON.")]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a recipe key: cross-entropy.epochs=5."),
]
Beam = Annotated[int | None, Option(metavar="K", help="Beam size; 1 is greedy.")]
LengthPenalty = Annotated[float | None, Option(help="Rank by log p / length ** this.")]
MinLength = Annotated[int | None, Option(help="Fewest words before the end.")]
MaxLength = Annotated[int | None, Option(help="Most tokens, the end included.")]

DEFAULT_METRICS = "cider-d,bleu,rouge-l"


def _version(asked: bool) -> None:
    if asked:
        print(seqcritic.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True)] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="RUN")] = Path("runs/demo"), sets: Sets = None
) -> None:
    """Run the whole job on drawn pictures, with no download."""
    display.results(out, seqcritic.demo(out, overrides=sets or ()), examples=4)
    print("The data is synthetic: shapes drawn and captioned by this program.")


@app.command()
def train(
    out: Annotated[Path, Option(metavar="RUN", help="The same line again resumes it.")],
    data: Annotated[Path | None, Argument(help="A caption file, or its folder.")] = None,
    images: Images = None,
    source: Annotated[str | None, Option(metavar="NAME", help="The image column.")] = None,
    target: Annotated[
        list[str] | None, Option(metavar="NAME", help="A caption column; can repeat.")
    ] = None,
    recipe: Annotated[str, Option(metavar="NAME|FILE.toml")] = "captions",
    start_from: Annotated[
        str | None, Option("--from", metavar="RUN[:STAGE]", help="Start from these weights.")
    ] = None,
    sets: Sets = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of caption files. Default: utf-8.")
    ] = None,
) -> None:
    """Train a captioner, from photos as downloaded to a report."""
    results = seqcritic.train(
        data,
        out,
        images=images,
        source=source,
        target=target or (),
        encoding=encoding,
        recipe=recipe,
        start_from=start_from,
        overrides=sets or (),
    )
    display.results(out, results)


@app.command()
def generate(
    run: Run,
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Photos, folders, or .txt lists of photos.")
    ],
    stage: Stage = None,
    out: Annotated[Path | None, Option(metavar="FILE", help=".json, .jsonl or .txt")] = None,
    beam: Beam = None,
    length_penalty: LengthPenalty = None,
    sample: Annotated[bool, Option("--sample", help="Sample instead of searching.")] = False,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: Annotated[int | None, Option(min=0, help="Makes sampling repeatable.")] = None,
    min_length: MinLength = None,
    max_length: MaxLength = None,
    images: Images = None,
    encoding: Encoding = "utf-8",
    device: Device = "auto",
) -> None:
    """Caption photos."""
    captions = seqcritic.load(run, stage, device).caption(
        inputs,
        out=out,
        images=images,
        encoding=encoding,
        seed=seed,
        beam=beam,
        length_penalty=length_penalty,
        sample=sample or None,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        min_length=min_length,
        max_length=max_length,
    )
    if out:
        say(f"Wrote {len(captions):,} caption(s) to {out}.")
    else:
        print("\n".join(f"{name}\t{text}" for name, text in captions))


@app.command()
def evaluate(
    run: Run,
    stage: Stage = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Default: test, or validation without one.")
    ] = None,
    metrics: Metrics = DEFAULT_METRICS,
    as_json: Json = False,
    beam: Beam = None,
    length_penalty: LengthPenalty = None,
    min_length: MinLength = None,
    max_length: MaxLength = None,
    data: Annotated[Path | None, Option(help="The data, if it has moved.")] = None,
    images: Images = None,
    device: Device = "auto",
) -> None:
    """Decode a split of a run's data and score it."""
    scores = seqcritic.load(run, stage, device).evaluate(
        split,
        data=data,
        images=images,
        metrics=metrics,
        beam=beam,
        length_penalty=length_penalty,
        min_length=min_length,
        max_length=max_length,
    )
    display.scores(scores, as_json)


@app.command()
def score(
    outputs: Annotated[Path, Argument(help="COCO results, a table, or one output a line.")],
    refs: Annotated[list[Path], Option(metavar="FILE", help="References; can repeat.")],
    metrics: Metrics = DEFAULT_METRICS,
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Score a file of outputs against references."""
    display.scores(seqcritic.score(outputs, refs, metrics, encoding=encoding), as_json)


@app.command()
def report(runs: Annotated[list[Path], Argument(metavar="RUN...")]) -> None:
    """Write each run's report.html again, finished or not."""
    for run in runs:
        print(seqcritic.report(run))


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:  # OSError: a full disk, a read-only folder.
        say(f"error: {error}")
        sys.exit(2)
