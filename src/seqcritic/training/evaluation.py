"""Decoding many inputs, and scoring a split."""

from collections.abc import Iterable, Sequence

from seqcritic.formats.example import Example
from seqcritic.metrics.scoring import CAPTION_METRICS, Scorer, Scores
from seqcritic.models.hardware import Hardware
from seqcritic.models.policy import Policy
from seqcritic.progress import track
from seqcritic.search.decoding import Decoding

ROWS_PER_BATCH = 512


def decode(
    policy: Policy, examples: Sequence[Example], decoding: Decoding, seed: int | None = None
) -> list[str]:
    """One text for each example, in order."""
    size = max(ROWS_PER_BATCH // decoding.rows_per_input, 1)
    texts: list[str] = []
    with track("Decoding", len(examples)) as advance:
        for start in range(0, len(examples), size):
            batch = policy.collate(examples[start : start + size])
            with Hardware.choose(str(batch.device), decoding.precision).autocast():
                found = decoding.search(policy, batch, None if seed is None else [seed])
            texts += map(policy.tokenizer.decode, found.sequences.tolist())
            advance(len(batch))
    return texts


class Evaluation:
    """A split with its references prepared, to score a policy on again and again."""

    def __init__(
        self, examples: Sequence[Example], metrics: str | Iterable[str] = CAPTION_METRICS
    ) -> None:
        self.examples = examples
        self.scorer = Scorer([example.references for example in examples], metrics)

    def __call__(self, policy: Policy, decoding: Decoding, seed: int) -> tuple[list[str], Scores]:
        texts = decode(policy, self.examples, decoding, seed)
        return texts, self.scorer(texts)
