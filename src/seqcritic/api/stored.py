"""Rebuilding the parts of a run from its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torch import Tensor

from seqcritic.api.scoring import run_frequencies
from seqcritic.data.features import FeatureCache
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.formats.example import Example
from seqcritic.formats.files import TextFile
from seqcritic.formats.run import RunFolder
from seqcritic.metrics.cider import CiderD
from seqcritic.metrics.names import Factories
from seqcritic.models.encoders import open_encoder
from seqcritic.models.hardware import Hardware
from seqcritic.models.transformer import TransformerCaptioner
from seqcritic.rewards.image_text import PhotoMetrics
from seqcritic.training.checkpoint import load_tensors
from seqcritic.training.recipe import Model, Recipe, load_recipe


@dataclass(frozen=True)
class StoredStage:
    run: RunFolder
    stage: str

    @classmethod
    def find(cls, typed: str | Path, stage: str | None = None) -> "StoredStage":
        """RUN or RUN:STAGE. A Windows drive's colon is part of RUN."""
        folder, _, suffix = str(typed).rpartition(":")
        if stage is None and folder and RunFolder(folder).is_started:
            typed, stage = folder, suffix
        return cls(RunFolder(typed), RunFolder(typed).finished_stage(stage))

    def recipe(self) -> Recipe:
        return load_recipe(self.run.recipe_file)

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(TextFile(self.run.vocabulary_file).json())

    def weights(self) -> dict[str, Tensor]:
        remedy = "Copy the run's folder again, whole."
        return load_tensors(self.run.weights_file(self.stage), remedy)[0]

    def hardware(self, device: str) -> Hardware:
        """A run trained in bf16 may have moved to a machine without it."""
        exact = self.recipe().general.precision == "fp32"
        return Hardware.choose(device, "fp32" if exact else "auto")

    def policy(self, hardware: Hardware) -> tuple[TransformerCaptioner, FeatureCache]:
        model, revision = self.recipe().model, self.run.header()["encoder"]["revision"]
        features = FeatureCache(open_encoder(model.encoder, model.grid, hardware, revision))
        weights = self.weights()
        shape = weights["regions"].size(0), weights["project.weight"].size(1)
        policy = build_model(model, self.vocabulary(), features, shape)
        policy.load_state_dict(weights)
        return policy.to(hardware.device).eval(), features


def build_model(
    settings: Model, vocabulary: Vocabulary, features: FeatureCache, shape: Sequence[int]
) -> TransformerCaptioner:
    sizes = settings.model_dump(include={"layers", "width", "heads", "feedforward", "dropout"})
    return TransformerCaptioner(vocabulary, features, shape, **sizes)


def mbr_metrics(
    run: RunFolder, metric: str | None, photo_metrics: PhotoMetrics
) -> Callable[[Sequence[Example]], Factories]:
    """Candidates are no corpus, so CIDEr-D takes its frequencies from the training split."""
    if metric != "cider-d":
        return photo_metrics
    factories = {metric: partial(CiderD, frequencies=run_frequencies(run))}
    return lambda examples: factories
