"""The COCO caption tokenizer, without Java.

Captions repeat the same few thousand words, so each whitespace-separated chunk goes through the
rules in `ptb` once and is then looked up.
"""

from collections.abc import Sequence

from seqcritic.metrics import ptb
from seqcritic.metrics.characters import is_unspaced
from seqcritic.metrics.detokenizer import detokenize
from seqcritic.metrics.ptb_rules import FUSED_WORDS

__all__ = ["detokenize", "is_unspaced", "tokenize", "tokenize_lines"]

_PLAIN = b"abcdefghijklmnopqrstuvwxyz "

_MAX_CACHED_CHUNKS = 100_000
_MAX_CACHED_LENGTH = 40

# The Java tokenizer reads on into the next caption to judge the full stop in "the letter B."
# Most captions begin with this word.
_NEXT_CAPTION = "A"

_chunk_tokens: dict[str, tuple[str, ...]] = {}
_own_tokens: set[str] = set()  # Cached chunks that come out unchanged.


def tokenize(text: str) -> list[str]:
    """Split a caption into the lower-case tokens that coco-caption scores.

    Unlike coco-caption, scripts written without spaces give one token per character.
    """
    chunks = text.split()
    if _own_tokens.issuperset(chunks):
        return chunks
    tokens: list[str] = []
    try:
        for chunk in chunks:
            tokens += _chunk_tokens[chunk]
    except KeyError:
        return _tokenize_unseen(chunks)
    return tokens


def tokenize_lines(texts: Sequence[str]) -> list[str]:
    """Each text's tokens, between spaces. Most that a model writes are in that form already."""
    everything = "\n".join(texts)
    # What is left of each line without its plain letters and spaces.
    rests = everything.encode(errors="replace").translate(None, _PLAIN).split(b"\n")
    if len(rests) != len(texts) or any(word in everything for word in FUSED_WORDS):
        rests = [b"?"] * len(texts)
    return [
        " ".join(tokenize(text)) if rest else text for text, rest in zip(texts, rests, strict=True)
    ]


def _tokenize_unseen(chunks: list[str]) -> list[str]:
    tokens: list[str] = []
    for chunk, following in zip(chunks, [*chunks[1:], _NEXT_CAPTION], strict=True):
        known = _chunk_tokens.get(chunk)
        if known is not None:
            tokens += known
        elif ptb.looks_ahead(chunk):
            tokens += ptb.split_chunk(chunk, following)
        else:
            tokens += _split_and_remember(chunk)
    return tokens


def _split_and_remember(chunk: str) -> tuple[str, ...]:
    tokens = tuple(ptb.split_chunk(chunk))
    if len(chunk) <= _MAX_CACHED_LENGTH:
        if len(_chunk_tokens) >= _MAX_CACHED_CHUNKS:
            _chunk_tokens.clear()
            _own_tokens.clear()
        _chunk_tokens[chunk] = tokens
        if tokens == (chunk,):
            _own_tokens.add(chunk)
    return tokens
