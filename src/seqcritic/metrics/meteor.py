"""METEOR (Lavie and Agarwal, 2007) by NLTK, matching exact words and stems, with no synonyms."""

from itertools import zip_longest
from types import SimpleNamespace

from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.stemmer import stem
from seqcritic.metrics.tokenizer import tokenize

_STEMMER = SimpleNamespace(stem=stem)
# WordNet is a separate download, and a score must not depend on whether a machine has it.
_NO_SYNONYMS = SimpleNamespace(synsets=lambda word: ())


class Meteor(Metric):
    tokens, settings = "tok:coco", "meteor:nltk,exact+stem"

    def __init__(self, references: References) -> None:
        self._references, self._starts = _tokens(references.texts), references.starts

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        from nltk.translate.meteor_score import meteor_score

        scores = []
        for words, item in zip(_tokens(outputs), items, strict=True):
            references = self._references[self._starts[item] : self._starts[item + 1]]
            scores.append(meteor_score(references, words, stemmer=_STEMMER, wordnet=_NO_SYNONYMS))
        return self.averaged(scores)


def _tokens(texts: Texts) -> list[list[str]]:
    ends = zip_longest(texts.texts, texts.ended, fillvalue=False)
    return [[*tokenize(str(text)), *([" end"] if ended else [])] for text, ended in ends]
