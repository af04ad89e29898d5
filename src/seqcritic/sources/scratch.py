"""What the models share that start from nothing: our vocabularies, and frozen image features."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import torch
from pydantic import AfterValidator, Field

from seqcritic.data.features import FeatureCache
from seqcritic.data.inputs import InputStore
from seqcritic.data.precomputed import PRECOMPUTED, Precomputed
from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import whole_name
from seqcritic.models.image_encoders import BUILT_IN, open_encoder
from seqcritic.models.pretrained.tokenizer import needs_template
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.manifest import Pin
from seqcritic.runs.source import DataSource
from seqcritic.sources.base import ModelSource, Shape, Weights
from seqcritic.tasks.base import Task
from seqcritic.tasks.fitting import Fitted

MOST_NEW_TOKENS = 10_000


def _encoder_name(name: str) -> str:
    """The working folder may well hold one called precomputed."""
    return name if name in (BUILT_IN, PRECOMPUTED) else whole_name(name)


class FromScratch(ModelSource):
    kind: str
    encoder: Annotated[str, AfterValidator(_encoder_name)] | None = None
    grid: int | None = Field(default=None, ge=1, le=32)
    min_count: int | None = Field(default=None, ge=1)  # None: from the data
    subwords: int | None = Field(default=None, ge=1, le=1_000_000)

    @classmethod
    def keys_for(cls, data: DataSource) -> dict[str, Any]:
        return {"encoder": PRECOMPUTED} if data.features else {}

    def _with_keys(self, choice: str, read: Mapping[str, Any], *more: str) -> Self:
        if self.encoder == PRECOMPUTED:
            read = {key: value for key, value in read.items() if key != "grid"}
        among = ["encoder", "grid", "min_count", "subwords", *more]
        return self.changed(**self.only_for(choice, read, among))

    def starting_tokenizer(
        self, task: Task, run: RunFolder, origin: RunFolder | None
    ) -> tuple[Self, Any]:
        return self, self.stored_tokenizer(task, origin) if origin else task.resumed_vocabulary(run)

    def stored_tokenizer(self, task: Task, run: RunFolder) -> Any:
        return task.vocabulary.load(run)

    def fit(self, task: Task, fitted: Fitted, grow: bool) -> None:
        self.check_examples(fitted.tokenizer, fitted.examples)
        if grow and not task.constrained:  # Those read a new word as its shape.
            _grow(fitted)
        fitted.model_keys = self.model_dump(include={"min_count", "subwords"})
        task.fit(fitted)

    def check_examples(self, tokenizer: Any, examples: Sequence[Example]) -> None:
        if chat := next((example for example in examples if example.turns), None):
            raise InputError(needs_template(chat))

    def input_kind(self, task: Task) -> type[InputStore]:
        if not self.encoder:
            return task.inputs
        return Precomputed if self.encoder == PRECOMPUTED else FeatureCache

    def open_inputs(
        self, task: Task, hardware: Hardware, earlier: RunFolder | None, shape: Shape
    ) -> InputStore:
        """A resumed or continued run keeps its encoder, even if the hub has moved on."""
        if not self.encoder:
            return task.inputs()
        if self.encoder == PRECOMPUTED:
            return Precomputed(shape)
        assert self.grid
        name, revision = self.encoder, None
        if earlier and (pin := earlier.manifest().encoder) and pin.name == name:
            revision = pin.revision
            name = str(earlier.base_folder) if earlier.base_folder.is_dir() else name
        encoder = open_encoder(name, self.grid, hardware, revision)
        return FeatureCache(encoder, Pin(self.encoder, encoder.revision))

    def load_weights(self, policy: Any, weights: Weights) -> None:
        """The vocabulary may have grown.

        A new token's logit is below the mean of the others, so outputs start as they were.
        """
        grown, size = dict(weights), len(policy.tokenizer)
        for name, wanted in policy.state_dict().items():
            known = weights.get(name, wanted)
            if wanted.shape[:1] == (size,) and len(known) < size:
                new = known.amin() if known.ndim == 1 else known.mean(0)
                grown[name] = torch.cat([known, new.expand(size - len(known), *new.shape)])
        policy.load_state_dict(grown)


def _grow(fitted: Fitted) -> None:
    """By every new token or, if there are very many, by the commonest."""
    counts = fitted.tokenizer.lacks(text for example in fitted.examples for text in example.texts)
    if new := sorted(counts, key=lambda token: (-counts[token], token))[:MOST_NEW_TOKENS]:
        left = (
            f" The {len(counts) - len(new):,} rarest stay unknown."
            if len(counts) > len(new)
            else ""
        )
        fitted.notes.append(f"The vocabulary grew by {len(new):,} token(s): {some(new)}.{left}")
        fitted.tokenizer = fitted.tokenizer.grown(new)
