"""Split one whitespace-free chunk of a caption by the Penn Treebank rules."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from seqcritic.metrics import characters
from seqcritic.metrics.ptb_rules import (
    BEFORE_NUMBERS,
    ENDINGS,
    FUSED_WORDS,
    TITLES,
    rule_table,
    spell_sign,
)

# What pycocoevalcap removes. It lists brackets too, but in upper case, so they never match.
_DROPPED = frozenset(["", "''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])


class _Rule(NamedTuple):
    """A pattern whose first group is a token; the rest is context, and is read again."""

    pattern: re.Pattern[str]
    spell: Callable[[str], str]


def split_chunk(chunk: str, following: str = "") -> list[str]:
    """Tokenize text without whitespace, given the next such chunk if `looks_ahead` asks for it."""
    word = chunk.lower()
    word = word[:-1] if word.endswith((".", ",")) else word
    plain = chunk.isascii() and word.isalpha() and word not in FUSED_WORDS
    if plain and not (chunk.endswith(".") and _may_be_abbreviation(word)):
        return [word]
    return apply_rules(chunk, following)


def apply_rules(chunk: str, following: str = "") -> list[str]:
    """`split_chunk` without its shortcut for plain words."""
    chunk = characters.normalize(chunk)
    tokens = (token.replace("\u00ad", "") for token in _scan(chunk, following))
    return [token for token in tokens if token not in _DROPPED]


def looks_ahead(chunk: str) -> bool:
    """Whether the tokens of a chunk may depend on the next one, as in "no. 5"."""
    return chunk.endswith((".", ")")) and _open_ending().search(chunk[-6:]) is not None


def _may_be_abbreviation(word: str) -> bool:
    return len(word) == 1 or _abbreviations().fullmatch(word.capitalize()) is not None


@cache
def _abbreviations() -> re.Pattern[str]:
    return re.compile(f"(?i:{TITLES}|{ENDINGS}|{BEFORE_NUMBERS})")


@cache
def _open_ending() -> re.Pattern[str]:
    return re.compile(rf"(?i:(?<![a-z])(?:[a-z]|{BEFORE_NUMBERS})\.|\(\d{{2,3}}\))$")


def _scan(chunk: str, following: str) -> Iterator[str]:
    """Take the longest match at each position, context included; ties go to the earlier rule."""
    outline = characters.outline(f"{chunk} {following} ")
    position = 0
    while position < len(chunk):
        first = outline[position]
        if first == characters.IGNORED:
            position += 1
            continue
        longest, end = position, position + 1
        spell: Callable[[str], str] = spell_sign
        for rule in _rules_starting_with(first):
            match = rule.pattern.match(outline, position)
            if match and match.end() > longest:
                longest, end, spell = match.end(), match.end(1), rule.spell
        yield spell(chunk[position:end].lower())
        position = end


@cache
def _rules_starting_with(first: str) -> list[_Rule]:
    # Compiling on demand keeps the import fast; most text needs few of the rules.
    return [
        _Rule(re.compile(f"({token}){context}"), spell)
        for starts, token, context, spell in rule_table()
        if re.match(starts, first)
    ]
