"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Run = Annotated[Path, Argument(metavar="RUN", help="A folder that train made.")]
Outputs = Annotated[Path, Argument(help="COCO results, a table, CoNLL-U, or one output a line.")]
Refs = Annotated[list[Path] | None, Option(metavar="FILE", help="References; can repeat.")]
Stage = Annotated[
    str | None,
    Option(metavar="NAME", help="Default: the last stage. NAME@last is its last weights."),
]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where the photos are.")]
Features = Annotated[
    Path | None, Option(metavar="PATH", help="In the place of photos: .npy, .npz or HDF5.")
]
Encoding = Annotated[
    list[str] | None,
    Option(metavar="[FILE=]NAME", help="Of one text file, or of all. Default: utf-8. Can repeat."),
]
Source = Annotated[
    str | None, Option(metavar="NAME", help="The inputs' column, or their files' suffix.")
]
Target = Annotated[
    list[str] | None, Option(metavar="NAME", help="The same for references; can repeat.")
]
Output = Annotated[str | None, Option(metavar="NAME", help="The outputs' column.")]
SeparateRows = Annotated[
    bool, Option("--separate-rows", help="Do not make one item of rows with the same source.")
]
Tokenize = Annotated[
    str | None, Option(metavar="NAME", help="sacreBLEU's: 13a, intl, zh, char or none.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, mps, cuda, cuda:1, …")]
Metrics = Annotated[
    str | None, Option(metavar="NAMES", help="Separated by commas; also MODULE:FUNCTION.")
]
Json = Annotated[bool, Option("--json", help="Print unrounded JSON.")]
PerItem = Annotated[Path | None, Option(metavar="FILE", help="Item scores, as .csv or .jsonl.")]
Ensemble = Annotated[
    list[str] | None, Option(metavar="RUN[:STAGE]", help="Decode with this one too; can repeat.")
]
Constraints = Annotated[
    list[str] | None,
    Option("--constraint", metavar="MODULE:NAME", help="Your own constraint; can repeat."),
]
Model = Annotated[
    str | None, Option(metavar="MODULE:NAME", help="Your own, if the run was trained with one.")
]
Sets = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a recipe key: cross-entropy.epochs=5. Several values sweep: seed=0,1,2.",
    ),
]
Control = Annotated[
    bool, Option("--control", help="Also train cross-entropy for the same steps, to compare with.")
]


def decoding(
    beam: Annotated[int | None, Option(metavar="K", help="Beam size; 1 is greedy.")] = None,
    length_penalty: Annotated[float | None, Option(help="Rank by log p / length ** this.")] = None,
    groups: Annotated[int | None, Option(help="Split the beam into diverse groups.")] = None,
    diversity: Annotated[float | None, Option(help="The price of another group's word.")] = None,
    sample: Annotated[bool | None, Option("--sample", help="Sample; do not search.")] = None,
    temperature: Annotated[float | None, Option(help="Below 1, samples vary less.")] = None,
    top_k: Annotated[int | None, Option(help="Sample from this many words.")] = None,
    top_p: Annotated[float | None, Option(help="Sample from this much probability.")] = None,
    mbr: Annotated[
        str | None, Option(metavar="METRIC", help="Minimum Bayes risk, over samples or --beam.")
    ] = None,
    samples: Annotated[int | None, Option(help="How many --mbr chooses from.")] = None,
    min_length: Annotated[int | None, Option(help="Fewest words before the end.")] = None,
    max_length: Annotated[int | None, Option(help="Most tokens, the end included.")] = None,
    no_repeat: Annotated[int | None, Option(metavar="N", help="Block repeated N-grams.")] = None,
) -> None:
    """What is left out comes from the run."""


def scoring(
    metrics: Metrics = None,
    frequencies: Annotated[
        Path | None, Option(metavar="RUN|FILE", help="Where CIDEr-D counts its n-grams.")
    ] = None,
    images: Images = None,
    image_text_model: Annotated[
        str | None, Option(metavar="NAME", help="A CLIP or SigLIP model, for image-text.")
    ] = None,
    source: Source = None,
    target: Target = None,
    output: Output = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Of the references.")] = None,
    separate_rows: SeparateRows = False,
    tokenize: Tokenize = None,
    encoding: Encoding = None,
) -> None:
    """How outputs are scored."""


def sharing[Command: Callable[..., None]](
    group: Callable[..., None],
) -> Callable[[Command], Command]:
    """Show Typer a group's parameters in place of the command's **keywords, which get them."""

    def extend(command: Command) -> Command:
        *first, _ = inspect.signature(command).parameters.values()
        shared = inspect.signature(group).parameters.values()
        command.__signature__ = inspect.Signature([*first, *shared])  # type: ignore[attr-defined]
        command.__annotations__ |= group.__annotations__
        return command

    return extend
