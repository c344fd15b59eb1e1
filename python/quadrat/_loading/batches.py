"""The iterator over one epoch."""

from __future__ import annotations

from collections.abc import Callable

from .. import _core
from .._types import Batch


class Batches:
    """The batches of one epoch, in order. Dropping it stops its threads and frees their memory."""

    def __init__(self, core: _core.Batches, finish: Callable[[Batch], Batch]) -> None:
        self._core, self._finish = core, finish

    def __iter__(self) -> Batches:
        return self

    def __next__(self) -> Batch:
        batch = self._core.next()
        if batch is None:
            raise StopIteration
        return self._finish(batch)

    @property
    def remaining(self) -> int:
        """The batches that are still to come."""
        return self._core.remaining()

    def __length_hint__(self) -> int:
        return self.remaining

    def close(self) -> None:
        """Stops it now, whatever still refers to it."""
        self._core.close()

    def __repr__(self) -> str:
        return f"Batches(remaining={self.remaining})"
