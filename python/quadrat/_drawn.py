"""Results that have a picture."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

from ._record import Record

D = TypeVar("D", bound="Drawn")


class Core(Protocol):
    def report(self) -> tuple[str, str]: ...
    def to_png(self) -> bytes: ...


class Drawn(Record):
    """A record whose picture is drawn on request, and shown by notebooks."""

    _draw: Callable[[], bytes]

    @classmethod
    def _around(cls: type[D], core: Core) -> D:
        made = cls._of(core.report())
        made._draw = core.to_png
        return made

    def to_png(self) -> bytes:
        """Its picture."""
        return self._draw()

    _repr_png_ = to_png

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_draw": partial(bytes, self.to_png())}
