"""The quality estimator: ridge regression from an input and a text to a rating."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from seqcritic.data.batches import Sequences
from seqcritic.data.ratings import rated_pairs
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.base import Metric, Texts
from seqcritic.metrics.correlation import correlations
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricContext, MetricOptions
from seqcritic.models.policy import MAX_LENGTH, Policy, inputs_per_batch
from seqcritic.progress import track
from seqcritic.rewards.base import Output
from seqcritic.rewards.embedder import Embedder
from seqcritic.rewards.ridge import Moments, fit_ridge
from seqcritic.search.state import generable, searching

WORD_BUCKETS = 1024  # Ids go by frequency, so the commonest tokens do not share one.
COSINE_KNOTS = torch.linspace(-0.1, 0.35, 10)
ROWS_PER_BATCH = 256
FOLDS = 5  # One in this many inputs chooses the penalties.


@dataclass(frozen=True)
class PairFeatures:
    """From a generator that never changes and, for photos, an image-text model."""

    policy: Policy
    embedder: Embedder | None = None

    @property
    def rows(self) -> int:
        return inputs_per_batch(self.policy, ROWS_PER_BATCH)

    def prepare(self, examples: Sequence[Example]) -> None:
        if self.embedder:
            self.embedder.prepare(examples)

    def __call__(self, examples: Sequence[Example], texts: Sequence[str]) -> Iterator[list[Tensor]]:
        """For each batch of pairs, its blocks of features, [pairs, any]."""
        with track("Reading outputs", len(texts)) as advance:
            for start in range(0, len(texts), self.rows):
                part = slice(start, start + self.rows)
                blocks = self._generated(examples[part], texts[part])
                yield [b.float().cpu() for b in blocks] + self._matched(examples[part], texts[part])
                advance(len(blocks[0]))

    def _generated(self, examples: Sequence[Example], texts: Sequence[str]) -> list[Tensor]:
        """How the generator reads the text, how likely it finds it, and which tokens it holds."""
        policy, pairs = self.policy, groupby(zip(examples, texts, strict=True), lambda p: p[0])
        encode = policy.tokenizer.encode
        groups = [(example, [encode(t)[:MAX_LENGTH] for _, t in same]) for example, same in pairs]
        batch = policy.collate([example for example, _ in groups])
        rows = Sequences.of([ids for _, ids in groups], batch.device)
        mask, lengths = rows.mask, rows.lengths[:, None]
        with searching(policy), torch.autocast(batch.device.type, enabled=False):
            forced = policy.teacher_force(policy.encode(batch), rows)
            log_probs = generable(forced.logits(), ()).log_softmax(1)[forced.at, rows.tokens] * mask
            states = (forced.hidden[forced.at] * mask[..., None]).sum(1) / lengths
        total = log_probs.sum(1, keepdim=True)
        likelihood = [total / lengths, log_probs.amin(1, keepdim=True) / 4, total / 20, lengths / 4]
        words = states.new_zeros(len(rows), WORD_BUCKETS)
        words.scatter_(1, rows.tokens % WORD_BUCKETS * mask, 1.0)[:, 0] = 0
        return [states, torch.cat(likelihood, 1), words]

    def _matched(self, examples: Sequence[Example], texts: Sequence[str]) -> list[Tensor]:
        if not self.embedder:
            return []
        photo = torch.from_numpy(self.embedder.photos[examples][:, 0]).float()
        text = torch.from_numpy(self.embedder.texts(texts))
        cosine = (photo * text).sum(1, keepdim=True)
        return [F.relu(cosine - COSINE_KNOTS), photo * text, text, photo]


@dataclass(frozen=True)
class Estimator:
    """A reward between 0 and 1."""

    features: PairFeatures
    weight: Tensor  # [features]
    bias: Tensor
    itemwise: ClassVar[bool] = True

    @classmethod
    def fit(cls, features: PairFeatures, rated: Sequence[Example]) -> Estimator:
        """By mean squared error. The references of `rated` are its rated texts."""
        features.prepare(rated)
        parts = []
        for fold in ([e for n, e in enumerate(rated) if n % FOLDS], rated[::FOLDS]):
            examples, texts, ratings = rated_pairs(fold)
            moments, targets = Moments(), torch.from_numpy(ratings).split(features.rows)
            for blocks, wanted in zip(features(examples, texts), targets, strict=True):
                moments.add(blocks, wanted)
            parts.append(moments)
        return cls(features, *fit_ridge(*parts))

    def __call__(self, outputs: Sequence[Output], examples: Sequence[Example]) -> Floats:
        # Nobody rated a text that breaks off, so nothing vouches for one.
        scores = self.predict(examples, [output.text for output in outputs])
        return np.where([output.ended for output in outputs], scores, 0.0)

    def predict(self, examples: Sequence[Example], texts: Sequence[str]) -> Floats:
        parts = [(torch.cat(b, 1) * self.weight).sum(1) for b in self.features(examples, texts)]
        return (torch.cat(parts) + self.bias).clamp(0, 1).double().numpy()

    def check(self, rated: Sequence[Example]) -> dict[str, Any]:
        """How well it tells ratings that it was not fitted to."""
        self.features.prepare(rated)
        examples, texts, ratings = rated_pairs(rated)
        return {"outputs": len(texts), **correlations(self.predict(examples, texts), ratings)}


class Quality(Metric):
    settings = "quality:run's-estimator"

    def __init__(self, estimator: Estimator, examples: Sequence[Example]) -> None:
        self.estimator, self.examples = estimator, examples
        estimator.features.prepare(examples)

    @classmethod
    def build(cls, context: MetricContext) -> Metric:
        return cls(cls.load_model(context.options), context.examples)

    @classmethod
    def load_model(cls, options: MetricOptions, **arguments: object) -> Estimator:
        if not options.estimator:
            raise InputError(
                "quality is a finished run's own estimator. Use it with evaluate or generate."
            )
        if "quality" not in options.models:
            options.models["quality"] = options.estimator()
        return options.models["quality"]

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        examples = [self.examples[item] for item in items]
        return self.averaged(self.estimator.predict(examples, outputs.texts))
