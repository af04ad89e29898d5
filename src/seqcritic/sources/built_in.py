"""Our own Transformer and LSTM."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from seqcritic.models.encoders import Encoder, FeatureEncoder, LstmEncoder, TransformerEncoder
from seqcritic.models.hardware import Hardware
from seqcritic.models.lstm import Lstm
from seqcritic.models.transformer import Transformer
from seqcritic.sources.base import Shape, Weights
from seqcritic.sources.scratch import FromScratch
from seqcritic.tasks.base import Task


class BuiltIn(FromScratch):
    kind: Literal["transformer", "lstm"] = "transformer"
    encoder_layers: int | None = Field(default=None, ge=1)
    layers: int | None = Field(default=None, ge=1)
    width: int = Field(default=256, ge=2)
    heads: int = Field(default=4, ge=1)
    feedforward: int | None = Field(default=None, ge=1)
    dropout: float = Field(default=0.1, ge=0, lt=1)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide width {self.width}. Change one")
        read = (
            {"layers": 2} if self.kind == "lstm" else {"layers": 3, "feedforward": 4 * self.width}
        )
        return self._completed(self.only_for(f"the {self.kind}", read, ["layers", "feedforward"]))

    def inherited_keys(self) -> dict[str, Any]:
        """None, so that a recipe with other sizes is told just that."""
        return {}

    def for_task(self, task: Task) -> Self:
        read = dict(task.model_keys)
        if "encoder_layers" in read:
            read["encoder_layers"] = self.layers
        return self._with_keys(f"the {task.name} task", read, "encoder_layers")

    def feature_shape(self, weights: Weights) -> Shape:
        if not self.encoder:
            return ()
        return weights["reader.regions"].size(0), weights["reader.project.weight"].size(1)

    def build(
        self, tokenizer: Any, inputs: Any, hardware: Hardware, shape: Shape, strict: bool
    ) -> Any:
        keys = {"layers", "width", "heads", "feedforward", "dropout"}
        sizes, depth = self.model_dump(include=keys, exclude_none=True), self.encoder_layers or 0
        encoder: Encoder
        if self.encoder:
            encoder = FeatureEncoder(inputs, shape or inputs.shape, self.width)
        elif self.kind == "lstm":
            encoder = LstmEncoder(tokenizer, depth, self.width)
        else:
            encoder = TransformerEncoder(
                tokenizer, depth, self.width, self.heads, sizes["feedforward"]
            )
        decoder = Lstm if self.kind == "lstm" else Transformer
        return decoder(tokenizer, encoder, **sizes).to(hardware.device)
