"""Copies batches to a device in their stored types, and finishes their cast there."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from .. import _core
from .._types import Batch


def map_tensors(batch: Batch, change: Callable[[torch.Tensor], Any]) -> Batch:
    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return [changed(item) for item in value]
        return change(value) if isinstance(value, torch.Tensor) else value

    return {name: changed(value) for name, value in batch.items()}


class Device:
    """The way to any device. `casts` are those that the crate has left to it."""

    def __init__(self, device: torch.device, casts: Mapping[str, Any], keeps_valid: bool) -> None:
        self._device, self._casts, self._keeps_valid = device, casts, keeps_valid
        self._terms: dict[str, torch.Tensor] = {}
        self._pinned: dict[int, _core.Allocation] = {}

    def pin(self, batch: Batch) -> None:
        for address in [address for address, it in self._pinned.items() if it.is_abandoned]:
            self._unregister(self._pinned.pop(address))
        for values in batch.values():
            allocation = _core.allocation_of(getattr(values, "base", None))
            if allocation and allocation.address not in self._pinned and self._register(allocation):
                self._pinned[allocation.address] = allocation

    def send(self, batch: Batch) -> Batch:
        # The caller holds the batch until this returns, so its buffers cannot be filled again.
        with self._copying():
            batch = map_tensors(batch, self._copy)
            for name, cast in self._casts.items():
                batch[name] = self._cast(batch, name, cast)
        return batch

    def _cast(self, batch: Batch, name: str, cast: Any) -> torch.Tensor:
        if cast == "classes":
            return torch.as_tensor(batch[name], dtype=torch.int64)
        floats = cast["floats"]
        valid = batch[f"{name}_valid"] if self._keeps_valid else batch.pop(f"{name}_valid")
        axis = floats["band_axis"]
        if name not in self._terms:
            terms = torch.tensor([floats["scale"], floats["offset"]], dtype=torch.float32)
            ones = [1] * (0 if axis is None else -1 - axis)
            self._terms[name] = terms.reshape(2, -1, *ones).to(self._device)
        scale, offset = self._terms[name]
        (invalid,) = struct.unpack("f", struct.pack("I", floats["invalid_bits"]))
        # Two roundings, as on the CPU.
        values: torch.Tensor = batch[name].to(torch.float32).mul_(scale).add_(offset)
        return values.masked_fill_(~(valid if axis is None else valid.unsqueeze(axis)), invalid)

    def receive(self, batch: Batch) -> Batch:
        return batch

    def close(self) -> None:
        while self._pinned:
            self._unregister(self._pinned.popitem()[1])

    def _register(self, allocation: _core.Allocation) -> bool:
        return False

    def _unregister(self, allocation: _core.Allocation) -> None:
        pass

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self._device)

    @contextmanager
    def _copying(self) -> Iterator[None]:
        """It ends when the copies have."""
        yield


class Cuda(Device):
    """It pins the loader's own buffers, and works on a stream of its own."""

    def __init__(self, device: torch.device, casts: Mapping[str, Any], keeps_valid: bool) -> None:
        # Each thread has a current device of its own.
        self._stream = torch.cuda.Stream(device)
        super().__init__(self._stream.device, casts, keeps_valid)

    def _register(self, allocation: _core.Allocation) -> bool:
        with torch.cuda.device(self._device):
            runtime = torch.cuda.cudart()
            torch.cuda.check_error(runtime.cudaHostRegister(allocation.address, allocation.size, 0))
        return True

    def _unregister(self, allocation: _core.Allocation) -> None:
        with torch.cuda.device(self._device):
            torch.cuda.cudart().cudaHostUnregister(allocation.address)

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self._device, non_blocking=True)

    @contextmanager
    def _copying(self) -> Iterator[None]:
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            try:
                yield
            finally:
                self._stream.synchronize()

    def receive(self, batch: Batch) -> Batch:
        stream = torch.cuda.current_stream(self._device)
        map_tensors(batch, lambda tensor: tensor.record_stream(stream))
        return batch
