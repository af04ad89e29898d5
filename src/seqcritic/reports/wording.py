"""The template's filters for times, names and users' texts."""

import re
import unicodedata
from collections import Counter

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
    """That of most letters. A browser would go by the first, which may begin a foreign name."""
    kinds = Counter(map(unicodedata.bidirectional, text))
    return "rtl" if kinds["R"] + kinds["AL"] > kinds["L"] else "ltr"


def breakable(name: str) -> Markup:
    """A long name wraps after its separators, before it must within a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[@/,=_])(?=\w)", name))
