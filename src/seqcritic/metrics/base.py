"""The metric seam, and the texts that metrics are given."""

import copy
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np

from seqcritic.metrics.registry import spec_of
from seqcritic.metrics.sentences import ORDERS, Floats, Ints, Sentences
from seqcritic.metrics.spec import MetricContext, MetricOptions
from seqcritic.metrics.tokenizer import tokenize, tokenize_lines

Split = Callable[[str], list[str]]  # No token may hold white space.


class Texts:
    """Raw texts, split at most once by each tokenizer. Those marked `ended` get an EOS token."""

    def __init__(
        self,
        texts: Sequence[str],
        ended: Sequence[bool] = (),
        default: Split = tokenize,
        complete: Sequence[bool] = (),  # False where a length limit cut one off, if that is known.
    ) -> None:
        self.texts, self.ended, self._default, self.complete = texts, ended, default, complete
        self._sentences: dict[Split, Sentences] = {}

    def split(self, split: Split | None = None, orders: int = ORDERS) -> Sentences:
        split = split or self._default
        if split not in self._sentences:
            if split is tokenize:
                lines = tokenize_lines(self.texts)
            else:
                lines = [" ".join(split(text)) for text in self.texts]
            self._sentences[split] = Sentences(lines, self.ended, orders)
        return self._sentences[split]


class References:
    """Item i owns texts starts[i] to starts[i + 1]."""

    def __init__(
        self, items: Iterable[Sequence[str]], eos: bool = False, default: Split = tokenize
    ) -> None:
        groups = list(items)
        self.starts: Ints = np.fromiter(accumulate(map(len, groups), initial=0), np.int64)
        texts = list(chain.from_iterable(groups))
        self.texts = Texts(texts, [True] * len(texts) if eos else (), default)

    def __len__(self) -> int:
        return len(self.starts) - 1


class Metric:
    """Built once from references. Statistics add up, so any subset of items can be scored."""

    corpus = tokens = settings = ""  # What it adds to a signature.
    notes: Sequence[str] = ()  # What a reader of its score must know.
    is_defined = True
    reads_references = True  # A user's function shows that only once it has been called.

    @classmethod
    def build(cls, context: MetricContext) -> Metric:
        """By default, from the references and from what its entry in the registry names."""
        spec = spec_of(context.name)
        options = {key: getattr(context.options, key) for key in spec.options}
        return cls(context.references, **spec.arguments, **options)  # type: ignore[call-arg]

    @classmethod
    def load_model(cls, options: MetricOptions, **arguments: Any) -> Any:
        """Or whatever else it reads from disk. Keep it in `options.models`."""

    def for_candidates(self) -> Metric:
        """Where each item's reference is a candidate output."""
        return self

    def against(self, references: References) -> Metric | None:
        """The same metric for other references; None if it needs the whole of its own."""
        if not hasattr(self, "references"):
            return None
        other = copy.copy(self)
        vars(other)["references"] = references
        return other

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        """[outputs, k], each output against the references of its item."""
        raise NotImplementedError

    def score(self, statistics: Floats) -> Floats:
        """Summed statistics, [..., k], to corpus scores, [...], not yet ×100."""
        return statistics[..., 0] / np.maximum(statistics[..., 1], 1)  # The second is a count.

    def item_scores(self, statistics: Floats) -> Floats:
        return self.score(statistics)

    def rewards(self, statistics: Floats) -> Floats:
        return self.item_scores(statistics)

    @staticmethod
    def averaged(scores: Floats | list[float]) -> Floats:
        """The statistics of a metric that is a mean over items."""
        statistics = np.empty((len(scores), 2))
        statistics[:, 0], statistics[:, 1] = scores, 1
        return statistics
