"""Clean up before a signal ends the process."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(BaseException):
    """Its argument is the signal."""


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let `finally` blocks run on SIGTERM, and then end by it. A program's own handler stays."""
    in_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _ENDING if in_main and signal.getsignal(each) == signal.SIG_DFL]

    def unwind(number: int, frame: FrameType | None) -> None:
        for each in taken:
            signal.signal(each, signal.SIG_IGN)
        raise Terminated(number)

    for each in taken:
        signal.signal(each, unwind)
    if in_main and os.name == "posix":
        # Polars has waits restarted after Ctrl-C, which would then act only when a task ends.
        signal.siginterrupt(signal.SIGINT, True)
    try:
        yield
    except Terminated as terminated:
        if taken:
            signal.signal(terminated.args[0], signal.SIG_DFL)
            os.kill(os.getpid(), terminated.args[0])
        raise
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
