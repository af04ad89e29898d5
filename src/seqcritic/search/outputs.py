"""From examples to ranked texts, batch by batch."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqcritic.errors import InputError, enough_memory
from seqcritic.formats.example import Example, without_references
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.hardware import Hardware
from seqcritic.models.linear import fixed_weights
from seqcritic.models.policy import Decoder, inputs_per_batch
from seqcritic.progress import Advance, track
from seqcritic.search.constraints import Constraint
from seqcritic.search.decoding import MAX_BEAM_SIZE, Decoding
from seqcritic.search.mbr import Utility
from seqcritic.search.state import Hypotheses, check_finite

ROWS_PER_BATCH = 512
CHARACTERS_PER_ROW = 200  # A longer input counts as several.


class Candidate(NamedTuple):
    text: str
    score: float  # Log-probability after the length penalty; with mbr, the expected metric ×100.
    log_prob: float  # NaN from a beam-optimized model.
    ended: bool = True  # False if the length limit cut it off.


def decode(
    policy: Decoder,
    examples: Sequence[Example],
    decoding: Decoding,
    seed: int | None = None,
    n_best: int = 1,
    metric_options: MetricOptions | None = None,
    constraints: Sequence[Constraint] = (),
    outer: Advance | None = None,  # Of a bar that this is only a part of.
) -> list[list[Candidate]]:
    """For each example, up to `n_best` candidates, best first."""
    width = decoding.width(n_best)
    if not 1 <= n_best <= min(width, MAX_BEAM_SIZE):
        raise InputError(
            f"n_best must be between 1 and {min(max(width, 1), MAX_BEAM_SIZE)} with this search, "
            f"not {n_best}. A wider beam gives more."
        )
    ranked = [[Candidate("", 0.0, 0.0)] for _ in examples]  # What an empty input gives.
    seeds = None if seed is None else [seed]
    size = inputs_per_batch(policy, ROWS_PER_BATCH // width)
    remedy = "Use a narrower beam, fewer samples or a lower max_length."
    utility = decoding.mbr and Utility(decoding.mbr, examples, metric_options or MetricOptions())
    with track("Decoding", len(examples)) as advance, fixed_weights(), enough_memory(remedy):
        for places in _batches(examples, size):
            batch = policy.collate([without_references(examples[i]) for i in places])
            with Hardware.choose(str(batch.device), decoding.precision).autocast():
                found = decoding.search(policy, batch, seeds, n_best, constraints)
            groups = _candidates(found, policy, batch.examples)
            if utility:
                groups = _by_risk(groups, places, utility, bool(decoding.sample))
            elif not decoding.sample:
                groups = list(map(_distinct, groups))
            for place, group in zip(places, groups, strict=True):
                ranked[place] = sorted(group, key=lambda c: -c.score)[:n_best]
            (outer or advance)(len(batch))
    return ranked


def _batches(examples: Sequence[Example], size: int) -> Iterator[list[int]]:
    """Places of the inputs that are not empty. Texts go longest first, so that lengths match."""
    lengths = [e.source_length for e in examples]
    order = sorted(filter(lengths.__getitem__, range(len(lengths))), key=lambda i: -lengths[i])
    start = 0
    while start < len(order):
        count = max(size * CHARACTERS_PER_ROW // max(lengths[order[start]], CHARACTERS_PER_ROW), 1)
        yield order[start : start + count]
        start += count


def _candidates(
    found: Hypotheses, policy: Decoder, examples: Sequence[Example]
) -> list[list[Candidate]]:
    groups: list[list[Candidate]] = [[] for _ in examples]
    columns = found.sequences.batch_index, found.sequences, found.scores, found.log_probs
    for input_index, ids, score, log_prob in zip(*(c.tolist() for c in columns), strict=True):
        text = policy.tokenizer.decode(ids, examples[input_index].source)
        groups[input_index].append(
            Candidate(text, score, log_prob, ids[-1] in policy.tokenizer.ends)
        )
    check_finite(found.scores if all(groups) else found.scores[:0])  # NaN ends a beam.
    return groups


def _distinct(group: list[Candidate]) -> list[Candidate]:
    return list({c.text: c for c in sorted(group, key=lambda c: c.score)}.values())[::-1]


def _by_risk(
    groups: list[list[Candidate]], places: Sequence[int], utility: Utility, are_samples: bool
) -> list[list[Candidate]]:
    pools, weights = list(map(_distinct, groups)), []
    for group, pool in zip(groups, pools, strict=True):
        if are_samples:  # A sample weighs as often as it was drawn.
            drawn = Counter(candidate.text for candidate in group)
            weights += [float(drawn[candidate.text]) for candidate in pool]
        else:
            top = max(candidate.log_prob for candidate in pool)
            weights += [math.exp(candidate.log_prob - top) for candidate in pool]
    batch_index = np.repeat(np.arange(len(pools), dtype=np.int64), list(map(len, pools)))
    texts = [candidate.text for pool in pools for candidate in pool]
    expected = utility.expected(texts, batch_index, np.array(weights), places)
    scores = iter((100 * utility.spec.sign * expected).tolist())
    return [[candidate._replace(score=next(scores)) for candidate in pool] for pool in pools]
