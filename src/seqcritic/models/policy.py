"""The model seam: all that search, objectives and the trainer know about a model."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from torch import Tensor, nn

from seqcritic.data.batches import Batch, Sequences
from seqcritic.formats.example import Example
from seqcritic.models.linear import linear
from seqcritic.models.packing import fill

MAX_LENGTH = 1024  # Tokens in one output or reference.

# What ranks a prefix: its probability or, after beam-search optimization, its last token's raw
# logit or the sum of them all.
Scoring = Literal["probability", "last", "sum"]


class Tokenizer(Protocol):
    bos: int  # Fed to the first step.
    ends: Sequence[int]  # Any of these EOS tokens ends an output.
    banned: Sequence[int]  # Never generated: padding, BOS and, in most, the unknown word.

    def encode(self, text: str) -> list[int]:
        """Ids without BOS, ending with the first of `ends`."""

    def decode(self, ids: Iterable[int], source: Path | str = "") -> str:
        """The text that a user sees, for the input `source`."""


@dataclass(frozen=True)
class DecoderOutput:
    """A teacher-forced pass. Rows that share a prefix may share its entry."""

    hidden: Tensor  # [prefixes, width]
    at: Tensor  # [rows, time], the prefix that predicts each token; any prefix on padding
    weight: Tensor  # [vocabulary, width]. The output layer is run only where it is needed.
    bias: Tensor | None  # [vocabulary]

    def logits(self, prefixes: Tensor | None = None) -> Tensor:
        """Raw, [prefixes, vocabulary]. Filler rows may follow those asked for."""
        hidden = self.hidden if prefixes is None else self.hidden.index_select(0, fill(prefixes))
        return linear(hidden, self.weight, self.bias)

    def scores(self, prefixes: Tensor, tokens: Tensor) -> Tensor:
        """The raw logit of one token after each of these prefixes."""
        products = self.hidden.index_select(0, prefixes) * self.weight.index_select(0, tokens)
        return products.sum(1) + (0 if self.bias is None else self.bias.index_select(0, tokens))


class Decoder(Protocol):
    """What search needs.

    Encodings and states are opaque. A state has rows, and those of one input stay together.
    """

    scoring: Scoring

    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def training(self) -> bool: ...

    def train(self, mode: bool = True) -> Any:
        """Switch dropout on or off."""

    def collate(self, examples: Sequence[Example]) -> Batch: ...

    def encode(self, batch: Batch) -> Any:
        """The work that all outputs for an input share."""

    def start(self, encoded: Any, width: int, max_length: int) -> Any:
        """One row for each input, with room for `width` rows each over `max_length` steps."""

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        """Feed one token to each row: raw logits, [rows, vocabulary], and the next state.

        The state passed in may be used up.
        """

    def select(self, state: Any, rows: Tensor) -> Any:
        """Keep, drop, repeat or reorder rows, with their inputs still in ascending order."""


class Policy(Decoder, Protocol):
    """A decoder that can be trained."""

    @property
    def hidden_width(self) -> int: ...

    def teacher_force(self, encoded: Any, sequences: Sequences) -> DecoderOutput: ...


def inputs_per_batch(policy: Decoder, wanted: int) -> int:
    """For a pass without gradients. A large model may set an attribute of this name, as a limit."""
    return max(min(wanted, getattr(policy, "inputs_per_batch", wanted)), 1)


def frozen_copy[P: Policy](policy: P) -> P:
    """Of a policy that is a torch module. Only its trained weights take up memory again."""
    assert isinstance(policy, nn.Module)
    shared: list[object] = [p for p in policy.parameters() if not p.requires_grad]
    kept = {id(part): part for part in [*shared, policy.tokenizer]}
    return copy.deepcopy(policy, kept).eval().requires_grad_(False)
