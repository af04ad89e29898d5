"""What the caption tokenizer takes each Unicode character for."""

import re
import unicodedata
from functools import lru_cache

# Stand-ins for whole classes, so that the token rules need no Unicode tables.
LETTER = "é"
MARK = "\u0301"
DIGIT = "\u0660"
SYMBOL = "§"
UNSPACED = "字"
IGNORED = " "

_Ranges = tuple[tuple[int, int], ...]

_UNSPACED_BLOCKS: _Ranges = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x2E80, 0x2FDF),  # Han radicals
    (0x3005, 0x3007),  # Han repetition marks and zero
    (0x3021, 0x3029),  # Han numerals
    (0x3031, 0x3035),  # kana repetition marks
    (0x3038, 0x303C),
    (0x3040, 0x30FF),  # kana
    (0x31F0, 0x31FF),
    (0x3400, 0x4DBF),  # Han
    (0x4E00, 0x9FFF),
    (0xA9E0, 0xA9FF),  # Myanmar extensions
    (0xAA60, 0xAA7F),
    (0xF900, 0xFAFF),  # Han compatibility forms
    (0xFF66, 0xFF9F),  # half-width kana
    (0x1AFF0, 0x1B16F),  # historic kana
    (0x20000, 0x3FFFF),  # Han extensions
)

# The Java tokenizer keeps the signs in these ranges and silently deletes all others.
_SYMBOLS: _Ranges = (
    (0x00A1, 0x00F7),
    (0x0387, 0x0387),
    (0x0589, 0x0589),
    (0x05BE, 0x060C),
    (0x061B, 0x061B),
    (0x061E, 0x066A),
    (0x066D, 0x07F8),
    (0x0964, 0x0965),
    (0x0E3F, 0x0E3F),
    (0x1FBD, 0x1FBD),
    (0x2016, 0x2023),
    (0x2030, 0x203B),
    (0x203E, 0x2042),
    (0x2044, 0x2044),
    (0x2070, 0x208E),
    (0x20A4, 0x20A4),
    (0x2100, 0x214F),
    (0x2153, 0x215E),
    (0x2190, 0x2BFF),
    (0x3012, 0x3012),
    (0xFFE0, 0xFFE1),
    (0xFFE5, 0xFFE6),
)

# Emoji styling and mathematical alphabets, which Unicode files under marks and letters.
_DECORATIONS: _Ranges = (
    (0x20D0, 0x20FF),
    (0xFE00, 0xFE0F),
    (0x1D000, 0x1D7FF),
    (0xE0000, 0xE0FFF),
)

# Signs that the Java tokenizer takes for letters.
_MODIFIERS: _Ranges = ((0x02C2, 0x02FF), (0x0375, 0x0375), (0x0384, 0x0385), (0x055A, 0x055F))

# Characters that a token rule names, and which therefore stand for themselves.
_NAMED = frozenset("‘’‚‛“”„‟‹›«»‐‑–—―…¢£¤€₠\u00ad\u200c\u200d⁄")

_WINDOWS_1252 = dict(zip("\x80\x91\x92\x93\x94\x96\x97", "€‘’“”–—", strict=True))
_WIDE_PUNCTUATION = dict(zip("。、・｡､･｢｣｟｠～", '.,-.,-""()~', strict=True))


_UNSPACED = re.compile(f"[{''.join(f'{chr(a)}-{chr(b)}' for a, b in _UNSPACED_BLOCKS)}]")


def unspaced_part(text: str) -> list[str]:
    """Its characters of scripts without spaces, if they outnumber its other words."""
    found = [] if text.isascii() else _UNSPACED.findall(text)
    others = re.findall(r"\w+", _UNSPACED.sub(" ", text)) if found else ()
    return found if len(found) > len(others) else []


def is_unspaced(token: str) -> bool:
    """Whether a token is one character, with its marks, of a script written without spaces."""
    if token.isascii() or _stand_in(token[0]) != UNSPACED:
        return False
    return all(_stand_in(character) == MARK for character in token[1:])


def normalize(text: str) -> str:
    """Compose accents and replace CJK punctuation with its ASCII twin."""
    if text.isascii():
        return text
    return "".join(map(_twin, unicodedata.normalize("NFC", text)))


def outline(text: str) -> str:
    """Replace non-ASCII characters, one for one, with the stand-ins for their classes."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(map(_stand_in, text))


def _within(character: str, ranges: _Ranges) -> bool:
    code = ord(character)
    return any(first <= code <= last for first, last in ranges)


@lru_cache(maxsize=1 << 14)
def _twin(character: str) -> str:
    # Wide punctuation carries its own spacing: "3，4" is two numbers, unlike "3,4".
    if character in _WIDE_PUNCTUATION:
        return f" {_WIDE_PUNCTUATION[character]} "
    if "！" <= character <= "～" and not character.isalnum():
        return f" {unicodedata.normalize('NFKC', character)} "
    return _WINDOWS_1252.get(character, character)


@lru_cache(maxsize=1 << 14)
def _stand_in(character: str) -> str:
    if character.isascii():
        return character if character.isprintable() else IGNORED
    if character in _NAMED:
        return character
    if _within(character, _DECORATIONS):
        return IGNORED
    category = unicodedata.category(character)
    # Half-width voicing signs are letters to Unicode, but belong to the kana before them.
    if category[0] == "M" or character in "\uff9e\uff9f":
        return MARK
    # Unassigned here means a Han character newer than this Python's Unicode tables.
    if _within(character, _UNSPACED_BLOCKS) and category[0] != "P" and category not in ("Sc", "Sk"):
        return UNSPACED
    if category[0] == "L" or _within(character, _MODIFIERS):
        return LETTER
    if category == "Nd":
        return DIGIT
    return SYMBOL if _within(character, _SYMBOLS) else IGNORED
