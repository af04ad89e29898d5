"""Every way in which words and phrases of an output may match those of a reference.

The order of the matches decides ties in the search, so it is the original's: exact words, stems,
synonyms, paraphrases of the reference, and paraphrases of the output.
"""

import numpy as np
from numpy.typing import NDArray

from seqcritic.metrics.meteor.language import Segments, may_hold
from seqcritic.metrics.meteor.lexicon import Vocabulary
from seqcritic.metrics.meteor.paraphrases import Paraphrases
from seqcritic.metrics.meteor.phrases import LONGEST
from seqcritic.metrics.sentences import kernel

Matches = NDArray[np.int32]  # [matches, FIELDS]
FIELDS = 5
OUT_START, OUT_LENGTH, REF_START, REF_LENGTH, MATCHER = range(FIELDS)
EXACT, STEM, SYNONYM, PARAPHRASE = range(4)

Span = tuple[int, int]  # A segment's first word, and the end of its words.


@kernel
def find_matches(
    segments: Segments,
    vocabulary: Vocabulary,
    paraphrases: Paraphrases,
    output: Span,
    reference: Span,
    matches: Matches,
) -> int:
    """Returns how many there are, which may be more than `matches` has room for."""
    out_words = segments.words[output[0] : output[1]]
    ref_words = segments.words[reference[0] : reference[1]]
    if len(out_words) == 0 or len(ref_words) == 0:
        return 0
    count = same_place = 0
    for j, ref_word in enumerate(ref_words):
        for i, word in enumerate(out_words):
            if word == ref_word:
                count = _add(matches, count, i, 1, j, 1, EXACT)
                same_place += i == j
    if same_place == len(out_words) == len(ref_words):  # Identical texts need no other matcher.
        return count

    for j, ref_word in enumerate(ref_words):
        for i, word in enumerate(out_words):
            if vocabulary.stems[word] == vocabulary.stems[ref_word] and word != ref_word:
                count = _add(matches, count, i, 1, j, 1, STEM)
        for i, word in enumerate(out_words):
            may_share = vocabulary.synset_masks[word] & vocabulary.synset_masks[ref_word]
            if may_share and word != ref_word and _are_synonyms(vocabulary, word, ref_word):
                count = _add(matches, count, i, 1, j, 1, SYNONYM)

    for of_output in (False, True):
        said, other = (output, reference) if of_output else (reference, output)
        count = _add_paraphrases(segments, paraphrases, said, other, of_output, matches, count)
    return count


@kernel
def _are_synonyms(vocabulary: Vocabulary, word: int, other: int) -> bool:
    synsets, starts = vocabulary.synsets, vocabulary.synset_starts
    a, b = starts[word], starts[other]
    while a < starts[word + 1] and b < starts[other + 1]:
        if synsets[a] == synsets[b]:
            return True
        a, b = a + (synsets[a] < synsets[b]), b + (synsets[a] > synsets[b])
    return False


@kernel
def _add_paraphrases(
    segments: Segments,
    paraphrases: Paraphrases,
    said: Span,
    other: Span,
    of_output: bool,
    matches: Matches,
    count: int,
) -> int:
    """Look in `other` for each target that the table gives for a phrase of `said`."""
    (first, end), (other_first, other_end) = said, other
    for start in range(end - first):
        for length in range(1, LONGEST + 1):
            source = segments.sources[length - 1, first + start]
            if source < 0:
                continue
            targets = paraphrases.targets[
                paraphrases.starts[source] : paraphrases.starts[source + 1]
            ]
            for target in targets:
                if not may_hold(segments.filters, other_first, other_end, target):
                    continue
                size = target & LONGEST
                for place in range(other_end - other_first):
                    if segments.phrases[size - 1, other_first + place] != target:
                        continue
                    if of_output:
                        count = _add(matches, count, start, length, place, size, PARAPHRASE)
                    else:
                        count = _add(matches, count, place, size, start, length, PARAPHRASE)
    return count


@kernel
def _add(
    matches: Matches,
    count: int,
    out_start: int,
    out_length: int,
    ref_start: int,
    ref_length: int,
    matcher: int,
) -> int:
    if count < len(matches):
        match = matches[count]
        match[OUT_START], match[OUT_LENGTH] = out_start, out_length
        match[REF_START], match[REF_LENGTH] = ref_start, ref_length
        match[MATCHER] = matcher
    return count + 1
