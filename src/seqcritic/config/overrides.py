"""Reading `--set KEY=VALUE`, and the values that a comma list or a Python list holds."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from seqcritic.errors import InputError

Override = tuple[str, Any]
Overrides = Mapping[str, Any] | Iterable[str | Override]

_TOKENS = re.compile(r""" "(?:\\.|[^"\\])*" | '[^']*' | . """, re.VERBOSE | re.DOTALL)


def parse_overrides(overrides: Overrides) -> list[Override]:
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    return [_parse(each) if isinstance(each, str) else each for each in overrides]


def listed_values(value: Any) -> Sequence[Any] | None:
    """Those of a list, or of a text with commas outside brackets and quotes. Otherwise None."""
    if isinstance(value, list | tuple | range):
        return value
    if not isinstance(value, str):
        return None
    parts, depth = [""], 0
    for token in _TOKENS.findall(value):
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}"):
            depth -= 1
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [_value(part.strip()) for part in parts] if len(parts) > 1 else None


def _parse(text: str) -> Override:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: write it as key=value, as in cross-entropy.epochs=5.")
    return key, _value(value)


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError, RecursionError:
        return text  # Words need no quotes on a command line.
