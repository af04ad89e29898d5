"""Rebuilding the parts of a run from its folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from seqcritic.data.features import FeatureCache
from seqcritic.data.photo_set import PhotoSet
from seqcritic.data.precomputed import PRECOMPUTED, Precomputed
from seqcritic.data.subwords import Subwords
from seqcritic.data.transitions import Transitions
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.data.words import WordBag
from seqcritic.errors import InputError
from seqcritic.formats.run import FORMAT, LAST, RunFolder, split_stage
from seqcritic.formats.tasks import CAPTIONS, PARSING, TEXT, WORD_ORDERING
from seqcritic.formats.writing import write_json, write_text
from seqcritic.metrics.registry import reads_option
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.encoders import open_encoder
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel
from seqcritic.models.lstm import Lstm
from seqcritic.models.pretrained.base import Pretrained
from seqcritic.models.pretrained.settings import PretrainedModel
from seqcritic.models.pretrained.tokenizer import HubTokenizer
from seqcritic.models.readers import LstmReader, PhotoReader, Reader, TransformerReader
from seqcritic.models.transformer import Transformer
from seqcritic.scoring.request import run_frequencies
from seqcritic.search.decoding import Decoding
from seqcritic.training.checkpoint import load_tensors
from seqcritic.training.recipe import Recipe, load_recipe
from seqcritic.training.sections import Model

AnyPolicy = Transformer | Lstm | Pretrained


@dataclass(frozen=True)
class StoredStage:
    run: RunFolder
    stage: str
    last: bool = False  # Its last weights, in the place of the chosen ones.

    @classmethod
    def find(cls, typed: str | Path, stage: str | None = None) -> "StoredStage":
        if stage is None:
            typed, stage = split_stage(typed)
        run, last = RunFolder(typed), bool(stage and stage.endswith(LAST))
        name = run.finished_stage((stage or "").removesuffix(LAST) or None)
        result = run.results()[name]
        last = last and result["chosen_step"] != result["steps"]
        if last and not run.weights_file(name + LAST).exists():
            raise InputError(
                f"{run.path} holds only the chosen weights of {name}. Leave out {LAST}."
            )
        return cls(run, name, last)

    @property
    def name(self) -> str:
        return self.stage + LAST if self.last else self.stage

    @property
    def weights_file(self) -> Path:
        return self.run.weights_file(self.name)

    def result(self) -> dict[str, Any]:
        return self.run.results()[self.stage]

    def recipe(self) -> Recipe:
        return load_recipe(self.run.recipe_file)

    def vocabulary(self) -> Vocabulary | HubTokenizer:
        if isinstance(model := self.recipe().model, PretrainedModel):
            return HubTokenizer(stored_hub(self.run), model)
        return stored_vocabulary(self.run)

    @property
    def is_beam_optimized(self) -> bool:
        if self.last:
            return bool(self.weights()["_scoring"])
        return self.result()["scoring"] != "probability"

    def weights(self) -> dict[str, Tensor]:
        remedy = "Copy the run's folder again, whole."
        return load_tensors(self.weights_file, remedy)[0]

    def hardware(self, device: str) -> Hardware:
        """A run trained in bf16 may have moved to a machine without it."""
        exact = self.recipe().general.precision == "fp32"
        return Hardware.choose(device, "fp32" if exact else "auto")

    def policy(self, hardware: Hardware) -> tuple[AnyPolicy, PhotoSet | None]:
        recipe, weights = self.recipe(), self.weights()
        shape = feature_shape(weights)
        photos = open_photos(recipe, hardware, self.run, shape)
        # Runs of format 3 were not compared with the untouched model, and must still open.
        refuse = self.run.first_format == FORMAT
        with hardware.own_randomness():
            policy = build_model(recipe.model, self.vocabulary(), hardware, photos, shape, refuse)
        try:
            policy.load_state_dict(weights)
        except RuntimeError:
            raise InputError(
                f"{self.weights_file} does not fit the model. Copy the run's folder again, whole."
            ) from None
        return policy.eval(), photos


def stored_vocabulary(run: RunFolder) -> Vocabulary:
    if run.task() is TEXT:
        with run.whole(run.subwords_file):
            return Subwords.parse(run.subwords_file.read_text(encoding="utf-8"))
    kind = {WORD_ORDERING: WordBag, PARSING: Transitions}.get(run.task(), Vocabulary)
    return kind(run.read(run.vocabulary_file))


def stored_hub(run: RunFolder) -> HubModel:
    """The pretrained model that a run began with: its own copy, or the same commit on the hub."""
    pinned = run.header()["pretrained"]
    if not pinned["name"] and not run.base_folder.is_dir():
        raise InputError(f"{run.base_folder} is missing. Copy the run's folder again, whole.")
    return HubModel(pinned["name"] or str(run.base_folder), pinned["revision"], text=True)


def store_vocabulary(run: RunFolder, vocabulary: Vocabulary | HubTokenizer) -> None:
    if isinstance(vocabulary, HubTokenizer):
        vocabulary.hub.copy_if_local(run.base_folder)
    elif isinstance(vocabulary, Subwords):
        write_text(run.subwords_file, vocabulary.model.to_str())
    else:
        write_json(run.vocabulary_file, vocabulary.words)


def open_photos(
    recipe: Recipe, hardware: Hardware, earlier: RunFolder | None, shape: Sequence[int] | None
) -> PhotoSet | None:
    """None for text. A resumed or continued run keeps its encoder, even if the hub has moved on."""
    if recipe.task is not CAPTIONS:
        return None
    if isinstance(model := recipe.model, PretrainedModel):
        return PhotoSet()
    if model.encoder == PRECOMPUTED:
        return Precomputed(shape[1] if shape else None)
    assert model.encoder and model.grid
    pinned = (earlier.header()["encoder"] if earlier else None) or {}
    if not earlier or pinned.get("name") != model.encoder:
        return FeatureCache(open_encoder(model.encoder, model.grid, hardware))
    name = str(earlier.base_folder) if earlier.base_folder.is_dir() else model.encoder
    return FeatureCache(open_encoder(name, model.grid, hardware, pinned["revision"]))


def build_model(
    settings: Model | PretrainedModel,
    vocabulary: Vocabulary | HubTokenizer,
    hardware: Hardware,
    features: PhotoSet | None = None,
    shape: Sequence[int] | None = None,  # Of one photo's features.
    refuse: bool = True,  # A pretrained model whose logits we do not match.
) -> AnyPolicy:
    if isinstance(vocabulary, HubTokenizer):
        from seqcritic.models.pretrained.loading import load_pretrained

        return load_pretrained(vocabulary, hardware, features, refuse)
    assert isinstance(settings, Model)
    keys = {"layers", "width", "heads", "feedforward", "dropout"}
    sizes = settings.model_dump(include=keys, exclude_none=True)
    depth = settings.encoder_layers or 0
    reader: Reader
    if isinstance(features, FeatureCache | Precomputed):
        reader = PhotoReader(features, shape or features.shape, settings.width)
    elif settings.kind == "lstm":
        reader = LstmReader(vocabulary, depth, settings.width)
    else:
        reader = TransformerReader(
            vocabulary, depth, settings.width, settings.heads, sizes["feedforward"]
        )
    model = (Lstm if settings.kind == "lstm" else Transformer)(vocabulary, reader, **sizes)
    return model.to(hardware.device)


def feature_shape(weights: dict[str, Tensor]) -> tuple[int, int] | None:
    if "reader.regions" not in weights:
        return None
    return weights["reader.regions"].size(0), weights["reader.project.weight"].size(1)


def mbr_options(run: RunFolder, decoding: Decoding, options: MetricOptions) -> MetricOptions:
    """Candidates are no corpus, so n-gram frequencies are those of the training split."""
    if reads_option(decoding.metrics, "frequencies"):
        return replace(options, frequencies=run_frequencies(run))
    return options
