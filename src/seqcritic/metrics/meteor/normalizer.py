"""METEOR's `-norm`: a second tokenizer, which runs on the output of COCO's."""

import re
from collections.abc import Iterable

# Latin and Cyrillic. Any other letter is a token by itself.
_LETTER = "A-Za-zÀ-ÖØ-öø-ž\u0400-\u0527\u1d00-\u1d7f\ua640-\ua66e\ua67e-\ua697"
_ALNUM = _LETTER + "0-9"
_HELD_DOT = "\ud800"  # Stands for a dot of an ellipsis, which later rules must not see.

_is_plain = re.compile("[a-z0-9 ]*").fullmatch
_has_letter = re.compile(f"[{_LETTER}]").search
_SYMBOL = re.compile(f"[^{_ALNUM} \t\n\r\f.,'`‘’-]")
_ELLIPSIS = re.compile(r"\.\.+")
_CHUNK = re.compile("[^ \t\n\r\f]+")
# A rule consumes its context, so "a-b-c" gives "a b-c", as it does in the original.
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("([^0-9]),([^0-9])", r"\1 , \2"),
        ("([0-9]),([^0-9])", r"\1 , \2"),
        ("([^0-9]),([0-9])", r"\1 , \2"),
        ("[`‘’]", "'"),
        ("[“”]|''", ' " '),
        ("–|--", "-"),
        (f"([{_ALNUM}.])-([{_ALNUM}])", r"\1 \2"),
        (f"([^{_LETTER}])'([^{_LETTER}])", r"\1 ' \2"),
        (f"([^{_ALNUM}])'([{_LETTER}])", r"\1 ' \2"),
        (f"([{_LETTER}])'([^{_LETTER}])", r"\1 ' \2"),
        (f"([{_LETTER}])'([{_LETTER}])", r"\1 '\2"),
        ("([0-9])'s", r"\1 's"),
    ]
]


class Normalizer:
    def __init__(self, prefix_list: Iterable[str]) -> None:
        """Each line names an abbreviation that keeps its full stop, perhaps only before numbers."""
        rows = [line.split() for line in prefix_list if line.strip() and not line.startswith("#")]
        self._prefixes = {row[0] for row in rows if len(row) == 1}
        self._number_prefixes = {row[0] for row in rows if len(row) > 1}

    def __call__(self, text: str) -> list[str]:
        if _is_plain(text):
            return text.split()
        text = text.encode(errors="replace").decode()  # Lone surrogates, from undecodable bytes.
        text = _SYMBOL.sub(r" \g<0> ", f" {text} ")
        text = _ELLIPSIS.sub(lambda dots: f" {_HELD_DOT * len(dots[0])} ", text)
        for pattern, replacement in _RULES:
            text = pattern.sub(replacement, text)
        if "." in text:
            chunks = _CHUNK.findall(text)
            text = " ".join(map(self._full_stop, chunks, [*chunks[1:], " "], strict=False))
        return text.replace(_HELD_DOT, ".").lower().split()

    def _full_stop(self, chunk: str, following: str) -> str:
        """Drop an acronym's dots, keep an abbreviation's, and split off a sentence's."""
        word = chunk.removesuffix(".")
        if word in ("", chunk):
            return chunk
        if "." in word and _has_letter(word):
            return word.replace(".", "")
        if word in self._prefixes or "a" <= following[0] <= "z":
            return chunk
        if word in self._number_prefixes and "0" <= following[0] <= "9":
            return chunk
        return f"{word} ."
