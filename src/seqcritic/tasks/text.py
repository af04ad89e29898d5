"""From one text to another, in subwords."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from seqcritic.data.subwords import Subwords
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.formats.corpus import DataKind, corpus_files, read_corpus
from seqcritic.formats.example import Example
from seqcritic.formats.outputs import Row
from seqcritic.formats.splits import Unsplit
from seqcritic.formats.unreferenced import read_unreferenced
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.tasks.base import Defaults, Task
from seqcritic.tasks.fitting import Fitted


class Text(Task):
    name, recipe, data_kind = "text", "translation", DataKind.PAIRS
    metrics, goal = ("sacrebleu", "chrf"), "sacrebleu"
    vocabulary, merges_rows = Subwords, True
    model_keys: ClassVar[Mapping[str, Any]] = {"encoder_layers": None, "subwords": 8000}
    stage_defaults: ClassVar[Defaults] = {
        **Task.stage_defaults,
        "beam-optimization": {"cost": "1-bleu", "learning_rate": 5e-5},
    }

    def read(self, source: DataSource, alone: bool, max_missing: float) -> Unsplit:
        return read_corpus(source.data, source.reading, alone)

    def read_unreferenced(self, source: DataSource) -> Unsplit:
        return read_unreferenced(source.data, False, source.reading)

    def files(self, source: DataSource) -> list[Path]:
        return corpus_files(source.data, source.reading)

    def resumed_vocabulary(self, run: RunFolder) -> Vocabulary | None:
        """Another release of tokenizers may merge differently."""
        return Subwords.load(run) if run.subwords_file.exists() else None

    def learn_vocabulary(self, fitted: Fitted) -> Vocabulary:
        texts = (text for example in fitted.examples for text in example.texts)
        return Subwords.learn(texts, fitted.model_keys["subwords"])

    def input_columns(self, example: Example) -> Row:
        """A row's number says little of which input it is."""
        return {"source": example.text}
