"""The memory and the open files that jobs may use, alone or between them."""

from __future__ import annotations

from typing import Any

from . import _core
from ._settings import describe, given, to_json
from ._types import Bytes


class Budget:
    """A fixed amount of memory, with one cache of blocks inside it.

    The datasets, loaders, writers and stitchers that are given it as `memory` share it.
    Another process, whether forked or given a pickle, gets an empty one of the same size.

    Args:
        memory: Its size, such as `"512MiB"`.
        max_open_files: By default a quarter of the process's limit, and at most 1,024.
    """

    def __init__(self, memory: Bytes, *, max_open_files: int | None = None) -> None:
        self.__setstate__(given(locals()))

    @classmethod
    def _around(cls, core: _core.Budget, max_open_files: int | None) -> Budget:
        budget = cls(core.memory(), max_open_files=max_open_files)
        budget._core = core
        return budget

    @property
    def memory(self) -> int:
        """Its size in bytes."""
        return self._core.memory()

    @property
    def bytes_read(self) -> int:
        """The bytes of pixel data that this process has read under it."""
        return self._core.bytes_read()

    @property
    def blocks_decoded(self) -> int:
        """The blocks that this process has decoded under it."""
        return self._core.blocks_decoded()

    def __getstate__(self) -> dict[str, Any]:
        return self._settings

    def __setstate__(self, settings: dict[str, Any]) -> None:
        self._settings, self._core = settings, _core.Budget(to_json(settings))

    def __repr__(self) -> str:
        return describe(self, **self._settings)


def take_budget(settings: dict[str, Any]) -> Budget | None:
    """Removes `memory` from the settings, and returns it, if it is a budget rather than a size."""
    return settings.pop("memory") if isinstance(settings.get("memory"), Budget) else None
