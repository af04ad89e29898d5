"""The constraint seam, and the constraints that decoding offers."""

from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor

from seqcritic.data.batches import Batch


class Constraint(Protocol):
    """Limits the next token. Its state is opaque and has one row for each hypothesis."""

    def start(self, batch: Batch) -> Any:
        """One row for each input."""

    def restrict(self, state: Any, prefixes: Tensor, scores: Tensor) -> None:
        """Write -inf into `scores`, [rows, vocabulary], where a token may not follow its prefix."""

    def advance(self, state: Any, rows: Tensor, tokens: Tensor) -> Any:
        """Select `rows` and extend each by its token."""


class Stateless:
    """For constraints that the prefixes alone decide."""

    def start(self, batch: Batch) -> None:
        return None

    def advance(self, state: None, rows: Tensor, tokens: Tensor) -> None:
        return None


@dataclass(frozen=True)
class MinLength(Stateless):
    length: int
    eos: int

    def restrict(self, state: None, prefixes: Tensor, scores: Tensor) -> None:
        if prefixes.size(1) < self.length:
            scores[:, self.eos] = -float("inf")


@dataclass(frozen=True)
class NoRepeat(Stateless):
    """No n-gram of this size occurs twice."""

    size: int

    def restrict(self, state: None, prefixes: Tensor, scores: Tensor) -> None:
        if prefixes.size(1) >= self.size:
            ngrams = prefixes.unfold(1, self.size, 1)  # [rows, n-grams, size]
            tail = prefixes[:, None, prefixes.size(1) - self.size + 1 :]
            rows, places = (ngrams[..., :-1] == tail).all(2).nonzero(as_tuple=True)
            scores[rows, ngrams[rows, places, -1]] = -float("inf")
