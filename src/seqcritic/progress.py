"""Messages and progress bars. All of it goes to stderr."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from typing import Protocol

LINE_EVERY_SECONDS = 20.0

output_closed = threading.Event()
_tracking = ContextVar("tracking", default=False)
_last_line: dict[str, float] = {}  # When each title was last printed.


class Advance(Protocol):
    def __call__(self, amount: int = 1, detail: str = "") -> None: ...


def say(message: str) -> None:
    if not is_first_process():
        return
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:  # A closed pipe or terminal. That must not cost the work in hand.
        output_closed.set()
        with suppress(OSError, ValueError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def is_first_process() -> bool:
    """Of those that a launcher started. It speaks for all."""
    return os.environ.get("WORLD_SIZE", "1") == "1" or os.environ.get("RANK", "0") == "0"


@contextmanager
def track(title: str, total: int, done: int = 0) -> Iterator[Advance]:
    """A bar with the time left; in a log file, an occasional line instead."""
    if _tracking.get() or not is_first_process():  # It would draw over another's bar.
        yield lambda amount=1, detail="": None
        return
    token = _tracking.set(True)
    try:
        shown = _bar if sys.stderr.isatty() else _lines
        with shown(title, total, done) as advance:
            yield advance
    finally:
        _tracking.reset(token)


@contextmanager
def _bar(title: str, total: int, done: int) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left  {task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=total, completed=done, detail="")
        yield lambda amount=1, detail="": bar.update(task, advance=amount, detail=detail)


@contextmanager
def _lines(title: str, total: int, done: int) -> Iterator[Advance]:
    first, started = done, time.monotonic()
    if not done or title not in _last_line:  # Otherwise it goes on with earlier work.
        _last_line[title] = started

    def advance(amount: int = 1, detail: str = "") -> None:
        nonlocal done
        done += amount
        now = time.monotonic()
        if now - _last_line[title] >= LINE_EVERY_SECONDS:
            _last_line[title] = now
            left = timedelta(seconds=round((now - started) / (done - first) * (total - done)))
            say(f"{title}: {done}/{total}, {left} left  {detail}".rstrip())

    yield advance
