"""Reading data and splitting it, in one call."""

from seqcritic.formats import alignment
from seqcritic.formats.columns import Columns
from seqcritic.formats.dataset import read_dataset
from seqcritic.formats.layouts import Reading
from seqcritic.objectives.registry import OBJECTIVES
from seqcritic.runs.source import DataSource
from seqcritic.tasks.registry import TASKS

CAPTIONS, TEXT, WORD_ORDERING = TASKS["captions"], TASKS["text"], TASKS["word-ordering"]
STAGES = [name for name in OBJECTIVES if not name.startswith("ratings")]


def load_dataset(data, images=None, columns=None, *, encoding="utf-8", split_seed=0, **options):
    reading = Reading(columns or Columns(), encoding)
    return read_dataset(data, reading, images, **options).split(split_seed)


def load_corpus(data, task, columns=None, **options):
    columns = columns or Columns()
    source = DataSource(str(data), source=columns.source, targets=columns.targets, **options)
    return task.read(source, alone=False, max_missing=0).split()


def load_unreferenced(data, task, **options):
    return task.read_unreferenced(DataSource(str(data), **options)).split()


def align(outputs, references, encoding="utf-8"):
    return alignment.align(outputs, references, Reading(encoding=encoding))
