"""The constraint seam, and the constraints that decoding offers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch
from torch import Tensor

from seqcritic.data.batches import Batch
from seqcritic.errors import InputError, some
from seqcritic.formats.example import without_references
from seqcritic.plugins import Plugin, Plugins, imported
from seqcritic.runs.folder import RunFolder


class Constraint(Protocol):
    """Limits the next token. Its state is opaque and has one row for each hypothesis.

    One that fixes an output's form also has `longest(batch)`, the most tokens that it can need.
    """

    def start(self, batch: Batch) -> Any:
        """One row for each input."""

    def restrict(self, state: Any, prefixes: Tensor, scores: Tensor) -> None:
        """Write -inf into `scores`, [rows, vocabulary], where a token may not follow its prefix."""

    def advance(self, state: Any, rows: Tensor, tokens: Tensor) -> Any:
        """Select `rows` and extend each by its token."""


MakeConstraint = Callable[[Any], Constraint]  # From the model's tokenizer.


def custom_constraints(
    given: Iterable[Plugin] | None, run: RunFolder | None
) -> dict[str, MakeConstraint]:
    """By name. A model that was trained under constraints must not lose them unnoticed."""
    if given is None and run and (names := run.manifest().constraints):
        raise InputError(
            f"{run.path} was trained with the constraint(s) {some(names)}. Give them with "
            "--constraint, or go without by --constraint none."
        )
    plugins = Plugins()
    for item in [given] if isinstance(given, str) else given or ():
        if item != "none":
            if not callable(make := imported(item) if isinstance(item, str) else item):
                raise InputError(f"{item}: give a class or function that takes the tokenizer.")
            plugins.name_of(make)
    return plugins.named


def length_limit(max_length: int | None, constraints: Sequence[Constraint], batch: Batch) -> int:
    """Without `max_length`, the constraints decide."""
    return max_length or min(c.longest(batch) for c in constraints if hasattr(c, "longest"))


class Rules:
    """Constraints at work on a set of prefixes, at first one empty prefix for each input."""

    def __init__(
        self, constraints: Sequence[Constraint], batch: Batch, ends: Sequence[int]
    ) -> None:
        self.constraints, self.ends = constraints, ends
        self.prefixes = torch.empty(len(batch), 0, dtype=torch.long, device=batch.device)
        unseeing = (
            replace(batch, examples=list(map(without_references, batch.examples)))
            if constraints
            else batch
        )
        self._states = [constraint.start(unseeing) for constraint in constraints]

    def restrict(self, scores: Tensor) -> Tensor:
        """In place. A row that is left no token may end, unless that would break its form."""
        if self.constraints:
            ending = scores[:, self.ends[0]]
            before = ending.clone()
            for constraint, state in zip(self.constraints, self._states, strict=True):
                constraint.restrict(state, self.prefixes, scores)
            stuck = scores.amax(1).isneginf()
            if any(hasattr(c, "longest") for c in self.constraints) and stuck.any():
                raise InputError("The constraints leave an output no legal token. Loosen yours.")
            ending.copy_(torch.where(stuck, before, ending))
        return scores

    def advance(self, rows: Tensor, tokens: Tensor) -> None:
        """Replace the rows by these extensions of them."""
        self.prefixes = torch.cat([self.prefixes[rows], tokens[:, None]], 1)
        self._states = [
            constraint.advance(state, rows, tokens)
            for constraint, state in zip(self.constraints, self._states, strict=True)
        ]


class Stateless:
    """For constraints that the prefixes alone decide."""

    def start(self, batch: Batch) -> None:
        return None

    def advance(self, state: None, rows: Tensor, tokens: Tensor) -> None:
        return None


@dataclass(frozen=True)
class MinLength(Stateless):
    length: int
    ends: Sequence[int]

    def restrict(self, state: None, prefixes: Tensor, scores: Tensor) -> None:
        if prefixes.size(1) < self.length:
            scores[:, list(self.ends)] = -float("inf")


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
