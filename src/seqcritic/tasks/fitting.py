"""What follows from the training text: the vocabulary, the lengths, and what can be learned."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from seqcritic.data.vocabulary import usual_min_count
from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example
from seqcritic.models.policy import MAX_LENGTH

MOST_TOKENS_TOGETHER = 4096  # Of one source's references. Attention's cost is the square of it.

Sizes = list[tuple[int, ...]]  # For each example in tokens, the input's and then its references'.


@dataclass
class Fitted:
    examples: list[Example]  # Those that train.
    tokenizer: Any  # None until one is learned.
    max_tokens: int | None = None  # On a side.
    model_keys: dict[str, Any] = field(default_factory=dict)  # Those that size a vocabulary.
    lengths: list[int] | None = None  # Of each example, to batch by.
    reference_lengths: list[int] = field(default_factory=list)  # In tokens, EOS included.
    notes: list[str] = field(default_factory=list)

    def leave_out(self, unfit: Sequence[bool], why: str) -> None:
        pairs = list(zip(self.examples, unfit, strict=True))
        self.examples = [example for example, out in pairs if not out]
        if places := [example.place for example, out in pairs if out]:
            self.notes.append(f"Left {len(places):,} out of training {why}: {some(places, 2)}.")
        if len(self.examples) < 2:
            raise InputError(f"Too little is left to train on. {' '.join(self.notes)}")

    def leave_out_empty(self) -> None:
        empty = [not (e.source and all(e.references)) for e in self.examples]
        self.leave_out(empty, "for an empty side")

    def min_count(self, counts: Counter[str]) -> int:
        self.model_keys["min_count"] = self.model_keys.get("min_count") or usual_min_count(counts)
        return self.model_keys["min_count"]

    def keep_short(self, sizes: Sizes, by_length: bool = True) -> None:
        limit = self.max_tokens or MAX_LENGTH
        sizes = self.keep_fitting(
            sizes,
            lambda source, target: source <= limit and target <= min(limit, MAX_LENGTH),
            f"for having over {limit} tokens on a side (data.max_tokens)",
        )
        self.reference_lengths = [size for sides in sizes for size in sides[1:]]
        if by_length:
            parts = [p for pair in zip(self.examples, sizes, strict=True) for p in _in_parts(*pair)]
            self.examples, self.lengths = [e for e, _ in parts], [size for _, size in parts]

    def keep_fitting(self, sizes: Sizes, fits: Callable[[int, int], bool], why: str) -> Sizes:
        """An input goes only if no reference fits beside it. Gives the sizes that stay."""
        unfit, trimmed = [], []
        for number, (source, *targets) in enumerate(sizes):
            kept = [fits(source, target) for target in targets or [1]]
            unfit.append(not any(kept))
            if any(kept) and not all(kept):
                example = self.examples[number]
                references = tuple(compress(example.references, kept))
                self.examples[number] = replace(example, references=references)
                sizes[number] = (source, *compress(targets, kept))
                trimmed.append(example.place)
        if trimmed:
            self.notes.append(
                f"Left out some references of {len(trimmed):,} input(s) {why}: {some(trimmed, 2)}."
            )
        self.leave_out(unfit, why)
        return [sides for sides, out in zip(sizes, unfit, strict=True) if not out]


def _in_parts(example: Example, sizes: tuple[int, ...]) -> list[tuple[Example, int]]:
    """With the length to batch each by. A stock phrase may have thousands of references."""
    source, *targets = sizes
    if (count := math.ceil(sum(targets) / MOST_TOKENS_TOGETHER)) <= 1:
        return [(example, max(source, sum(targets)))]
    return [
        (
            replace(example, references=example.references[n::count]),
            max(source, sum(targets[n::count])),
        )
        for n in range(count)
    ]


def check_known(known: int, total: int, remedy: str) -> None:
    if total and (share := known / total) < 0.5:
        raise InputError(f"The vocabulary knows only {share:.0%} of the training text. {remedy}")
