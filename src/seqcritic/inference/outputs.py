"""What `generate` gives, and writing it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from seqcritic.formats.example import Example
from seqcritic.formats.outputs import ROW_SUFFIXES, Row, row_writer
from seqcritic.io.writing import text_writer
from seqcritic.tasks.base import Task


@dataclass(frozen=True)
class Generated:
    """Outputs, as `rows` that a table or JSON would hold, and as `texts` beside `examples`."""

    task: Task
    rows: list[Row]
    examples: list[Example]  # The input of each row.
    texts: list[str]  # And its output.

    def plain_text(self) -> str:
        """One output a line, or trees as CoNLL-U."""
        return self.task.plain_text(self.examples, self.texts)


@contextmanager
def generated_writer(path: Path | None) -> Iterator[Callable[[Generated], object]]:
    if path is None:
        yield lambda part: None
    elif path.suffix.lower() in ROW_SUFFIXES:
        with row_writer(path) as write:
            yield lambda part: write(part.rows)
    else:
        with text_writer(path) as file:
            yield lambda part: file.write(part.plain_text())
