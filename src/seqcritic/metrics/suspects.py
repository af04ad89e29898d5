"""Signs that a score is not of what the user meant to score."""

from collections.abc import Iterator, Sequence
from functools import cache

from seqcritic.errors import InputError

MARKS = {"@@": "@@ ", "▁": "▁", "Ġ": "Ġ", "##": " ##"}
MARKS |= {mark: mark for mark in ("<pad>", "<s>", "</s>", "[PAD]", "[SEP]", "<|endoftext|>")}
MOST_COMPARED = 400  # Items, spread over all, that are compared with their neighbours' references.
FEWEST_COMPARED = 8
LEAD = 0.7  # Wins less losses, as a share of those compared.


def suspects(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Iterator[str]:
    written = "\n".join(outputs)
    for name, mark in MARKS.items():
        if mark in written and not any(mark in text for group in references for text in group):
            count = sum(mark in output for output in outputs)
            yield (
                f"{count:,} output(s) hold {name}, and no reference does. A tokenizer's marks "
                "count as text: decode the outputs first."
            )
    same = sum(output in group for output, group in zip(outputs, references, strict=True) if output)
    if same > max(0.9 * len(outputs), 1):
        yield (
            f"{same:,} of {len(outputs):,} outputs equal one of their references. Check that the "
            "outputs are a system's."
        )
    yield from _shift(outputs, references)


def _shift(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Iterator[str]:
    """A lost or added line sets all later outputs beside their neighbours' references."""
    places = range(1, len(outputs) - 1, len(outputs) // MOST_COMPARED + 1)
    if len(places) < FEWEST_COMPARED or not all(references):
        return

    trigrams = cache(_trigrams)

    def overlap(place: int, shift: int) -> float:
        ours, theirs = trigrams(outputs[place]), trigrams(references[place + shift][0])
        shared = len(ours & theirs)
        return shared / max(len(ours) + len(theirs) - shared, 1)

    for shift, side in ((1, "next"), (-1, "previous")):
        # The tail in which the neighbour wins by most. It must win nearly throughout.
        lead = best = first = 0
        for count, place in enumerate(reversed(places), 1):
            lead += 1 if overlap(place, shift) > overlap(place, 0) else -1
            if lead > best and lead >= max(LEAD * count, FEWEST_COMPARED):
                best, first = lead, place
            if lead + len(places) - count < LEAD * len(places):
                break  # Even if it won all the rest.
        if best:
            yield (
                f"From about item {first + 1:,} on, each output fits the {side} item's references "
                "better than its own. Look for a lost or added line."
            )


def _trigrams(text: str) -> set[str]:
    """Of characters, so that it works in any script."""
    lowered = text[:200].lower()
    return {lowered[i : i + 3] for i in range(len(lowered) - 2)}


def check_not_words(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    """Several one-word references each are plausible only beside outputs of about a word."""
    single = all(" " not in text for group in references for text in group)
    several = sum(len(group) > 2 for group in references) > len(references) / 2
    if single and several and sum(len(text.split()) > 2 for text in outputs) > len(outputs) / 2:
        raise InputError(
            f"The references {list(references[0][:4])} could be one sentence's words, or one-word "
            'answers. Nest a list for each reference: [["a", "dog"]], or [["yes"], ["no"]].'
        )
