"""Rebuilding the parts of a run from its folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torch import Tensor

from seqcritic.api.scoring import run_frequencies
from seqcritic.data.features import FeatureCache
from seqcritic.data.subwords import Subwords
from seqcritic.data.transitions import Transitions
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.data.words import WordBag
from seqcritic.formats.files import TextFile, write_json, write_text
from seqcritic.formats.run import RunFolder, split_stage
from seqcritic.formats.tasks import PARSING, TEXT, WORD_ORDERING
from seqcritic.metrics.cider import CiderD
from seqcritic.models.encoders import open_encoder
from seqcritic.models.hardware import Hardware
from seqcritic.models.lstm import Lstm
from seqcritic.models.readers import LstmReader, PhotoReader, Reader, TransformerReader
from seqcritic.models.transformer import Transformer
from seqcritic.rewards.base import InputMetrics
from seqcritic.training.checkpoint import load_tensors
from seqcritic.training.recipe import Model, Recipe, load_recipe


@dataclass(frozen=True)
class StoredStage:
    run: RunFolder
    stage: str

    @classmethod
    def find(cls, typed: str | Path, stage: str | None = None) -> "StoredStage":
        if stage is None:
            typed, stage = split_stage(typed)
        return cls(RunFolder(typed), RunFolder(typed).finished_stage(stage))

    def recipe(self) -> Recipe:
        return load_recipe(self.run.recipe_file)

    def vocabulary(self) -> Vocabulary:
        return stored_vocabulary(self.run)

    @property
    def is_beam_optimized(self) -> bool:
        return self.run.results()[self.stage]["scoring"] != "probability"

    def weights(self) -> dict[str, Tensor]:
        remedy = "Copy the run's folder again, whole."
        return load_tensors(self.run.weights_file(self.stage), remedy)[0]

    def hardware(self, device: str) -> Hardware:
        """A run trained in bf16 may have moved to a machine without it."""
        exact = self.recipe().general.precision == "fp32"
        return Hardware.choose(device, "fp32" if exact else "auto")

    def policy(self, hardware: Hardware) -> tuple[Transformer | Lstm, FeatureCache | None]:
        model, weights = self.recipe().model, self.weights()
        features = open_features(model, hardware, self.run)
        policy = build_model(model, self.vocabulary(), features, _feature_shape(weights))
        policy.load_state_dict(weights)
        return policy.to(hardware.device).eval(), features


def stored_vocabulary(run: RunFolder) -> Vocabulary:
    if run.task() is TEXT:
        return Subwords.parse(TextFile(run.subwords_file).text)
    kind = {WORD_ORDERING: WordBag, PARSING: Transitions}.get(run.task(), Vocabulary)
    return kind(TextFile(run.vocabulary_file).json())


def store_vocabulary(run: RunFolder, vocabulary: Vocabulary) -> None:
    if isinstance(vocabulary, Subwords):
        write_text(run.subwords_file, vocabulary.model.to_str())
    else:
        write_json(run.vocabulary_file, vocabulary.words)


def open_features(
    model: Model, hardware: Hardware, earlier: RunFolder | None
) -> FeatureCache | None:
    """None for text. A resumed or continued run keeps its encoder, even if the hub has moved on."""
    if model.encoder is None or model.grid is None:
        return None
    pinned = (earlier.header()["encoder"] if earlier else None) or {}
    revision = pinned["revision"] if pinned.get("name") == model.encoder else None
    return FeatureCache(open_encoder(model.encoder, model.grid, hardware, revision))


def build_model(
    settings: Model,
    vocabulary: Vocabulary,
    features: FeatureCache | None = None,
    shape: Sequence[int] | None = None,  # Of one photo's features.
) -> Transformer | Lstm:
    keys = {"layers", "width", "heads", "feedforward", "dropout"}
    sizes = settings.model_dump(include=keys, exclude_none=True)
    depth = settings.encoder_layers or 0
    reader: Reader
    if features:
        reader = PhotoReader(features, shape or features.shape, settings.width)
    elif settings.kind == "lstm":
        reader = LstmReader(vocabulary, depth, settings.width)
    else:
        reader = TransformerReader(
            vocabulary, depth, settings.width, settings.heads, sizes["feedforward"]
        )
    return (Lstm if settings.kind == "lstm" else Transformer)(vocabulary, reader, **sizes)


def _feature_shape(weights: dict[str, Tensor]) -> tuple[int, int] | None:
    if "reader.regions" not in weights:
        return None
    return weights["reader.regions"].size(0), weights["reader.project.weight"].size(1)


def mbr_metrics(run: RunFolder, metric: str | None, input_metrics: InputMetrics) -> InputMetrics:
    """Candidates are no corpus, so CIDEr-D takes its frequencies from the training split."""
    if metric != "cider-d":
        return input_metrics
    factories = {metric: partial(CiderD, frequencies=run_frequencies(run))}
    return lambda examples: factories
