"""What the built-in models share: an encoder, embeddings and an output layer."""

from collections.abc import Iterable, Sequence
from typing import get_args

import torch
from torch import Tensor, nn

from seqcritic.data.batches import Batch
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.formats.example import Example
from seqcritic.models.encoders import Encoder, Memory
from seqcritic.models.linear import Linear
from seqcritic.models.policy import DecoderOutput, Scoring


class Scored(nn.Module):
    """`scoring` is a buffer, so that weights are never parted from the rule that reads them."""

    _scoring: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("_scoring", torch.tensor(0))

    @property
    def scoring(self) -> Scoring:
        return get_args(Scoring)[int(self._scoring)]

    @scoring.setter
    def scoring(self, value: Scoring) -> None:
        self._scoring.fill_(get_args(Scoring).index(value))


class Network(Scored):
    def __init__(
        self,
        tokenizer: Vocabulary,
        encoder: Encoder,
        layers: Iterable[nn.Module],
        width: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        self.reader = encoder  # Runs store its weights under this name.
        self.hidden_width, self.dropout = width, dropout
        self.embedding = nn.Embedding(len(tokenizer), width)
        self.layers = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(width)
        self.output = Linear(width, len(tokenizer))
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        if encoder.shares_embeddings:
            self.output.register_parameter("weight", None)

    def collate(self, examples: Sequence[Example]) -> Batch:
        return Batch(examples, self.reader.collate(examples))

    @property
    def _rate(self) -> float:
        return self.dropout if self.training else 0.0

    def _read(self, batch: Batch) -> Memory:
        return self.reader(batch.inputs, self._embed, self._rate)

    def _embed(self, tokens: Tensor) -> Tensor:
        return self.embedding(tokens) * self.hidden_width**0.5

    def _finish(self, x: Tensor, at: Tensor) -> DecoderOutput:
        table = self.embedding if self.reader.shares_embeddings else self.output
        return DecoderOutput(self.norm(x), at, table.weight, self.output.bias)

    def _logits(self, x: Tensor) -> Tensor:
        return self._finish(x, x.new_empty(0)).logits()
