"""From examples to ranked texts, batch by batch."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.names import Factories
from seqcritic.models.hardware import Hardware
from seqcritic.models.policy import Decoder
from seqcritic.progress import track
from seqcritic.search.decoding import MAX_BEAM_SIZE, Decoding
from seqcritic.search.frontier import Hypotheses
from seqcritic.search.mbr import expected_scores

ROWS_PER_BATCH = 512


class Candidate(NamedTuple):
    text: str
    score: float  # Log-probability after the length penalty; with mbr, the expected metric ×100.
    log_prob: float


def decode(
    policy: Decoder,
    examples: Sequence[Example],
    decoding: Decoding,
    seed: int | None = None,
    n_best: int = 1,
    metrics: Callable[[Sequence[Example]], Factories] = lambda examples: {},
) -> list[list[Candidate]]:
    """For each example, up to `n_best` candidates, best first. `metrics` serves `mbr`."""
    width = decoding.width(n_best)
    if not 1 <= n_best <= min(width, MAX_BEAM_SIZE):
        raise InputError(
            f"n_best must be between 1 and {min(max(width, 1), MAX_BEAM_SIZE)} with this search, "
            f"not {n_best}. A wider beam gives more."
        )
    size, ranked = max(ROWS_PER_BATCH // width, 1), []
    with track("Decoding", len(examples)) as advance:
        for start in range(0, len(examples), size):
            batch = policy.collate(examples[start : start + size])
            with Hardware.choose(str(batch.device), decoding.precision).autocast():
                found = decoding.search(policy, batch, None if seed is None else [seed], n_best)
            groups = _candidates(found, policy, len(batch))
            if decoding.mbr:
                groups = _by_risk(
                    groups, decoding.mbr, bool(decoding.sample), metrics(batch.examples)
                )
            elif not decoding.sample:
                groups = list(map(_distinct, groups))
            ranked += [sorted(group, key=lambda c: -c.score)[:n_best] for group in groups]
            advance(len(batch))
    return ranked


def _candidates(found: Hypotheses, policy: Decoder, inputs: int) -> list[list[Candidate]]:
    groups: list[list[Candidate]] = [[] for _ in range(inputs)]
    texts = map(policy.tokenizer.decode, found.sequences.tolist())
    candidates = map(Candidate, texts, found.scores.tolist(), found.log_probs.tolist())
    for owner, candidate in zip(found.sequences.owners.tolist(), candidates, strict=True):
        groups[owner].append(candidate)
    return groups


def _distinct(group: list[Candidate]) -> list[Candidate]:
    return list({c.text: c for c in sorted(group, key=lambda c: c.score)}.values())[::-1]


def _by_risk(
    groups: list[list[Candidate]], metric: str, sampled: bool, extra: Factories
) -> list[list[Candidate]]:
    pools, weights = list(map(_distinct, groups)), []
    for group, pool in zip(groups, pools, strict=True):
        if sampled:  # A sample weighs as often as it was drawn.
            drawn = Counter(candidate.text for candidate in group)
            weights += [float(drawn[candidate.text]) for candidate in pool]
        else:
            top = max(candidate.log_prob for candidate in pool)
            weights += [math.exp(candidate.log_prob - top) for candidate in pool]
    owners = np.repeat(np.arange(len(pools), dtype=np.int64), list(map(len, pools)))
    texts = [candidate.text for pool in pools for candidate in pool]
    scores = iter((100 * expected_scores(texts, owners, np.array(weights), metric, extra)).tolist())
    return [[candidate._replace(score=next(scores)) for candidate in pool] for pool in pools]
