"""Made-up systems whose true difference is known, to count how often an interval holds it."""

import numpy as np

from seqcritic.scoring.seeds import seed_interval, seed_scores

GAIN = 0.1
# The standard deviation of a seed's luck, of an item's, and of one seed's on one item.
WORLDS = {
    "items decide": (0.0, 1.0, 0.2),
    "seeds differ item by item": (0.0, 0.1, 1.0),
    "both alike": (0.07, 1.0, 1.0),
    "seeds decide": (0.3, 1.0, 1.0),
}


def coverage(world, seeds, trials, paired=True, items=200, resamples=1000):
    """The share of intervals that hold the truth."""
    random, held = np.random.default_rng(0), 0
    of_seed, of_item, of_both = WORLDS[world]
    for _ in range(trials):
        shared = random.normal(size=items) + paired * random.normal(0, 0.3, (seeds, 1))
        systems = []
        for mean in (0, GAIN):
            scores = mean + shared + random.normal(0, of_item, items)
            scores += random.normal(0, of_seed, (seeds, 1))
            scores += random.normal(0, of_both, (seeds, items))
            tables = [{"own:mean": np.stack([row, np.ones(items)], 1)} for row in scores]
            systems.append(seed_scores(tables, resamples)["own:mean"])
        low, high = seed_interval(*systems, paired)
        held += low <= 100 * GAIN <= high
    return held / trials


if __name__ == "__main__":
    for paired in (True, False):
        for world in WORLDS:
            shares = (f"{100 * coverage(world, seeds, 2000, paired):.1f}" for seeds in (1, 2, 3, 5))
            print("paired" if paired else "unpaired", world, *shares, sep=" | ", flush=True)
