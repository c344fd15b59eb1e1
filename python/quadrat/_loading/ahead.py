"""Batches that are finished on other threads while the caller works on the one before."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from .. import _core
from .._types import Batch
from ..errors import ConfigError
from .stages import Stages

# A batch or its error, with the loader's state after it. `None` stands for the end.
Item = tuple["Future[Batch]", str | None] | None


class Ahead:
    """One thread takes batches from the core and begins them, and another completes them."""

    def __init__(self, core: _core.Batches, stages: Stages, state: Callable[[], str]) -> None:
        self._stages, self._stopper, self._process = stages, core.stopper(), os.getpid()
        self._items: SimpleQueue[Item] = SimpleQueue()
        self._next: list[Item] = []
        # A transformed batch takes room before and after.
        self._slots = threading.Semaphore(1 + core.ahead() // 2)
        self._is_stopped = False
        self._completer = ThreadPoolExecutor(1, "quadrat-batches")
        self._thread = threading.Thread(
            target=self._feed, args=(core, state), name="quadrat-ahead", daemon=True
        )
        self._thread.start()

    def _feed(self, core: _core.Batches, state: Callable[[], str]) -> None:
        try:
            while core.remaining() and self._slots.acquire() and not self._is_stopped:
                self._items.put(self._begin(core, state))
        finally:
            self._items.put(None)
            self._completer.shutdown()
            self._stages.close()
            core.close()

    def _begin(self, core: _core.Batches, state: Callable[[], str]) -> Item:
        after = None
        try:
            batch = core.next()
            assert batch is not None
            after = state()
            return self._completer.submit(self._stages.begin(batch)), after
        except Exception as error:
            # It belongs to its own step.
            failed: Future[Batch] = Future()
            failed.set_exception(error)
            return failed, after

    def take(self, delivered: Callable[[str | None], None]) -> Batch | None:
        """The next batch. If the wait is interrupted, it is still the next."""
        if self._process != os.getpid():
            return None
        if self._is_stopped:
            raise ConfigError(
                "this iterator was stopped by a newer one of its loader; use one at a time"
            )
        if not self._next:
            self._next.append(self._items.get())
        if self._next[0] is None:
            return None
        future, state = self._next[0]
        future.exception()
        self._next.clear()
        self._slots.release()
        delivered(state)
        return self._stages.receive(future.result())

    def stop(self) -> None:
        if self._process != os.getpid() or self._is_stopped:
            return
        self._is_stopped = True
        self._slots.release()
        self._stopper.stop()
        # The collector may run on one of its own threads, which cannot wait for itself.
        if not threading.current_thread().name.startswith("quadrat-"):
            self._stages.stop()
            self._thread.join()
        self._next.clear()
        while not self._items.empty():
            self._items.get()
