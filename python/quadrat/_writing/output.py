"""What writers and stitchers share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TypeVar

from .. import _core

Self = TypeVar("Self", bound="Output")


class Output(ABC):
    """A `with` block finishes it, unless the block raised, and then frees what it holds."""

    _core: _core.Writer | _core.Stitcher
    _repr: str

    @abstractmethod
    def finish(self) -> object: ...

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.finish()
        finally:
            self._core.close()

    def __repr__(self) -> str:
        return self._repr
