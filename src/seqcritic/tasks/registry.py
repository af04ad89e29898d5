"""The tasks by name."""

from seqcritic.formats.corpus import DataKind, kind_of
from seqcritic.runs.source import DataSource
from seqcritic.tasks.base import Task
from seqcritic.tasks.captioning import Captioning
from seqcritic.tasks.sentences import Parsing, WordOrdering
from seqcritic.tasks.text import Text

TASKS: dict[str, Task] = {t.name: t for t in (Captioning(), Text(), WordOrdering(), Parsing())}


def task_for(source: DataSource) -> Task:
    """Where nothing else names one."""
    names_photos = source.images or source.features or not source.path
    kind = DataKind.CAPTIONS if names_photos else kind_of(source.data, source.reading)
    return next(task for task in TASKS.values() if task.data_kind is kind)
