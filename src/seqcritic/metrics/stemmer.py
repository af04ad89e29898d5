"""NLTK's Porter stemmer, loaded on first use and asked once for each word."""

from functools import cache, lru_cache
from typing import Any


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    return _stemmer().stem(word)


@cache
def _stemmer() -> Any:
    from nltk.stem.porter import PorterStemmer

    return PorterStemmer()
