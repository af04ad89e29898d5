"""A user's function as a reward and a metric, with its mistakes caught where they happen."""

import hashlib
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.names import Factories
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.rewards.base import InputMetrics, Output, Reward


@dataclass(frozen=True)
class CheckedReward:
    name: str
    function: Reward

    def __call__(self, outputs: Sequence[Output], examples: Sequence[Example]) -> Floats:
        try:
            found = self._call(outputs, examples)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"raised {error!r} at {frame.filename}:{frame.lineno}"
            raise self._refusal(
                cause, outputs, examples, self._culprit(outputs, examples)
            ) from error
        try:
            values = np.array(found.tolist() if torch.is_tensor(found) else found, np.float64)
        except (TypeError, ValueError):
            raise self._refusal(f"returned {found!r:.80}, not numbers", outputs, examples) from None
        if values.shape != (len(outputs),):
            count = f"{len(values)} number(s)" if values.ndim == 1 else f"shape {values.shape}"
            raise self._refusal(f"returned {count} for {len(outputs)} output(s)", outputs, examples)
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            raise self._refusal(f"returned {values[bad[0]]}", outputs, examples, bad[0])
        return values

    def _call(self, outputs: Sequence[Output], examples: Sequence[Example]) -> object:
        # A reward model of theirs must compute in training as it does in validation.
        with (
            torch.no_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
        ):
            found = self.function(list(outputs), list(examples))
            return list(found) if hasattr(found, "__next__") else found  # type: ignore[arg-type]

    def _culprit(self, outputs: Sequence[Output], examples: Sequence[Example]) -> int | None:
        for place in range(len(outputs)):
            try:
                self._call(outputs[place : place + 1], examples[place : place + 1])
            except Exception:
                return place
        return None

    def _refusal(
        self,
        cause: str,
        outputs: Sequence[Output],
        examples: Sequence[Example],
        place: int | None = None,
    ) -> InputError:
        output, example = outputs[place or 0], examples[place or 0]
        which = "in a batch that opens with the output" if place is None else "for the output"
        return InputError(
            f"The reward {self.name} {cause}, {which} {output.text!r} of "
            f"{example.place or example.id}. It must give one finite number for each output. "
            "Correct it and run the same line again: the last checkpoint is kept."
        )


class _Watched(Example):
    """Tells its metric if its references are looked at."""

    __slots__ = ("metric",)

    def __getattribute__(self, name: str) -> Any:
        if name == "references" and (metric := getattr(self, "metric", None)):
            metric.reads_references = True
        return object.__getattribute__(self, name)


class OwnMetric(Metric):
    def __init__(self, reward: Reward, examples: Sequence[Example], given: References) -> None:
        self.reward, self.examples, self._given = reward, examples, given

    def for_candidates(self, owners: Ints) -> Metric:
        examples: list[Example] = []
        other = OwnMetric(self.reward, examples, self._given)
        other.reads_references = False
        for owner, text in zip(owners, self._given.texts.texts, strict=True):
            own = self.examples[owner]
            examples.append(
                _Watched(own.id, own.source, (text,), own.place, own.columns, own.turns)
            )
            object.__setattr__(examples[-1], "metric", other)
        return other

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        complete = outputs.complete or [True] * len(items)
        given = list(map(Output, outputs.texts, complete))
        return self.averaged(np.asarray(self.reward(given, [self.examples[i] for i in items])))


def arguments_of(function: Reward) -> str:
    """What tells two partials of one function apart, as far as it is plain data."""
    if not isinstance(function, partial):
        return ""

    def shown(value: object) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(shown, value))}]"
        if isinstance(value, dict | set | frozenset):
            items = value.items() if isinstance(value, dict) else value
            return str(sorted(map(shown, items)))
        return repr(value) if isinstance(value, str | int | float | None) else type(value).__name__

    return hashlib.sha256(
        shown([function.args, function.keywords]).encode(errors="replace")
    ).hexdigest()[:16]


def with_own(
    metrics: InputMetrics, functions: Mapping[str, Reward], others: Factories
) -> InputMetrics:
    checked = {name: CheckedReward(name, function) for name, function in functions.items()}
    return lambda examples: {
        **others,
        **metrics(examples),
        **{name: partial(OwnMetric, reward, examples) for name, reward in checked.items()},
    }
