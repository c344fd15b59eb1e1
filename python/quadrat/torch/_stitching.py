"""Copies a model's outputs back and stitches them while the model works on the next batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import torch

from .._types import Batch
from .._writing.stitcher import Stitcher


@contextmanager
def stitching(stitcher: Stitcher) -> Iterator[Callable[[Batch, torch.Tensor], None]]:
    """Gives a function like `Stitcher.add` that waits only for the batch before."""
    with ThreadPoolExecutor(1, "quadrat-stitch") as thread:
        behind = _Behind(stitcher, thread)
        yield behind.add
        behind.wait()


class _Behind:
    def __init__(self, stitcher: Stitcher, thread: ThreadPoolExecutor) -> None:
        self._stitcher, self._thread = stitcher, thread
        self._pending: Future[None] | None = None
        self._last: tuple[torch.Tensor, int] | None = None
        self._is_borrowed = False
        self._stream: torch.cuda.Stream | None = None

    def wait(self) -> None:
        if self._pending:
            self._pending.result()

    def add(self, batch: Batch, outputs: torch.Tensor) -> None:
        own = outputs.clone() if self._may_be_overwritten(outputs) else outputs
        done = torch.cuda.current_stream(own.device).record_event() if own.is_cuda else None
        self.wait()
        self._pending = self._thread.submit(self._add, batch, own, done)

    def _may_be_overwritten(self, outputs: torch.Tensor) -> bool:
        """Some models, such as CUDA graphs, put each result where the last one was."""
        if not outputs.is_cpu or outputs.is_inference():
            return True
        last, storage = self._last, outputs.untyped_storage()
        if last is None or storage.data_ptr() != last[0].untyped_storage().data_ptr():
            # PyTorch counts its own writes, but not those to memory that it has borrowed.
            self._last, self._is_borrowed = (outputs, outputs._version), not storage.resizable()
            return last is None
        return self._is_borrowed or outputs._version != last[1]

    def _add(self, batch: Batch, outputs: torch.Tensor, done: torch.cuda.Event | None) -> None:
        if done is None:
            return self._stitcher.add(batch, outputs)
        self._stream = self._stream or torch.cuda.Stream(outputs.device)
        self._stream.wait_event(done)
        with torch.cuda.stream(self._stream):
            return self._stitcher.add(batch, outputs)
