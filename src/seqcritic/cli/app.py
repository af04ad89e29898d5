"""The commands. Each imports what it needs when it runs, so that --help starts at once."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import seqcritic
from seqcritic.arguments import without
from seqcritic.cli import display, rate
from seqcritic.cli import options as o
from seqcritic.defaults import DEMO_RUN, RESAMPLES
from seqcritic.errors import InputError, enough_memory
from seqcritic.progress import is_first_process, say

app = typer.Typer(
    help="Train text generators on what they are judged by.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(rate.app, name="rate")


_OF_LOAD = ("run", "stage", "device", "ensemble", "constraints", "model")


def _given(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    """A command's parameters are its verb's, and what was left out takes the verb's default."""
    return {k: v for k, v in without(arguments, *others).items() if v not in (None, [])}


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
    out: Annotated[Path, Option(metavar="RUN")] = Path(DEMO_RUN),
    sets: o.Sets = None,
    control: o.Control = False,
) -> None:
    """Run the whole job on drawn pictures, with no download."""
    display.trained(out, seqcritic.demo(out, sets or (), control), examples=4)
    print("The data is synthetic: shapes drawn and captioned by this program.")


@app.command()
def train(
    out: Annotated[Path, Option(metavar="RUN", help="The same line again resumes it.")],
    data: Annotated[Path | None, Argument(help="Captions or texts: a file, or its folder.")] = None,
    images: o.Images = None,
    features: o.Features = None,
    source: o.Source = None,
    target: o.Target = None,
    separate_rows: o.SeparateRows = False,
    recipe: Annotated[
        str | None,
        Option(metavar="NAME|FILE.toml|MODULE:NAME", help="Default: by the kind of data."),
    ] = None,
    start_from: Annotated[
        str | None,
        Option("--from", metavar="RUN[:STAGE]|MODEL", help="A run, or a Hugging Face model."),
    ] = None,
    ratings: Annotated[
        Path | None, Option(metavar="FILE", help="Rated outputs, or a study.")
    ] = None,
    rating_scale: Annotated[str | None, Option(metavar="WORST..BEST", help="As in 1..5.")] = None,
    rating_column: Annotated[str | None, Option(metavar="NAME", help="Holds the ratings.")] = None,
    output: Annotated[str | None, Option(metavar="NAME", help="Holds the rated texts.")] = None,
    reward: Annotated[
        list[str] | None, Option(metavar="METRIC|MODULE:FUNCTION", help="Can repeat; they add up.")
    ] = None,
    sets: o.Sets = None,
    control: o.Control = False,
    tokenize: o.Tokenize = None,
    encoding: o.Encoding = None,
    constraints: o.Constraints = None,
) -> None:
    """Train a model, from data as downloaded to a report."""
    results = seqcritic.train(data, overrides=sets or (), **_given(locals(), "data", "sets"))
    if is_first_process():
        display.trained(out, results)


@app.command()
@o.sharing(o.decoding)
def generate(
    run: o.Run,
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT...",
            help="Photos, or folders, lists or tables of them; or text, in lines or a table.",
        ),
    ],
    stage: o.Stage = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help=".json, .jsonl, .csv, .txt or .conllu")
    ] = None,
    n_best: Annotated[int | None, Option(help="This many outputs each, with scores.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Makes sampling repeatable.")] = None,
    images: o.Images = None,
    features: o.Features = None,
    source: o.Source = None,
    target: o.Target = None,
    output: o.Output = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Of a data set given as INPUT.")
    ] = None,
    encoding: o.Encoding = None,
    ensemble: o.Ensemble = None,
    device: o.Device = "auto",
    constraints: o.Constraints = None,
    model: o.Model = None,
    **decoding: Any,
) -> None:
    """Caption photos, or write an output for each line or row of text."""
    keywords = _given(locals(), *_OF_LOAD, "decoding")
    loaded = seqcritic.load(run, stage, device, ensemble or (), constraints or None, model)
    found = loaded.stream(**keywords, **decoding)
    count = 0
    for part in found:
        count += len(part.rows)
        if not out:
            display.generated(part, ranked=n_best is not None)
    if out:
        say(f"Wrote {count:,} output(s) to {out}.")


