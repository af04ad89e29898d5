"""`load`, `generate` and `evaluate`: a finished stage at work."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from seqcritic.api.source import DataSource, fingerprint
from seqcritic.data.features import FeatureCache
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.errors import InputError
from seqcritic.formats.example import SPLIT_NAMES, Example, Id
from seqcritic.formats.files import TextFile
from seqcritic.formats.inputs import read_inputs
from seqcritic.formats.outputs import check_output_name, write_outputs
from seqcritic.formats.run import RunFolder, id_key
from seqcritic.metrics.scoring import CAPTION_METRICS, Scores
from seqcritic.models.encoders import open_encoder
from seqcritic.models.hardware import Hardware
from seqcritic.models.transformer import TransformerCaptioner
from seqcritic.progress import say
from seqcritic.training.checkpoint import load_tensors
from seqcritic.training.evaluation import Evaluation, decode
from seqcritic.training.recipe import Model, load_recipe

Inputs = str | Path | Iterable[str | Path]


def build_model(
    settings: Model, vocabulary: Vocabulary, features: FeatureCache, shape: Sequence[int]
) -> TransformerCaptioner:
    sizes = settings.model_dump(include={"layers", "width", "heads", "feedforward", "dropout"})
    return TransformerCaptioner(vocabulary, features, shape, **sizes)


def load_weights(run: RunFolder, stage: str) -> dict[str, Tensor]:
    return load_tensors(run.weights_file(stage), "Copy the run's folder again, whole.")[0]


class Captioner:
    """A stage of a run. `policy` is its model, for search functions and your own training loop."""

    def __init__(self, run: str | Path, stage: str | None = None, device: str = "auto") -> None:
        self.run = RunFolder(run)
        self.stage = self.run.finished_stage(stage)
        self.recipe = load_recipe(self.run.recipe_file)
        model, revision = self.recipe.model, self.run.header()["encoder"]["revision"]
        # A run trained in bf16 may have moved to a machine without it.
        exact = self.recipe.general.precision == "fp32"
        hardware = Hardware.choose(device, "fp32" if exact else "auto")
        self.features = FeatureCache(open_encoder(model.encoder, model.grid, hardware, revision))
        weights = load_weights(self.run, self.stage)
        shape = weights["regions"].size(0), weights["project.weight"].size(1)
        vocabulary = Vocabulary(TextFile(self.run.vocabulary_file).json())
        self.policy = build_model(model, vocabulary, self.features, shape)
        self.policy.load_state_dict(weights)
        self.policy.to(hardware.device).eval()

    def prepare(self, examples: Sequence[Example]) -> None:
        """Check and encode photos, so that `policy.collate` can take their examples."""
        self.features.check(examples)
        self.features.fill()

    def generate(self, inputs: Inputs, **options: Any) -> list[str]:
        """A caption for each photo, in order. Takes the options of `caption`."""
        return [text for _, text in self.caption(inputs, **options)]

    def caption(
        self,
        inputs: Inputs,
        *,
        out: str | Path | None = None,
        images: str | Path | None = None,
        encoding: str = "utf-8",
        seed: int | None = None,
        beam: int | None = None,
        **decoding: Any,
    ) -> list[tuple[Id, str]]:
        """(id, caption) for photos, folders and .txt lists. `decoding` overrides the run's."""
        paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(p) for p in inputs]
        settings = self.recipe.decoding.changed(**{"beam_size": beam, **decoding})
        if seed is not None and not settings.sample:
            raise InputError("A seed has no effect without sampling. Leave it out, or sample.")
        if out is not None:
            check_output_name(out := Path(out))
            if self.run.holds(out) or out.resolve() in [path.resolve() for path in paths]:
                raise InputError(f"{out} is an input of this command. Give --out another name.")
        examples = read_inputs(paths, Path(images) if images else None, encoding)
        self.prepare(examples)
        known, digests = TextFile(self.run.ids_file).json(), self.features.digests
        ids = [known.get(id_key(e.source, digests[e.source]), e.id) for e in examples]
        texts = decode(self.policy, examples, settings, seed)
        if out is not None:
            write_outputs(out, ids, texts)
        return list(zip(ids, texts, strict=True))

    def evaluate(
        self,
        split: str | None = None,
        *,
        data: str | Path | None = None,
        images: str | Path | None = None,
        metrics: str | Iterable[str] = CAPTION_METRICS,
        beam: int | None = None,
        **decoding: Any,
    ) -> Scores:
        """Decode and score a split: by default test or, where there is none, validation."""
        settings = self.recipe.decoding.changed(**{"beam_size": beam, **decoding})
        source = DataSource.of(None, None, None, (), None, otherwise=self.run)
        if data:
            source = replace(source, path=str(data), images=None)
        elif not Path(source.path).exists():
            raise InputError(f"The run's data is no longer at {source.path}. Give it with --data.")
        if images:
            source = replace(source, images=str(images))
        splits = source.load(self.recipe.data).splits
        name = SPLIT_NAMES.get(split.lower()) if split else list(splits)[-1]
        if name not in splits:
            raise InputError(f"The data has no {split} split. Choose from {', '.join(splits)}.")
        evaluation = Evaluation(splits[name], metrics)
        self.prepare(splits[name])
        if fingerprint(splits[name], self.features) != self.run.header()["splits"].get(name):
            if not data:
                raise InputError(
                    f"The {name} split of {source.path} has changed since this run was trained. "
                    "Restore it, or name it with --data to score it as it is now."
                )
            say(f"This is not the {name} split that the run was trained beside.")
        say(f"Scoring the {self.stage} stage on the {name} split.")
        return evaluation(self.policy, settings, self.recipe.general.seed)[1]


def load(run: str | Path, stage: str | None = None, device: str = "auto") -> Captioner:
    """A run's last finished stage, or the one named."""
    return Captioner(run, stage, device)


def generate(
    run: str | Path, inputs: Inputs, stage: str | None = None, **options: Any
) -> list[str]:
    return load(run, stage).generate(inputs, **options)


def evaluate(
    run: str | Path, stage: str | None = None, split: str | None = None, **options: Any
) -> Scores:
    return load(run, stage).evaluate(split, **options)
