"""A user's function as a reward and a metric, with its mistakes caught where they happen."""

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.base import Metric, References, Texts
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


class OwnMetric(Metric):
    def __init__(self, reward: Reward, examples: Sequence[Example], _: References) -> None:
        self.reward, self.examples = reward, examples

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        complete = outputs.complete or [True] * len(items)
        given = list(map(Output, outputs.texts, complete))
        return self.averaged(np.asarray(self.reward(given, [self.examples[i] for i in items])))


def with_own(metrics: InputMetrics, functions: Mapping[str, Reward]) -> InputMetrics:
    checked = {name: CheckedReward(name, function) for name, function in functions.items()}
    return lambda examples: {
        **metrics(examples),
        **{name: partial(OwnMetric, reward, examples) for name, reward in checked.items()},
    }
