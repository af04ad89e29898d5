"""The error that a user can put right."""

from collections.abc import Sequence


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy."""


def some(items: Sequence[object], limit: int = 5, separator: str = ", ") -> str:
    """The first few items and a count of the rest, for a message."""
    shown = [str(item) for item in items[:limit]]
    if len(items) > limit:
        shown.append(f"and {len(items) - limit:,} more")
    return separator.join(shown)
