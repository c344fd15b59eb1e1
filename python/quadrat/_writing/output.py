"""What writers and stitchers share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import TypeVar

from .. import _core
from .._signals import unwinding_on_signals

Self = TypeVar("Self", bound="Output")


class Output(ABC):
    """A `with` block finishes it, unless the block raised, and then frees what it holds."""

    _core: _core.Writer | _core.Stitcher | _core.ObjectStitcher
    _repr: str

    @abstractmethod
    def finish(self) -> object: ...

    def __enter__(self: Self) -> Self:
        self._ending = ExitStack()
        self._ending.enter_context(unwinding_on_signals())
        self._ending.callback(self._core.close)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._ending:
            if kind is None:
                self.finish()

    def __repr__(self) -> str:
        return self._repr
