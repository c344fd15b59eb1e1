"""How far the ground stays alike."""

from typing import ClassVar, Literal

from .._drawn import Drawn
from .._record import Record, by_name, each


class Lag(Record):
    """Pairs at about one distance. A semivariance of 1 is that of unrelated pixels."""

    distance: float
    semivariance: float
    pairs: int


class Variogram(Record):
    """One layer's dependence. At `range`, 95% of it is gone; if `rising`, the range is longer."""

    dependence: Literal["levels-off", "rising", "independent", "constant", "unknown"]
    range: float | None
    nugget: float | None
    lags: list[Lag]

    _converters: ClassVar = {"lags": each(Lag)}


class Suggestion(Drawn):
    """The longest range of any layer, and a cell size and a buffer to suit it.

    Lengths are in metres on the ground. Where the data has no CRS they are in pixels, and the
    fields that end in `_m` are None. `to_png` plots the variograms.
    """

    range_m: float | None
    cell_size_m: float | None
    buffer_m: float | None
    range_px: float | None
    cell_size_px: float | None
    buffer_px: float | None
    layers: dict[str, Variogram]
    warnings: list[str]

    _converters: ClassVar = {"layers": by_name(Variogram)}

    @property
    def cell_size(self) -> str:
        """The side of a cell, as a split takes it."""
        return f"{self.cell_size_px}px" if self.cell_size_m is None else f"{self.cell_size_m}m"

    @property
    def buffer(self) -> str:
        """The distance to keep between parts, as a split takes it."""
        return f"{self.buffer_px}px" if self.buffer_m is None else f"{self.buffer_m}m"
