"""Keeping a run's report up to date while it trains."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from seqcritic.errors import InputError
from seqcritic.progress import say
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.status import BEAT_SECONDS, Status
from seqcritic.training.checkpoint import TrainerState

PAGE_SHARE = 0.01  # Of the time spent on steps, the most that goes into writing a page.

Report = Callable[[], Path]  # Writes a page.


@dataclass
class _Page:
    write: Report
    due: float = 0.0
    path: Path | None = None  # Once it has been written.


class LivePages:
    """The run's own page, and then its sweep's. Every process but the first is given none."""

    def __init__(self, run: RunFolder, reports: Sequence[Report]) -> None:
        self._run, self._pages = run, list(map(_Page, reports))
        self._status = Status.read(run)  # A resumed stage goes on showing its last outputs.
        self._status.running, self._status.error = True, None
        self._latest: Sequence[str] = ()

    @contextmanager
    def kept_up(self) -> Iterator[None]:
        """A page that is no longer touched tells its reader that training was killed."""
        if not self._pages:
            yield
            return
        ended = threading.Event()
        heart = threading.Thread(target=self._beat, args=[ended], daemon=True)
        heart.start()
        try:
            self._write(self._pages[:1])
            yield
        except BaseException as error:
            self._status.running = False
            if isinstance(error, Exception):
                self._status.error = str(error) if isinstance(error, InputError) else repr(error)
            self._write(self._pages)
            raise
        finally:
            ended.set()
            heart.join()
        self._run.status_file.unlink(missing_ok=True)

    def begin(self, stage: str) -> None:
        if stage != self._status.stage:
            self._status = Status(stage)
            self._refresh(is_news=True)

    def decoded(self, texts: Sequence[str]) -> None:
        """The gallery's outputs, which count once a step says that it validated."""
        self._latest = texts

    def advance(self, state: TrainerState, steps: int, validated: bool) -> None:
        status = self._status
        is_news = status.steps is None or (validated and not status.outputs)
        status.steps, status.start = steps, state.start
        status.best_step = None if state.best_score is None else state.best_step
        if state.step:
            status.seconds_left = state.seconds / state.step * (steps - state.step)
        if validated and self._latest:
            status.outputs, status.outputs_step = list(self._latest), state.step
        self._refresh(is_news)

    def _refresh(self, is_news: bool) -> None:
        """A sweep's page may take long to write, so it waits for its turn even with news."""
        now = time.monotonic()
        self._write([p for p in self._pages if now >= p.due or (is_news and p is self._pages[0])])

    def _write(self, pages: Sequence[_Page]) -> None:
        """Training goes on without a page. If the disk is full, its own writes will say so."""
        for page in pages:
            began = time.monotonic()
            try:
                self._status.write(self._run)
                page.path = page.write()
            except InputError, OSError:
                pass
            except Exception as error:
                say(f"The report cannot be kept up to date: {error!r}. Training goes on.")
                self._pages = [other for other in self._pages if other is not page]
            page.due = began + max((time.monotonic() - began) / PAGE_SHARE, BEAT_SECONDS)

    def _beat(self, ended: threading.Event) -> None:
        """In a thread, since one step or one validation may take any time."""
        while not ended.wait(BEAT_SECONDS):
            for file in filter(None, [self._run.status_file, *(p.path for p in self._pages)]):
                with suppress(OSError):
                    os.utime(file)
