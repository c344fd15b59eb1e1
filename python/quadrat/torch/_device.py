"""Batches that are copied to a device while the model works on the one before."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .._loading.batches import Batches
from .._types import Batch


def map_tensors(batch: Batch, change: Callable[[torch.Tensor], Any]) -> Batch:
    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return [changed(item) for item in value]
        return change(value) if isinstance(value, torch.Tensor) else value

    return {name: changed(value) for name, value in batch.items()}


class Copier:
    """Copies batches to a device: for CUDA, through pinned memory and on a stream of its own."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def begin(self, batch: Batch) -> Batch:
        if self._stream is None:
            return map_tensors(batch, lambda tensor: tensor.to(self._device))
        # PyTorch keeps a pinned buffer until its copy is done, and then uses it again.
        with torch.cuda.stream(self._stream):
            return map_tensors(batch, self._send)

    def _send(self, tensor: torch.Tensor) -> torch.Tensor:
        pinned = tensor.pin_memory() if tensor.is_cpu else tensor
        return pinned.to(self._device, non_blocking=True)

    def complete(self, batch: Batch) -> None:
        """Makes the caller's stream wait for the copy, and keeps the memory for that stream."""
        if self._stream is not None:
            stream = torch.cuda.current_stream(self._stream.device)
            stream.wait_stream(self._stream)
            map_tensors(batch, lambda tensor: tensor.record_stream(stream))


class BatchesAhead(Batches):
    """Keeps one batch on its way to the device."""

    def __init__(
        self,
        batches: Batches,
        copier: Copier,
        state: Callable[[], str],
        delivered: Callable[[str], None],
    ) -> None:
        """`delivered` is told the loader's `state` without the batch that is ahead."""
        super().__init__(batches._core, batches._finish)
        self._copier, self._state, self._delivered = copier, state, delivered
        self._ahead: Batch | Exception | None = None

    def __next__(self) -> Batch:
        batch, self._ahead = self._ahead, None
        if batch is None:
            batch = self._copier.begin(super().__next__())
        elif isinstance(batch, Exception):
            raise batch
        self._copier.complete(batch)
        state = self._state()
        if self._core.remaining():
            try:
                self._ahead = self._copier.begin(super().__next__())
            except Exception as error:
                # It belongs to the next step.
                self._ahead = error
            except BaseException:
                self._ahead = batch
                raise
        self._delivered(state)
        return batch

    @property
    def remaining(self) -> int:
        return super().remaining + (self._ahead is not None)

    def close(self) -> None:
        self._ahead = None
        super().close()
