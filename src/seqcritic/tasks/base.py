"""The task seam: how data is read, tokenized, constrained, scored and written."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from seqcritic.data.inputs import InputStore, TextStore
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.errors import InputError
from seqcritic.formats.corpus import DataKind
from seqcritic.formats.example import Example, Id
from seqcritic.formats.inputs import read_texts
from seqcritic.formats.layouts import Reading
from seqcritic.formats.outputs import NOT_PLAIN_TEXT, TEXT_KEYS, Row
from seqcritic.formats.splits import Dataset, Unsplit
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.search.constraints import Constraint
from seqcritic.tasks.fitting import Fitted, check_known

Defaults = Mapping[str, Mapping[str, Any]]  # By the name of a table, or of a group of stages.


class Task:
    """As it stands, for texts that a built-in model reads and writes with one vocabulary."""

    name: str
    metrics: tuple[str, ...]  # Reported by default.
    goal: str  # The default reward, and what chooses checkpoints.
    recipe = "cross-entropy"  # The usual one.
    data_kind: DataKind | None = None  # What picks this task where no recipe names one.
    item = "input"  # What one input is called.

    inputs: type[InputStore] = TextStore
    vocabulary: type[Vocabulary] = Vocabulary
    outputs = "text"  # As a metric's entry names them.
    row_keys = TEXT_KEYS
    suffix = ".txt"  # Of a plain file of outputs.
    constrained = False  # The input decides which outputs are legal, and their length.
    merges_rows = False  # Whether rows with the same source are one item.
    covered_share = 1.0  # Of the training references, those that the length limit has room for.

    # Of the optional [data] and [model] keys, those that it reads, with their defaults.
    data_keys: ClassVar[Mapping[str, Any]] = {"max_tokens": 256}
    model_keys: ClassVar[Mapping[str, Any]] = {"encoder_layers": None, "min_count": None}
    # A text has few right outputs, and a converged model much to lose.
    stage_defaults: ClassVar[Defaults] = {"reward": {"learning_rate": 3e-5, "epochs": 1}}

    def read(self, source: DataSource, alone: bool, max_missing: float) -> Unsplit:
        """A file is read `alone`, or with the other splits beside it."""
        raise NotImplementedError

    def read_unreferenced(self, source: DataSource) -> Unsplit | None:
        """None if it has no use for inputs alone."""
        return None

    def check_separable(self) -> None:
        if not self.merges_rows:
            raise InputError(f"--separate-rows has no effect on {self.name}. Leave it out.")

    def files(self, source: DataSource) -> list[Path]:
        """Those that `read` opens, which no output may be written over."""
        return [source.data]

    def read_inputs(
        self,
        items: Sequence[str | Path],
        store: type[InputStore],
        place: Path | None,
        reading: Reading,
        notes: list[str] | None,
    ) -> Iterable[Example]:
        """For `generate`: a list, or a stream."""
        return read_texts(items, reading, notes)

    def resumed_vocabulary(self, run: RunFolder) -> Vocabulary | None:
        """The run's own, if learning it again might give another."""
        return None

    def learn_vocabulary(self, fitted: Fitted) -> Vocabulary:
        raise NotImplementedError

    def fit(self, fitted: Fitted) -> None:
        """For a built-in model: learn a vocabulary if there is none, and measure the examples."""
        fitted.leave_out_empty()
        self.leave_out_unfit(fitted)
        vocabulary = fitted.tokenizer = fitted.tokenizer or self.learn_vocabulary(fitted)
        sizes, unknown = [], 0
        for example in fitted.examples:
            sides = [vocabulary.encode_source(example.text)]
            sides += map(vocabulary.encode, example.references)
            sizes.append(tuple(map(len, sides)))
            unknown += sum(ids.count(vocabulary.unk) for ids in sides)
        total = sum(map(sum, sizes))
        check_known(total - unknown, total, "The model of --from keeps its own: train a new one.")
        fitted.keep_short(sizes)

    def leave_out_unfit(self, fitted: Fitted) -> None:
        """Examples that no vocabulary of this task could write."""

    def constraints(self, tokenizer: Any) -> list[Constraint]:
        """What outputs must keep to for the tokenizer to decode them."""
        return []

    def record(
        self,
        run: RunFolder,
        dataset: Dataset,
        training: Sequence[Example],
        inputs: InputStore,
        origin: RunFolder | None,
    ) -> None:
        """Files of its own in a new run. With `origin`, the data is ratings alone."""

    def output_ids(
        self, run: RunFolder, inputs: InputStore, examples: Sequence[Example]
    ) -> list[Id]:
        """For inputs that came without ids."""
        return [example.id for example in examples]

    def input_columns(self, example: Example) -> Row:
        """What a row of outputs says of its input, beside the id."""
        return {}

    def rows(self, examples: Sequence[Example], outputs: Sequence[str]) -> list[Row]:
        (key, text), pairs = self.row_keys, zip(examples, outputs, strict=True)
        return [{key: e.id, text: output, **self.input_columns(e)} for e, output in pairs]

    def plain_text(self, examples: Sequence[Example], outputs: Sequence[str]) -> str:
        return "".join(" ".join(re.split("[\r\n]+", output)) + "\n" for output in outputs)

    def plain_suffixes(self, out: Path) -> list[str]:
        """Those that `out` may end in. Parallel files end in their language."""
        suffix = out.suffix.lower()
        return [self.suffix] if suffix in NOT_PLAIN_TEXT else [self.suffix, suffix]
