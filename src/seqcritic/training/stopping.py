"""Being told to stop: the step in hand is finished and saved first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from seqcritic.progress import output_closed

_SIGNALS = [getattr(signal, s) for s in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, s)]
_CLOSED_PIPE = 13  # SIGPIPE, which Python turns into an error.


@dataclass
class Stop:
    received: int = 0

    @property
    def signal(self) -> int:
        """Its number, or 0 to go on."""
        return self.received or (_CLOSED_PIPE if output_closed.is_set() else 0)


def stopped_by(number: int) -> BaseException:
    """With the exit status that a shell gives for that signal."""
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def deferred_stop() -> Iterator[Stop]:
    """A second Ctrl-C stops at once. Schedulers repeat their signals, so those never do."""
    stop = Stop()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def note(number: int, _: object) -> None:
        if number == stop.received == signal.SIGINT:
            raise KeyboardInterrupt
        stop.received = number

    # nohup ignores SIGHUP so that the job goes on.
    heeded = [s for s in _SIGNALS if s == signal.SIGINT or signal.getsignal(s) != signal.SIG_IGN]
    previous = {number: signal.signal(number, note) for number in heeded}
    try:
        yield stop
    finally:
        output_closed.clear()
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
