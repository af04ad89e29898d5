"""Which overrides hold several values, and the combinations of those that a sweep trains."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from seqcritic.config.overrides import Override, listed_values
from seqcritic.config.resolve import Request, draft_of
from seqcritic.errors import InputError
from seqcritic.runs.manifest import FREE_KEYS
from seqcritic.runs.sweep import SEED, check_size

LIST_KEYS = ("metrics", "trackers")
TEXT_KEYS = ("model.prompt", "model.system")  # Their commas are punctuation.

Values = dict[str, Any]  # One for each swept key.


@dataclass(frozen=True)
class Grid:
    overrides: Sequence[Override]  # As they were given.
    axes: Mapping[str, Sequence[Any]]  # The swept keys' values. Empty for an ordinary run.

    @classmethod
    def of(cls, request: Request) -> Grid:
        overrides = request.overrides
        listed = [listed_values(value) for _, value in overrides]
        if all(values is None for values in listed):
            return cls(overrides, {})
        # An objective, a baseline or a model brings keys of its own, so those are settled first.
        first = [
            (key, values[0] if values and not _is_path(value) else value)
            for (key, value), values in zip(overrides, listed, strict=True)
        ]
        draft, axes = draft_of(replace(request, overrides=first)), dict[str, Sequence[Any]]()
        for (key, value), values in zip(overrides, listed, strict=True):
            if key in axes:
                raise InputError(f"--set {key} is given twice. Put all its values in one list.")
            if values is not None and not _is_one_value(key, value, draft.plugin_field(key)):
                axes[key] = values
        check_size(prod(map(len, axes.values())))
        named = {key: list(map(request.plugins.name_of, values)) for key, values in axes.items()}
        for key, values in named.items():
            _check_axis(key, values)
        return cls(overrides, named)

    def combinations(self, request: Request, keys: Sequence[str]) -> list[Values]:
        """Seed by seed, so that a sweep which is cut short can compare what it has.

        The seed is always among the keys. So are `keys`, even where they now have one value.
        """
        axes = dict(self.axes)
        for key, value in self.overrides:
            if key in (*keys, SEED) and key not in self.axes:
                axes[key] = [request.plugins.name_of(value)]
        seeds = axes.pop(SEED, None)
        rows = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        if seeds is None:
            draft = draft_of(replace(request, overrides=self.at(rows[0])))
            seeds = [draft.tables[""].get(SEED, 0)]
        return [row | {SEED: seed} for seed in seeds for row in rows]

    def at(self, values: Values) -> list[Override]:
        """The overrides of one variant. Their order is kept, since a later one may add to one."""
        given = [(key, values.get(key, value)) for key, value in self.overrides]
        return [*given, (SEED, values[SEED])] if SEED in values else given


def _is_one_value(key: str, value: Any, own: FieldInfo | None) -> bool:
    """`own` is the key's field, if it is a parameter of the user's class."""
    if key in LIST_KEYS or _is_path(value):
        return True
    if own is None:
        return key in TEXT_KEYS and isinstance(value, str)
    if own.annotation is Any and isinstance(own.default, int | float) and isinstance(value, str):
        return False  # It has no annotation, and its default says that it takes a number.
    try:
        TypeAdapter[Any](own.annotation or Any).validate_python(value, strict=True)
    except ValidationError:
        return False
    return True


def _is_path(value: Any) -> bool:
    # Path.exists would raise on a long text.
    return isinstance(value, str) and os.path.exists(value)  # noqa: PTH110


def _check_axis(key: str, values: Sequence[Any]) -> None:
    if not values or "" in values:
        raise InputError(f"--set {key}: a value is missing. Write them as in {SEED}=0,1,2.")
    if key.rpartition(".")[2] in FREE_KEYS:
        raise InputError(
            f"--set {key} changes how a run is computed, and not what. Give it one value."
        )
    for place, value in enumerate(values):
        if value in values[:place]:
            raise InputError(f"--set {key} lists {value!r} twice. Give each value once.")
