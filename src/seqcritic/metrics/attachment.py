"""UAS and LAS, as the CoNLL 2018 shared task counts them."""

import numpy as np

from seqcritic.formats.conllu import tree_of
from seqcritic.metrics.base import Metric, References, Texts
from seqcritic.metrics.sentences import Floats, Ints


class Attachment(Metric):
    """The share of words, punctuation included, with the right head, or head and label."""

    settings = "trees:with-punctuation,no-subtypes"

    def __init__(self, references: References, labelled: bool = False) -> None:
        self.labelled = labelled
        self.gold = [self._arcs(references.texts.texts[start]) for start in references.starts[:-1]]

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        """[outputs, 2]: right words, and all words."""
        statistics = np.zeros((len(items), 2))
        for row, (text, item) in enumerate(zip(outputs.texts, items, strict=True)):
            pairs = zip(self._arcs(text), self.gold[item], strict=False)
            statistics[row] = sum(ours == gold for ours, gold in pairs), len(self.gold[item])
        return statistics

    def _arcs(self, text: str) -> list[tuple[int, str]]:
        if not self.labelled:
            return [(arc.head, "") for arc in tree_of(text)]
        return [(arc.head, arc.label.partition(":")[0].lower()) for arc in tree_of(text)]
