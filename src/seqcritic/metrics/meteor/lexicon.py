"""What METEOR knows of single words: function words, Snowball stems and WordNet's synonyms."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from seqcritic.metrics.meteor.resources import word_list
from seqcritic.metrics.sentences import Ints

# WordNet's rules of detachment: a suffix, and what takes its place in the base form.
_NOUNS = "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y"
_VERBS = "es:e es: ed:e ed: ing:e ing:"
_ADJECTIVES = "er: est: er:e est:e"
_SUFFIXES = [rule.split(":") for rule in f"{_NOUNS} {_VERBS} {_ADJECTIVES}".split()]


class Vocabulary(NamedTuple):
    """Word i owns synsets[synset_starts[i]:synset_starts[i + 1]], which ascend."""

    is_function: Ints
    stems: Ints  # Equal for words with the same stem.
    synset_masks: Ints  # Words whose masks share no bit share no synset.
    synsets: Ints
    synset_starts: Ints


class _Entry(NamedTuple):
    is_function: bool
    stem: int
    synset_mask: int
    synsets: list[int]


class Lexicon:
    def __init__(self) -> None:
        self._function_words = set(word_list("function/english.words"))
        self._synsets = _paired_lines("synonym/english.synsets")
        self._irregular: dict[str, list[str]] = {}
        for base, forms in _paired_lines("synonym/english.exceptions").items():
            for form in forms.split():
                self._irregular.setdefault(form, []).append(base)

        # Snowball 2. NLTK's version and Snowball 3 stem some words differently.
        from py_rust_stemmers import SnowballStemmer

        self._stem = SnowballStemmer("english").stem_word
        self._entry = lru_cache(maxsize=1 << 17)(self._look_up)

    def vocabulary(self, words: Sequence[str]) -> Vocabulary:
        entries = list(map(self._entry, words))
        synsets = [entry.synsets for entry in entries]
        return Vocabulary(
            np.array([entry.is_function for entry in entries], np.int64),
            np.array([entry.stem for entry in entries], np.int64),
            np.array([entry.synset_mask for entry in entries], np.int64),
            np.fromiter(chain.from_iterable(synsets), np.int64),
            np.fromiter(accumulate(map(len, synsets), initial=0), np.int64),
        )

    def _look_up(self, word: str) -> _Entry:
        forms = word, *self._base_forms(word)
        synsets = {int(number) for form in forms for number in self._synsets.get(form, "").split()}
        mask = sum({1 << (synset % 63) for synset in synsets})
        return _Entry(word in self._function_words, hash(self._stem(word)), mask, sorted(synsets))

    def _base_forms(self, word: str) -> list[str]:
        """Whatever the part of speech, the first rule that gives a known word decides."""
        if word in self._irregular:
            return self._irregular[word]
        if len(word) <= 2 or word.endswith("ss"):
            return []
        for suffix, ending in _SUFFIXES:
            base = word.removesuffix(suffix) + ending
            if word.endswith(suffix) and base in self._synsets:
                return [base]
        return []


def _paired_lines(name: str) -> dict[str, str]:
    lines = word_list(name)
    return dict(zip(lines[::2], lines[1::2], strict=True))
