"""status.json: how far an unfinished run has come, and whether anything is still training it."""

import json
import time
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from seqcritic.io.writing import PARTIAL
from seqcritic.runs.folder import RunFolder

BEAT_SECONDS = 5  # Training touches the file this often, whatever else it is doing.
SILENT_SECONDS = 30  # After this long without a touch, it was killed.


@dataclass
class Status:
    stage: str | None = None
    steps: int | None = None  # Of that stage, once it has begun.
    seconds_left: float | None = None  # In that stage.
    start: dict[str, Any] | None = None  # Its starting weights on validation data.
    best_step: int | None = None
    outputs: list[str] = field(default_factory=list)  # For the gallery's inputs.
    outputs_step: int = 0
    running: bool = True
    error: str | None = None  # What stopped it, unless that was a signal.

    @classmethod
    def read(cls, run: RunFolder) -> Self:
        """Without a whole file, the run has stopped and no more is known."""
        try:
            status = cls(**json.loads(run.status_file.read_bytes()))
            status.running &= time.time() - run.status_file.stat().st_mtime < SILENT_SECONDS
        except OSError, ValueError, TypeError:
            return cls(running=False)
        return status

    def write(self, run: RunFolder) -> None:
        """It does not wait for the disk, since nothing is lost with this file."""
        scratch = run.path / f".status{PARTIAL}"
        scratch.write_text(json.dumps(asdict(self)), "ascii")
        scratch.replace(run.status_file)
