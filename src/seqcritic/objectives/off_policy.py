"""Off-policy gradients from outputs that people have rated (Seo et al., 2020).

A rated example's references are its rated texts, and its `ratings` column their ratings.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from seqcritic.data.batches import Batch, Sequences
from seqcritic.data.ratings import Ratings
from seqcritic.models.policy import Policy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.objectives.cross_entropy import references_of, row_shares
from seqcritic.objectives.losses import token_log_probs
from seqcritic.objectives.rating_stages import GradientStage
from seqcritic.objectives.stage import Context
from seqcritic.search import sampling
from seqcritic.search.decoding import MAX_BEAM_SIZE
from seqcritic.search.state import searching

Weights = Literal["exact", "per-input", "per-batch"]
WEIGHTS: Weights = "per-batch"
SAMPLES, BETA = 8, 0.1


class OffPolicy(Objective):
    """Raises J = b + Σ p(text) (rating - b) over each input's rated texts.

    The `baseline` b is what an unrated text is taken to be worth, so it changes the optimum.
    `exact` weights are p / q. The others are softmax(beta × log p / q), within an input or over
    the batch: biased, but alive where every p is tiny.
    """

    def __init__(
        self,
        baseline: float,
        samples: int = SAMPLES,
        weights: Weights = WEIGHTS,
        beta: float = BETA,
    ) -> None:
        super().__init__()
        self.baseline, self.samples, self.weights, self.beta = baseline, samples, weights, beta

    def forward(self, policy: Policy, batch: Batch, progress: Progress) -> Iterator[Chunk]:
        policy.train(False)  # The weights are those of the model that will generate.
        parts, normalizer = progress.parts(policy, batch), None
        inputs = sum(progress.distributed.all_gather(len(batch)))
        if self.weights == "per-batch" and len(parts) > 1:
            with searching(policy):
                local = torch.cat([self._terms(policy, part, progress)[2] for part in parts])
            normalizer = _everyone(local, progress).logsumexp(0).item() - math.log(inputs)

        seen = []
        for part in parts:
            log_probs, advantages, log_weights = self._terms(policy, part, progress)
            if self.weights == "per-batch" and normalizer is None:
                normalizer = _everyone(log_weights, progress).logsumexp(0).item() - math.log(inputs)
            seen.append(torch.stack([log_weights, advantages], 1))
            statistics: dict[str, tuple[float, float]] = {
                "rated_log_prob": (log_probs.sum().item(), len(log_probs))
            }
            if part is parts[-1]:
                statistics |= self._statistics(*_everyone(torch.cat(seen), progress).T)
            weights = (log_weights - (normalizer or 0.0)).exp()
            yield Chunk(-(weights * advantages * log_probs).sum(), len(part), statistics)

    def _terms(
        self, policy: Policy, batch: Batch, progress: Progress
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Log-probabilities, advantages, and log-weights before any division by the batch's sum."""
        rated = references_of(policy, batch)
        drawn = _subset(batch, rated.batch_index, self.samples, progress)
        choices, rated = rated.batch_index.bincount()[rated.batch_index[drawn]], rated[drawn]
        log_probs, possible = rated_log_probs(policy, batch, rated)

        # Detached, or the gradient would gain a factor of 1 + log p. q is 1 / choices.
        log_ratios = log_probs.detach() + choices.to(log_probs).log()
        log_shares = row_shares(rated, log_probs).log()
        if self.weights == "exact":
            log_weights = log_ratios.masked_fill(~possible, -torch.inf) + log_shares
        elif self.weights == "per-batch":
            log_weights = self.beta * log_ratios + log_shares
        else:
            each = (self.beta * log_ratios).split(rated.batch_index.bincount().tolist())
            log_weights = torch.cat([of_input.log_softmax(0) for of_input in each])
        return log_probs, ratings_of(batch, log_probs)[drawn] - self.baseline, log_weights

    def _statistics(
        self, log_weights: Tensor, advantages: Tensor
    ) -> dict[str, tuple[float, float]]:
        shares = log_weights.softmax(0).nan_to_num()
        return {
            "effective_samples": (float(1 / shares.square().sum()) if shares.any() else 0.0, 1.0),
            "samples": (len(shares), 1.0),
            "weighted_rating": (100 * float(shares @ advantages + self.baseline), 1.0),
        }


def _everyone(rows: Tensor, progress: Progress) -> Tensor:
    return torch.cat(progress.distributed.all_gather(rows.cpu()))


def ratings_of(batch: Batch, like: Tensor) -> Tensor:
    return like.new_tensor([r for example in batch.examples for r in example.columns["ratings"]])


def rated_log_probs(policy: Policy, batch: Batch, rated: Sequences) -> tuple[Tensor, Tensor]:
    """Each row's log-probability, and whether the model could write it at all.

    An unknown word is skipped, so that the rest of its text can still be learned from.
    """
    banned = policy.tokenizer.banned
    known = rated.mask & ~torch.isin(rated.tokens, rated.tokens.new_tensor(banned))
    forced = policy.teacher_force(policy.encode(batch), rated)
    log_probs, _ = token_log_probs(forced, rated, banned, where=known)
    return log_probs.sum(1), known.sum(1) == rated.lengths


def _subset(batch: Batch, batch_index: Tensor, samples: int, progress: Progress) -> Tensor:
    """Up to `samples` rows of each input, uniformly and without replacement."""
    by_noise = sampling.row_noise(batch, batch_index, 1, progress.seed)[:, 0].argsort()
    shuffled = by_noise[batch_index[by_noise].argsort(stable=True)]
    ranks = torch.arange(len(batch_index), device=batch_index.device) - torch.searchsorted(
        batch_index, batch_index
    )
    return shuffled[ranks < samples].sort().values


class OffPolicyStage(GradientStage):
    alpha: float = Field(default=3.0, ge=0)
    samples: int = Field(default=SAMPLES, ge=1, le=MAX_BEAM_SIZE)
    baseline: float | None = Field(default=None, ge=0, le=1)  # None: the mean rating
    weights: Weights = WEIGHTS
    beta: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        read = {} if self.weights == "exact" else {"beta": BETA}
        return self._completed(self.only_for("exact weights", read, among=["beta"]))

    def keys_from_data(self, lengths: Sequence[int], ratings: Ratings | None) -> dict[str, Any]:
        assert ratings
        baseline = ratings.mean if self.baseline is None else self.baseline
        return super().keys_from_data(lengths, ratings) | {"baseline": baseline}

    def method(self, context: Context) -> Objective:
        assert self.baseline is not None
        return OffPolicy(self.baseline, self.samples, self.weights, self.beta or 0.0)
