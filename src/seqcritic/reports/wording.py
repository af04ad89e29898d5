"""The template's filters for times, names and users' texts."""

import re
import unicodedata

from markupsafe import Markup


def duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(round(seconds / 5) * 5, 5)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def signed(value: float) -> str:
    """With as many decimals as it takes, up to three, to show that it is not 0."""
    decimals = next((n for n in (1, 2, 3) if round(value, n)), 1)
    return f"{value + 0.0:+.{decimals}f}".replace("-", "−")


def direction(text: str) -> str:
    """That of most words. A browser would go by the first, which may be a foreign name."""
    words = [set(map(unicodedata.bidirectional, word)) for word in text.split()]
    leftward = sum(bool(kinds & {"R", "AL"}) for kinds in words)
    return "rtl" if leftward >= max(sum("L" in kinds for kinds in words), 1) else "ltr"


def breakable(name: str) -> Markup:
    """A long name wraps after its separators, before it must within a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[@/,=_])(?=\w)", name))
