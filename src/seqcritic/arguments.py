"""Passing a function's many keywords on, by name."""

from collections.abc import Mapping
from typing import Any


def without(arguments: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Give it `locals()` in a function's first statement, when those are just its arguments."""
    return {name: value for name, value in arguments.items() if name not in names}
