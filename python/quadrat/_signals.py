"""Lets unfinished outputs be removed before a hang-up or a SIGTERM ends the process."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Within it, a signal that would end the process at once ends it after the block has unwound.

    Signals that the program handles or ignores are left alone.
    """
    process = os.getpid()
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        if os.getpid() != process:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # A terminal that closes may send two, and the second must not stop the removal.
        if not received:
            received.append(number)
            raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    ending = (signal.SIGHUP, signal.SIGTERM) if is_main else ()
    taken = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            if (
                signal.getsignal(number) is unwind
                and threading.current_thread() is threading.main_thread()
            ):
                signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
