"""`load`, `generate`, `evaluate`, `export` and `pretrained`: trained models at work."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seqcritic.arguments import without
from seqcritic.inference.checkpoint import Checkpoint
from seqcritic.inference.inputs import Inputs
from seqcritic.inference.model import TrainedModel
from seqcritic.io.encodings import Encoding
from seqcritic.metrics.scoring import Scores
from seqcritic.models.hardware import Hardware
from seqcritic.plugins import Plugin, Rewards
from seqcritic.progress import say
from seqcritic.search.decoding import decoding_keys
from seqcritic.sources.pretrained import Pretrained

_OF_LOAD = ("run", "stage", "device", "ensemble", "constraints", "model")


def load(
    run: str | Path,
    stage: str | None = None,
    device: str = "auto",
    ensemble: Iterable[str | Path] = (),
    constraints: Iterable[Plugin] | None = None,
    model: Plugin | None = None,
) -> TrainedModel:
    """A run's last finished stage, or the one named. `ensemble` adds others, as RUN[:STAGE].

    `constraints` and `model` give your own code again, where the run was trained with some.
    """
    stages = [Checkpoint.find(run, stage), *map(Checkpoint.find, ensemble)]
    return TrainedModel(stages, device, constraints, model)


def generate(
    run: str | Path,
    inputs: Inputs,
    stage: str | None = None,
    *,
    device: str = "auto",
    ensemble: Iterable[str | Path] = (),
    constraints: Iterable[Plugin] | None = None,
    model: Plugin | None = None,
    out: str | Path | None = None,
    images: str | Path | None = None,
    features: str | Path | None = None,
    source: str | None = None,
    target: str | Sequence[str] = (),
    output: str | None = None,
    encoding: Encoding | None = None,
    split: str | None = None,
    seed: int | None = None,
    n_best: int | None = None,
    beam: int | None = None,
    beam_size: int | None = None,
    length_penalty: float | None = None,
    groups: int | None = None,
    diversity: float | None = None,
    sample: bool | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    mbr: Plugin | None = None,
    samples: int | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    no_repeat: int | None = None,
    precision: str | None = None,
) -> list[str]:
    """`load` a run, and give its text for each input, as `TrainedModel.generate` does."""
    keywords = without(locals(), *_OF_LOAD)
    return load(run, stage, device, ensemble, constraints, model).generate(**keywords)


def evaluate(
    run: str | Path,
    stage: str | None = None,
    split: str | None = None,
    *,
    device: str = "auto",
    ensemble: Iterable[str | Path] = (),
    constraints: Iterable[Plugin] | None = None,
    model: Plugin | None = None,
    data: str | Path | None = None,
    images: str | Path | None = None,
    features: str | Path | None = None,
    source: str | None = None,
    target: str | Sequence[str] = (),
    output: str | None = None,
    encoding: Encoding | None = None,
    separate_rows: bool = False,
    metrics: Rewards | None = None,
    tokenize: str | None = None,
    per_item: str | Path | None = None,
    beam: int | None = None,
    beam_size: int | None = None,
    length_penalty: float | None = None,
    groups: int | None = None,
    diversity: float | None = None,
    sample: bool | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    mbr: Plugin | None = None,
    samples: int | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    no_repeat: int | None = None,
    precision: str | None = None,
) -> Scores:
    """`load` a run, and decode and score a split, as `TrainedModel.evaluate` does."""
    keywords = without(locals(), *_OF_LOAD)
    return load(run, stage, device, ensemble, constraints, model).evaluate(**keywords)


def export(
    run: str | Path,
    out: str | Path,
    stage: str | None = None,
    *,
    constraints: Iterable[Plugin] | None = None,
    beam: int | None = None,
    beam_size: int | None = None,
    length_penalty: float | None = None,
    groups: int | None = None,
    diversity: float | None = None,
    sample: bool | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    mbr: Plugin | None = None,
    samples: int | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    no_repeat: int | None = None,
    precision: str | None = None,
) -> Path:
    """Write a fine-tuned model as a folder that transformers loads, with its adapters merged.

    The generation config holds the run's decoding, or the one given.
    """
    keys, checkpoint = decoding_keys(locals()), Checkpoint.find(run, stage)
    checkpoint.export(Path(out), checkpoint.recipe.decoding.changed(**keys), constraints)
    say(f"Wrote the {checkpoint.name} stage to {out}. Its README.md says how to prompt it.")
    return Path(out)


def pretrained(
    name: str | Path,
    device: str = "auto",
    *,
    lora: int | None = None,
    gradient_checkpointing: bool | None = None,
    prompt: str | None = None,
    chat: bool | None = None,
    system: str | None = None,
    max_input: int | None = None,
    tiles: bool | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
) -> Any:
    """A Hugging Face model as a policy, for your own loop. The keywords are a recipe's [model]."""
    keys = without(locals(), "device") | {"name": str(name)}
    given = {key: value for key, value in keys.items() if value is not None}
    return Pretrained.checked(given).open(Hardware.choose(device))
