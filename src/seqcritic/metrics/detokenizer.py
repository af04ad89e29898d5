"""Readable text from caption tokens."""

import re
from collections.abc import Sequence

from seqcritic.metrics import ptb_rules
from seqcritic.metrics.characters import is_unspaced

_BRACKETS = {name: bracket for bracket, name in ptb_rules.BRACKETS.items()}
_CLITICS = frozenset(["'s", "'m", "'d", "'re", "'ve", "'ll", "n't"])
_NO_SPACE_AFTER = frozenset(["-lrb-", "-lsb-", "-lcb-", "¿", "¡"])
_NO_SPACE_BEFORE = frozenset(["-rrb-", "-rsb-", "-rcb-", "%", "°"])
_NUMBER_PREFIXES = frozenset(["$", "#", "¥"])
# "can not" is left apart: it reads well, and is as often written so.
_FUSED_PAIRS = frozenset((word[:3], word[3:]) for word in ptb_rules.FUSED_WORDS - {"cannot"})
_SECOND_HALVES = frozenset(second for _, second in _FUSED_PAIRS)
# Tokens that hold together only in capitals: "AT&T", "US$".
_CAPITALS = re.compile(r"[a-z]+(?:(?:[&+][a-z]+)+|\$)")
_PARENTHESES = re.compile("-[lr]rb-")


def detokenize(tokens: Sequence[str]) -> str:
    """Join tokens into text for people, undoing the splits that `tokenize` makes.

    Case and dropped punctuation are not restored.
    """
    letters = "".join(tokens)
    # bytes.isalpha is true only of ASCII, and is several times faster than str.isalpha.
    if letters.isascii() and letters.encode().isalpha() and _SECOND_HALVES.isdisjoint(tokens):
        return " ".join(tokens)
    pieces: list[str] = []
    previous = ""
    for token in tokens:
        if previous and not _touch(previous, token):
            pieces.append(" ")
        pieces.append(token if token.isalnum() else _spell(token))
        previous = token
    return "".join(pieces)


def _spell(token: str) -> str:
    if token in _BRACKETS:
        return _BRACKETS[token]
    if _CAPITALS.fullmatch(token):
        return token.upper()
    return _PARENTHESES.sub(lambda match: _BRACKETS[match[0]], token)  # ":-rrb-" is a smiley.


def _touch(left: str, right: str) -> bool:
    """Whether two tokens are written without a space between them."""
    if left in _NO_SPACE_AFTER or right in _NO_SPACE_BEFORE:
        return True
    if right == "n't":
        # After an "n" or a hyphenated word, the join would not be split in the same place.
        return left.isascii() and left.isalpha() and not left.endswith("n")
    if right in _CLITICS:
        return left[-1].isalnum() or left[-1] == "." or left in _NO_SPACE_BEFORE
    if left in _NUMBER_PREFIXES or left.endswith("$"):
        return right[:1].isdecimal()
    if left == "y'":
        return right.isalpha()
    if left == "'t":
        return right in ("is", "was")
    if is_unspaced(left):
        return is_unspaced(right) or right in _NO_SPACE_AFTER or right.isdecimal()
    if is_unspaced(right):
        return left in _NO_SPACE_BEFORE or left.isdecimal()
    return (left, right) in _FUSED_PAIRS
