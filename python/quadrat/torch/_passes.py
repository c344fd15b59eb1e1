"""Tells datasets that a `DataLoader` begins a pass over them.

PyTorch has no hook for that. Nor can a dataset tell from the indices that it is asked for: ranks
see some of them, a pass may end early, and how far workers have read ahead by then is chance.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DataLoader, Dataset


class Watcher:
    """A dataset that is told of each pass, in the main process and before any sample is read."""

    def _begin_pass(self, loader: DataLoader[Any]) -> None:
        raise NotImplementedError


@functools.cache
def watch_passes() -> None:
    """Wraps `DataLoader.__iter__`, once. Loaders of other datasets work as before."""
    begin = DataLoader.__iter__

    @functools.wraps(begin)
    def announce(self: DataLoader[Any]) -> Any:
        for watcher in _watchers(self.dataset, set()):
            watcher._begin_pass(self)
        return begin(self)

    DataLoader.__iter__ = announce  # type: ignore[method-assign]


def _watchers(dataset: object, seen: set[int]) -> Iterator[Watcher]:
    """Looks inside wrappers such as `Subset`, `ConcatDataset` and the caller's own."""
    if id(dataset) in seen:
        return
    seen.add(id(dataset))
    if isinstance(dataset, Watcher):
        yield dataset
        return
    for value in list(getattr(dataset, "__dict__", {}).values()):
        members = value.values() if isinstance(value, dict) else value
        for member in members if isinstance(value, dict | list | tuple) else [value]:
            # A list of anything else may be very long.
            if not isinstance(member, Dataset):
                break
            yield from _watchers(member, seen)
