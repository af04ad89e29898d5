"""The stages that learn from ratings: α × a policy gradient, plus a term that anchors the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import Field

from seqcritic.data.ratings import Ratings
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.registry import needs_references
from seqcritic.metrics.selection import LOSS, RATING
from seqcritic.models.policy import frozen_copy
from seqcritic.objectives.base import Objective
from seqcritic.objectives.cross_entropy import CrossEntropyStage, WithCrossEntropy
from seqcritic.objectives.regularizers import Scaled, WithKl
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.objectives.stage import Context, Stage
from seqcritic.search.decoding import MAX_BEAM_SIZE


class RatingStage(Stage):
    needs_trained_model: ClassVar[bool] = True
    needs_probabilities: ClassVar[bool] = True

    learning_rate: float = Field(default=1.5e-4, gt=0)
    validate_every: int | None = Field(default=100, ge=1)

    @classmethod
    def defaults(cls, goal: str) -> dict[str, Any]:
        return {"select_by": {RATING: 1.0}}

    @property
    def needs_references(self) -> bool:
        return LOSS in self.selection or needs_references(self.metrics)


class GradientStage(RatingStage):
    """An epoch is a pass over the rated inputs."""

    epochs: int = Field(default=4, ge=1)
    alpha: float = Field(ge=0)
    cross_entropy: float | None = Field(default=None, ge=0)  # None: 1 with references
    kl: float | None = Field(default=None, ge=0)  # None: 1 without them

    def keys_from_data(self, lengths: Sequence[int], ratings: Ratings | None) -> dict[str, Any]:
        if self.cross_entropy and not lengths:
            raise InputError(f"{self.name}.cross_entropy needs references. Give DATA, or use kl.")
        usual = {"cross_entropy": 1.0, "kl": 0.0} if lengths else {"cross_entropy": 0.0, "kl": 1.0}
        return {key: weight for key, weight in usual.items() if getattr(self, key) is None}

    def examples(self, context: Context) -> Sequence[Example]:
        assert context.ratings
        return context.ratings.train

    def build(self, context: Context) -> Objective:
        objective: Objective = Scaled(self.method(context), self.alpha)
        if self.cross_entropy:
            objective = WithCrossEntropy(objective, self.cross_entropy, context.examples)
        if self.kl:
            assert context.decoding.max_length
            objective = WithKl(
                objective, self.kl, frozen_copy(context.policy), context.decoding.max_length
            )
        return objective

    def method(self, context: Context) -> Objective:
        raise NotImplementedError


class OnPolicyStage(GradientStage):
    groups: ClassVar[tuple[str, ...]] = ("stage", "ratings-on-policy")

    alpha: float = Field(default=10.0, ge=0)
    samples: int = Field(default=5, ge=2, le=MAX_BEAM_SIZE)
    image_text: bool = False  # Whether the estimator also sees an image-text model's embeddings.

    def method(self, context: Context) -> Objective:
        assert context.estimator
        return SelfCritical(
            context.estimator(self.image_text),
            context.decoding.max_length,
            samples=self.samples,
            constraints=context.constraints,
        )


class ControlStage(RatingStage, CrossEntropyStage):
    """Plain cross-entropy, with the texts rated `at_least` this added to the references."""

    epochs: int = Field(default=2, ge=1)
    at_least: float = Field(default=0.75, ge=0, le=1)

    def keys_from_data(self, lengths: Sequence[int], ratings: Ratings | None) -> dict[str, Any]:
        assert ratings
        if len(self._liked(ratings)) < 2:
            raise InputError(
                f"Too few outputs are rated {self.at_least:g} or more. Lower at_least."
            )
        return {}

    def examples(self, context: Context) -> Sequence[Example]:
        assert context.ratings
        return [*context.examples, *self._liked(context.ratings)]

    def _liked(self, ratings: Ratings) -> list[Example]:
        liked = []
        for example in ratings.train:
            pairs = zip(example.references, example.columns["ratings"], strict=True)
            if texts := tuple(text for text, rating in pairs if rating >= self.at_least):
                liked.append(replace(example, references=texts))
        return liked
