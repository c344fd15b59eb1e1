"""The types of settings that several classes take."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from os import PathLike
from typing import Any, Literal, TypeAlias

AnyPath: TypeAlias = str | PathLike[str]
Paths: TypeAlias = AnyPath | Iterable[AnyPath]
"""Files, folders, globs or URLs."""
Size: TypeAlias = int | str | Sequence[int | str]
"""One number, `(y, x)` or `(z, y, x)`: pixels, or lengths like `"640m"`. `"all"` spans a file."""
Time: TypeAlias = str | int | date | tuple[str | date | None, str | date | None] | slice
"""A year, a month, a day or an instant, or the first and the last of several."""
Data: TypeAlias = Any
"""Paths, or data in memory: NumPy's or xarray's arrays, or GeoDataFrames."""
Length: TypeAlias = str | Literal[0]
"""A length with its unit, such as `"500m"`, `"2km"` or `"1024px"`."""
Bytes: TypeAlias = int | str
"""A number of bytes, or text such as `"512MiB"`."""
Numbers: TypeAlias = float | Sequence[float]
Names: TypeAlias = str | Sequence[str]
Colours: TypeAlias = Sequence[Sequence[int]]
"""Red, green, blue and alpha for each value from 0."""
Blend: TypeAlias = Literal["smooth", "average", "crop"]
Batch: TypeAlias = dict[str, Any]
"""An array for each layer, and `meta`."""
Sample: TypeAlias = dict[str, Any]
Transform: TypeAlias = Callable[[Sample, int], Sample]
