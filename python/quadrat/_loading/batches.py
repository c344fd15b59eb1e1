"""The iterator over one epoch."""

from __future__ import annotations

import weakref
from collections.abc import Callable

from .. import _core
from .._types import Batch
from .ahead import Ahead
from .stages import Stages


class Batches:
    """The batches of one epoch, in order. Dropping it stops its threads and frees their memory."""

    def __init__(
        self,
        core: _core.Batches,
        stages: Stages,
        state: Callable[[], str],
        delivered: Callable[[str], None],
    ) -> None:
        """`delivered` is told the loader's `state` without the batches that are ahead."""
        self._core, self._stages, self._state, self._delivered = core, stages, state, delivered
        self._ahead: Ahead | None = None
        self._remaining = core.remaining()
        self._end = weakref.finalize(self, stages.close)

    def __iter__(self) -> Batches:
        return self

    def __next__(self) -> Batch:
        if (
            self._ahead is None
            and self._end.alive
            and self._stages.may_run_ahead()
            and self.remaining
        ):
            self._remaining = self._core.remaining()
            self._delivered(self._state())
            self._ahead = Ahead(self._core, self._stages, self._state)
            self._end.detach()
            self._end = weakref.finalize(self, self._ahead.stop)
        if not self.remaining:
            batch = None
        elif self._ahead is None:
            batch = self._core.next()
            batch = batch and self._stages.finish(batch)
        else:
            batch = self._take(self._ahead)
        if batch is None:
            self.close()
            raise StopIteration
        return batch

    def _take(self, ahead: Ahead) -> Batch | None:
        def delivered(state: str | None) -> None:
            # A batch that could not be read has no state, and ends the epoch.
            self._remaining = self._remaining - 1 if state else 0
            if state:
                self._delivered(state)

        return ahead.take(delivered)

    @property
    def remaining(self) -> int:
        """The batches that are still to come."""
        return self._remaining if self._ahead else self._core.remaining()

    def __length_hint__(self) -> int:
        return self.remaining

    def _make_way(self) -> None:
        """Ends its work for a newer iterator."""
        self._end()

    def close(self) -> None:
        """Stops it now, whatever still refers to it."""
        self._make_way()
        self._remaining = 0
        if self._ahead is None:
            self._core.close()

    def __repr__(self) -> str:
        return f"Batches(remaining={self.remaining})"
