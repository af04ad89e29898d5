"""Word and character error rates, as jiwer computes them. Case and punctuation count."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.pairs import Pairs
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.translation import tokenizer_for

END = "\0"  # No file of text holds it.


class ErrorRate(Metric):
    """Edits over the references' length. Of several references, the lowest rate counts."""

    def __init__(self, references: References, by_character: bool = False) -> None:
        self.references, self.by_character = references, by_character
        self.settings = f"{'cer' if by_character else 'wer'}:mixed-case,best"
        self.notes = () if by_character else unspaced_notes(references)

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        """[outputs, 2]: edits, and the reference's length."""
        from rapidfuzz.distance.Levenshtein import distance

        pairs = Pairs(self.references, items)
        ours = self._units(outputs, range(len(items)))
        theirs = self._units(self.references.texts, pairs.refs.tolist())
        rows = zip(pairs.outputs.tolist(), theirs, strict=True)
        found = np.array([(distance(ours[row], ref), len(ref)) for row, ref in rows], float)
        return found[pairs.best(-self.score(found))]

    def _units(self, texts: Texts, rows: Sequence[int]) -> Sequence[Sequence[str]]:
        ends = [END if texts.ended[row] else "" for row in rows] if texts.ended else ()
        chosen = zip_longest((texts.texts[row] for row in rows), ends, fillvalue="")
        if self.by_character:
            return [text.strip() + end for text, end in chosen]
        return [f"{text} {end}".split() for text, end in chosen]


def unspaced_notes(references: References) -> list[str]:
    if tokenizer_for(references.texts.texts) == "13a":
        return []
    return [
        "wer and ter count what stands between spaces, and these references are in a script that "
        "has none. Unless they have been split into words, use cer."
    ]
