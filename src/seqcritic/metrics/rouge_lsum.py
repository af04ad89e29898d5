"""Summary-level ROUGE-L (Lin, 2004, section 3.2), which papers call ROUGE-Lsum."""

import re

import numpy as np
from numpy.typing import NDArray

from seqcritic.metrics.base import References, Texts
from seqcritic.metrics.pairs import Pairs, pair_table
from seqcritic.metrics.rouge import SummaryRouge, stems
from seqcritic.metrics.sentences import Floats, Ints, Sentences, Table, kernel

BREAK = "<BREAK>"  # Between sentences. No stem has capitals.

_SHORTENED = "|".join(["mr", "mrs", "ms", "dr", "prof", "st", "jr", "sr", "vs", "inc", "co"])
# An abbreviation or an initial matches first, so that its full stop ends nothing.
_END = re.compile(
    rf"\b(?:{_SHORTENED}|(?:[a-z]\.)*[a-z])(?<!['’].)\.|(?P<end>[.!?][\"'”’)\]]*\s|[。！？])",
    re.IGNORECASE,
)


def by_line(text: str) -> list[str]:
    first, *others = map(stems, text.split("\n"))
    return first + [word for line in others for word in (BREAK, *line)]


def by_sentence(text: str) -> list[str]:
    return by_line(_END.sub(lambda found: found[0] + "\n" if found["end"] else found[0], text))


class RougeLsum(SummaryRouge):
    def __init__(
        self, references: References, several: str = "best", units: str = "sentences"
    ) -> None:
        super().__init__(references, several=several)
        self.tokens = f"lsum:{units}"
        self._split = by_line if units == "lines" else by_sentence
        self._break = Sentences([BREAK]).words[0]

    def counts(self, pairs: Pairs, outputs: Texts) -> Floats:
        ours, theirs = outputs.split(self._split), self.references.texts.split(self._split)
        counts = np.zeros((len(pairs.refs), 3))
        _count(
            ours.words,
            ours.starts,
            theirs.words,
            theirs.starts,
            pairs.outputs,
            pairs.refs,
            self._break,
            pair_table(self._longest(ours), self._longest(theirs), "summary-rouge-lsum"),
            np.empty(ours.lengths.max(initial=0), np.bool_),
            np.empty(theirs.lengths.max(initial=0), np.bool_),
            counts,
        )
        return counts

    def _longest(self, texts: Sentences) -> int:
        """An upper bound, by at most one word, on the length of their sentences."""
        edges = np.union1d(texts.starts, np.flatnonzero(texts.words == self._break))
        return int(np.diff(edges).max(initial=0))


@kernel
def _count(
    all_words: Ints,
    starts: Ints,
    all_ref_words: Ints,
    ref_starts: Ints,
    outputs: Ints,
    refs: Ints,
    gap: int,
    table: Table,
    used: NDArray[np.bool_],
    marked: NDArray[np.bool_],
    counts: Floats,
) -> None:
    for pair in range(len(outputs)):
        words = all_words[starts[outputs[pair]] : starts[outputs[pair] + 1]]
        ref_words = all_ref_words[ref_starts[refs[pair]] : ref_starts[refs[pair] + 1]]
        for i in range(len(words)):
            used[i] = False
            counts[pair, 1] += words[i] != gap
        for j in range(len(ref_words)):
            marked[j] = False
            counts[pair, 2] += ref_words[j] != gap
        ref_first = 0
        while ref_first < len(ref_words):
            ref_end, first = _sentence_end(ref_words, ref_first, gap), 0
            while first < len(words):
                end = _sentence_end(words, first, gap)
                _mark(words[first:end], ref_words[ref_first:ref_end], table, marked[ref_first:])
                first = end + 1
            ref_first = ref_end + 1
        # Each word of the output pays for one marked word at most.
        for j in range(len(ref_words)):
            for i in range(len(words) if marked[j] else 0):
                if words[i] == ref_words[j] and not used[i]:
                    used[i] = True
                    counts[pair, 0] += 1
                    break


@kernel
def _sentence_end(words: Ints, place: int, gap: int) -> int:
    while place < len(words) and words[place] != gap:
        place += 1
    return place


@kernel
def _mark(words: Ints, ref_words: Ints, table: Table, marked: NDArray[np.bool_]) -> None:
    """The reference's words in a longest common subsequence: of several, rouge-score's."""
    for i in range(len(words) + 1):
        for j in range(len(ref_words) + 1):
            if i == 0 or j == 0:
                table[i, j] = 0
            elif words[i - 1] == ref_words[j - 1]:
                table[i, j] = table[i - 1, j - 1] + 1
            else:
                table[i, j] = max(table[i - 1, j], table[i, j - 1])
    i, j = len(words), len(ref_words)
    while i and j:
        if words[i - 1] == ref_words[j - 1]:
            i, j = i - 1, j - 1
            marked[j] = True
        elif table[i - 1, j] > table[i, j - 1]:
            i -= 1
        else:
            j -= 1
