"""The tasks whose output holds exactly the words of its input: word ordering and parsing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from seqcritic.data.inputs import InputStore
from seqcritic.data.transitions import Transitions, actions_of, is_reduction
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.data.words import WordBag
from seqcritic.errors import InputError
from seqcritic.formats import conllu, corpus
from seqcritic.formats.example import Example
from seqcritic.formats.inputs import read_texts
from seqcritic.formats.layouts import Reading
from seqcritic.formats.parallel import check_words, read_sentences
from seqcritic.formats.splits import Groups, Unsplit
from seqcritic.io.encodings import Encoding
from seqcritic.metrics.registry import TREE_METRICS
from seqcritic.runs.source import DataSource
from seqcritic.search.constraints import Constraint
from seqcritic.search.structures import ArcStandard, Permutation
from seqcritic.tasks.base import Task
from seqcritic.tasks.fitting import Fitted


class _OfSentences(Task):
    item, constrained = "sentence", True

    def read(self, source: DataSource, alone: bool, max_missing: float) -> Unsplit:
        data, notes = source.data, list[str]()
        corpus.check_exists(data)
        if source.reading.columns.named:
            raise InputError(
                f"--source and --target have no effect on {self.name}. Leave them out."
            )
        groups = self._read_groups(data, source.encoding, notes)
        for examples in groups.values():
            check_words(examples)
        return Unsplit(data, corpus.with_references(data, groups, notes), notes, self.item)

    def _read_groups(self, data: Path, encoding: Encoding, notes: list[str]) -> Groups:
        raise NotImplementedError

    def files(self, source: DataSource) -> list[Path]:
        return corpus.files_with_suffixes(source.data, [self.suffix])

    def read_inputs(
        self,
        items: Sequence[str | Path],
        store: type[InputStore],
        place: Path | None,
        reading: Reading,
        notes: list[str] | None,
    ) -> Iterator[Example]:
        for example in read_texts(items, reading, notes, trees=self.suffix == conllu.SUFFIX):
            check_words([example])
            yield example


class WordOrdering(_OfSentences):
    name = recipe = "word-ordering"
    metrics, goal = ("sacrebleu",), "sacrebleu"
    data_kind, vocabulary = corpus.DataKind.SENTENCES, WordBag

    def _read_groups(self, data: Path, encoding: Encoding, notes: list[str]) -> Groups:
        return read_sentences(data, encoding, notes)

    def learn_vocabulary(self, fitted: Fitted) -> Vocabulary:
        counts = _word_counts(fitted.examples)
        return WordBag.learn(counts, fitted.min_count(counts))

    def constraints(self, tokenizer: Any) -> list[Constraint]:
        return [Permutation(tokenizer)]


class Parsing(_OfSentences):
    name = recipe = "parsing"
    metrics, goal = TREE_METRICS, "las"
    data_kind, vocabulary = corpus.DataKind.TREES, Transitions
    outputs, suffix = "trees", conllu.SUFFIX

    def _read_groups(self, data: Path, encoding: Encoding, notes: list[str]) -> Groups:
        return corpus.read_treebank(data, encoding, notes)

    def leave_out_unfit(self, fitted: Fitted) -> None:
        found = list(map(_reductions, fitted.examples))
        fitted.leave_out([used is None for used in found], "as non-projective or many-rooted trees")
        if fitted.tokenizer:
            known = set(fitted.tokenizer.words)
            unknown = [not used <= known for used in found if used is not None]
            fitted.leave_out(unknown, "for a label that --from lacks")

    def learn_vocabulary(self, fitted: Fitted) -> Vocabulary:
        if not (labels := {label for e in fitted.examples for label in _reductions(e) or ()}):
            raise InputError("No training tree has two words. Give longer sentences.")
        counts = _word_counts(fitted.examples)
        return Transitions.learn(counts, fitted.min_count(counts), sorted(labels))

    def constraints(self, tokenizer: Any) -> list[Constraint]:
        return [ArcStandard(tokenizer)]

    def plain_text(self, examples: Sequence[Example], outputs: Sequence[str]) -> str:
        return conllu.conllu_text(examples, outputs)

    def plain_suffixes(self, out: Path) -> list[str]:
        return [self.suffix]


def _reductions(example: Example) -> set[str] | None:
    """None for a tree that no actions build."""
    actions = actions_of(conllu.tree_of(example.references[0]))
    return set(filter(is_reduction, actions)) if actions else None


def _word_counts(examples: Sequence[Example]) -> Counter[str]:
    return Counter(word for example in examples for word in example.text.split())
