"""The settings that follow from the training captions: the vocabulary and the length limit."""

import math
from collections import Counter
from collections.abc import Sequence

from seqcritic.data.vocabulary import Vocabulary, usual_min_count
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.tokenizer import tokenize
from seqcritic.models.policy import MAX_LENGTH
from seqcritic.training.recipe import Recipe

MAX_WORDS_PER_IMAGE = 4096


def fit_to_text(
    recipe: Recipe, examples: Sequence[Example], vocabulary: Vocabulary | None
) -> Vocabulary:
    """Fill in the recipe's open keys. A trained model brings its own `vocabulary`."""
    counts: Counter[str] = Counter()
    lengths = []
    for example in examples:
        captions = [tokenize(text) for text in example.references]
        sizes = [len(words) for words in captions]
        if max(sizes) >= MAX_LENGTH or sum(sizes) > MAX_WORDS_PER_IMAGE:
            raise InputError(
                f"{example.place}: {example.id} is past the limit of {MAX_LENGTH - 1:,} words a "
                f"caption or {MAX_WORDS_PER_IMAGE:,} an image. Shorten or remove captions."
            )
        lengths += sizes
        for words in captions:
            counts.update(words)
    if recipe.decoding.max_length is None:
        # Room for all but one caption in a thousand, and for its EOS.
        longest = sorted(lengths)[math.ceil(0.999 * len(lengths)) - 1]
        recipe.decoding = recipe.decoding.changed(max_length=longest + 1)

    remedy = "The model of --from keeps its own words: train a new one for these captions."
    if vocabulary is None:
        remedy = "Check the captions, or lower model.min_count."
        recipe.model.min_count = recipe.model.min_count or usual_min_count(counts)
        vocabulary = Vocabulary.from_counts(counts, recipe.model.min_count)
    known = sum(counts[word] for word in vocabulary.words) / max(counts.total(), 1)
    if known < 0.5:
        raise InputError(f"The vocabulary knows only {known:.0%} of the training text. {remedy}")
    return vocabulary
