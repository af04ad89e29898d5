"""The model seam: all that search, objectives and the trainer know about a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.formats.example import Example

MAX_LENGTH = 1024  # Tokens in one output or reference.


class Tokenizer(Protocol):
    bos: int
    eos: int
    banned: Sequence[int]  # Never generated: padding, BOS and the unknown word.

    def encode(self, text: str) -> list[int]:
        """Ids without BOS, ending with EOS."""

    def decode(self, ids: Iterable[int]) -> str:
        """The text that a user sees."""


@dataclass(frozen=True)
class Forced:
    """A teacher-forced pass. Rows that share a prefix may share its entry."""

    logits: Tensor  # [prefixes, vocabulary], raw
    hidden: Tensor  # [prefixes, width]
    at: Tensor  # [rows, time], the prefix that predicts each token; any prefix on padding


class Decoder(Protocol):
    """What search needs.

    Encodings and states are opaque. A state has rows, and those of one input stay together.
    """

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

    def teacher_force(self, encoded: Any, sequences: Sequences) -> Forced: ...