@app.command()
@o.sharing(o.decoding)
def evaluate(
    run: o.Run,
    stage: o.Stage = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Default: test, or validation without one.")
    ] = None,
    metrics: o.Metrics = None,
    as_json: o.Json = False,
    per_item: o.PerItem = None,
    data: Annotated[
        Path | None, Option(help="Other data, or the run's own if it has moved.")
    ] = None,
    source: o.Source = None,
    target: o.Target = None,
    output: o.Output = None,
    separate_rows: o.SeparateRows = False,
    tokenize: o.Tokenize = None,
    encoding: o.Encoding = None,
    images: o.Images = None,
    features: o.Features = None,
    ensemble: o.Ensemble = None,
    device: o.Device = "auto",
    constraints: o.Constraints = None,
    model: o.Model = None,
    **decoding: Any,
) -> None:
    """Decode a split of a run's data and score it."""
    scores = seqcritic.evaluate(**_given(locals(), "as_json", "decoding"), **decoding)
    display.scores(scores, as_json)


@app.command()
@o.sharing(o.scoring)
def score(
    outputs: o.Outputs,
    refs: o.Refs = None,
    as_json: o.Json = False,
    per_item: o.PerItem = None,
    **scoring: Any,
) -> None:
    """Score a file of outputs against references."""
    display.scores(seqcritic.score(outputs, refs or (), per_item=per_item, **scoring), as_json)


@app.command()
@o.sharing(o.scoring)
def compare(
    systems: Annotated[
        list[Path],
        Argument(metavar="A B [C...]", help="Each is RUN[:STAGE], or a file as score reads it."),
    ],
    refs: o.Refs = None,
    as_json: o.Json = False,
    resamples: int = RESAMPLES,
    seed: Annotated[int, Option(min=0)] = 0,
    **scoring: Any,
) -> None:
    """Test whether B's outputs score differently from A's, by the paired bootstrap."""
    keywords = _given(locals(), "systems", "as_json", "scoring")
    if len(systems) < 2:
        raise InputError("Give two or more systems. For a run's own gains, use report.")
    found = seqcritic.compare(systems[0], systems[1], others=systems[2:], **keywords, **scoring)
    display.comparison(found, systems, as_json)


@app.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN[:STAGE]...", help="Runs, or sweeps.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help=".html, or for the table alone .md, .csv or .tex")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="The table's. Default: test, if all have it.")
    ] = None,
    metrics: Annotated[
        str | None, Option(metavar="NAMES", help="The table's, separated by commas.")
    ] = None,
) -> None:
    """Write a run's report again, finished or not, or set several runs side by side."""
    keywords = _given(locals(), "runs", "out")
    path = seqcritic.report(*runs, out=out, **keywords)
    say(display.seeds(seqcritic.table(*runs, **keywords)))  # A script reads the path alone.
    print(path)


@app.command()
@o.sharing(o.decoding)
def export(
    run: o.Run,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    stage: o.Stage = None,
    constraints: o.Constraints = None,
    **decoding: Any,
) -> None:
    """Write a fine-tuned Hugging Face model as a folder that transformers loads."""
    seqcritic.export(run, out, stage, constraints=constraints or None, **decoding)


def _skip_last_collection() -> None:
    # Triton, which PyTorch's CUDA builds load, would print all that was not freed as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Redirected on Windows, stdout would otherwise be in a code page that lacks most scripts.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # Imports and references are long-lived objects, and searching them for garbage over and over,
    # then once more on exit, takes a quarter of a short command's time.
    gc.set_threshold(500_000)
    atexit.register(_skip_last_collection)
    try:
        with enough_memory("Close other programs, or use less data or a smaller model."):
            app()
    except (InputError, OSError) as error:  # OSError: a full disk, a read-only folder.
        print(f"error: {error}", file=sys.stderr)  # From whichever process met it.
        sys.exit(2)
