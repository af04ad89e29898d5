"""A user's function as a reward and a metric, with its mistakes caught where they happen."""

import hashlib
import sys
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricContext
from seqcritic.rewards.base import Output, Reward


@dataclass(frozen=True)
class CheckedReward:
    name: str
    function: Reward
    training: bool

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
            values = np.array(found.tolist() if hasattr(found, "tolist") else found, np.float64)
        except TypeError, ValueError:
            raise self._refusal(f"returned {found!r:.80}, not numbers", outputs, examples) from None
        if values.shape != (len(outputs),):
            count = f"{len(values)} number(s)" if values.ndim == 1 else f"shape {values.shape}"
            raise self._refusal(f"returned {count} for {len(outputs)} output(s)", outputs, examples)
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            raise self._refusal(f"returned {values[bad[0]]}", outputs, examples, bad[0])
        return values

    def _call(self, outputs: Sequence[Output], examples: Sequence[Example]) -> object:
        with ExitStack() as stack:
            # A reward model of theirs must compute in training as it does in validation.
            if torch := sys.modules.get("torch"):  # Scoring need not wait for its import.
                stack.enter_context(torch.no_grad())
                stack.enter_context(torch.autocast("cpu", enabled=False))
                stack.enter_context(torch.autocast("cuda", enabled=False))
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
        kept = ": the last checkpoint is kept" if self.training else ""
        return InputError(
            f"The reward {self.name} {cause}, {which} {output.text!r} of "
            f"{example.place or example.id}. It must give one finite number for each output. "
            f"Correct it and run the same line again{kept}."
        )


class _Watched(Example):
    """Tells its metric if its references are looked at."""

    __slots__ = ("metric",)

    def __getattribute__(self, name: str) -> Any:
        if name == "references" and (metric := getattr(self, "metric", None)):
            metric.reads_references = True
        return object.__getattribute__(self, name)


class CustomMetric(Metric):
    def __init__(self, reward: Reward, examples: Sequence[Example], given: References) -> None:
        self.reward, self.examples, self._given = reward, examples, given

    @classmethod
    def build(cls, context: MetricContext) -> Metric:
        name, options = context.name, context.options
        if name not in options.functions:
            raise InputError(f"{name} is a function of yours. Call it yourself, as the reward.")
        checked = CheckedReward(name, options.functions[name], options.training)
        return cls(checked, context.examples, context.references)

    def for_candidates(self) -> Metric:
        pairs = zip(self.examples, self._given.texts.texts, strict=True)
        watched = [_Watched(e.id, e.source, (t,), e.place, e.columns, e.turns) for e, t in pairs]
        other = CustomMetric(self.reward, watched, self._given)
        other.reads_references = False
        for example in watched:
            object.__setattr__(example, "metric", other)
        return other

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        complete = outputs.complete or [True] * len(items)
        given = list(map(Output, outputs.texts, complete, strict=True))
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
