"""The stages that learn from ratings: α × a policy gradient, plus a term that anchors the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.tasks import CAPTIONS, Task
from seqcritic.metrics.registry import needs_references
from seqcritic.metrics.selection import LOSS, RATING
from seqcritic.models.policy import frozen_copy
from seqcritic.objectives.anchors import Scaled, WithKl
from seqcritic.objectives.base import Objective
from seqcritic.objectives.cross_entropy import WithCrossEntropy
from seqcritic.objectives.off_policy import OffPolicy, Weights
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.search.decoding import MAX_BEAM_SIZE
from seqcritic.training.ratings import Ratings
from seqcritic.training.stages import Context, CrossEntropyStage, Stage


class RatingStage(Stage):
    needs_trained_model: ClassVar[bool] = True
    needs_probabilities: ClassVar[bool] = True

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return {"select_by": {RATING: 1.0}}

    @property
    def needs_references(self) -> bool:
        return LOSS in self.selection or needs_references(self.metrics)

    def fit_ratings(self, ratings: Ratings, references: bool) -> None:
        """Fill in keys that follow from the ratings, and from whether there are references too."""


class GradientStage(RatingStage):
    """An epoch is a pass over the rated inputs."""

    epochs: int = Field(default=4, ge=1)
    learning_rate: float = Field(default=1.5e-4, gt=0)
    validate_every: int | None = Field(default=100, ge=1)
    alpha: float = Field(ge=0)
    cross_entropy: float | None = Field(default=None, ge=0)  # None: 1 with references
    kl: float | None = Field(default=None, ge=0)  # None: 1 without them

    def fit_ratings(self, ratings: Ratings, references: bool) -> None:
        if self.cross_entropy and not references:
            raise InputError(f"{self.name}.cross_entropy needs references. Give DATA, or use kl.")
        self.cross_entropy = float(references) if self.cross_entropy is None else self.cross_entropy
        self.kl = float(not references) if self.kl is None else self.kl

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


class OffPolicyStage(GradientStage):
    alpha: float = Field(default=3.0, ge=0)
    samples: int = Field(default=8, ge=1, le=MAX_BEAM_SIZE)
    baseline: float | None = Field(default=None, ge=0, le=1)  # None: the mean rating
    weights: Weights = "per-batch"
    beta: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        own = {} if self.weights == "exact" else {"beta": 0.1}
        self.only_for("exact weights", own, among=["beta"])
        return self

    def fit_ratings(self, ratings: Ratings, references: bool) -> None:
        super().fit_ratings(ratings, references)
        self.baseline = ratings.mean if self.baseline is None else self.baseline

    def method(self, context: Context) -> Objective:
        assert self.baseline is not None
        return OffPolicy(self.baseline, self.samples, self.weights, self.beta or 0.0)


class OnPolicyStage(GradientStage):
    alpha: float = Field(default=10.0, ge=0)
    samples: int = Field(default=5, ge=2, le=MAX_BEAM_SIZE)
    image_text: bool  # Whether the estimator also sees an image-text model's embeddings.

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return super().defaults(task) | {"image_text": task is CAPTIONS}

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
    learning_rate: float = Field(default=1.5e-4, gt=0)
    validate_every: int | None = Field(default=100, ge=1)
    at_least: float = Field(default=0.75, ge=0, le=1)

    def fit_ratings(self, ratings: Ratings, references: bool) -> None:
        if len(self._liked(ratings)) < 2:
            raise InputError(
                f"Too few outputs are rated {self.at_least:g} or more. Lower at_least."
            )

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


RATING_STAGES: dict[str, type[Stage]] = {
    "ratings-off-policy": OffPolicyStage,
    "ratings-on-policy": OnPolicyStage,
    "ratings-control": ControlStage,
}
