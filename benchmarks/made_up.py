"""Text with the lengths and the vocabulary of real data, and no meaning."""

import numpy as np

random = np.random.default_rng(0)
LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))


def sentences(count, vocabulary, mean_length, exponent):
    """Zipf's law over made-up words."""
    words = ["".join(random.choice(LETTERS, random.integers(2, 10))) for _ in range(vocabulary)]
    lengths, odds = (
        3 + random.poisson(mean_length - 3, count),
        np.arange(2.0, vocabulary + 2) ** -exponent,
    )
    drawn = iter(random.choice(vocabulary, lengths.sum(), p=odds / odds.sum()).tolist())
    return [" ".join([words[next(drawn)] for _ in range(n)]).capitalize() + "." for n in lengths]
