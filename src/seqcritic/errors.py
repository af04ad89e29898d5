"""The error that a user can put right."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy."""


class NoReferences(InputError):
    """The data may hold inputs alone, which is enough for some rewards."""


class BadRow(InputError):
    """A fault in one row. Where a file has only a few, the rest may be read."""


def some(items: Sequence[object], limit: int = 5, separator: str = ", ") -> str:
    """The first few items and a count of the rest, for a message."""
    shown = [str(item) for item in items[:limit]]
    if len(items) > limit:
        shown.append(f"and {len(items) - limit:,} more")
    return separator.join(shown)


def needs_extra(module: str, extra: str, what: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f'{what} needs {module}. Install it with: pip install "seqcritic[{extra}]"'
        )


@contextmanager
def enough_memory(remedy: str) -> Iterator[None]:
    """PyTorch reports a failed allocation as a RuntimeError, in each device's own words."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        signs = "out of memory", "can't allocate memory", "not enough memory", "bad_alloc"
        if isinstance(error, RuntimeError) and not any(sign in str(error) for sign in signs):
            raise
        raise InputError(f"Out of memory. What was saved is kept. {remedy}") from None
