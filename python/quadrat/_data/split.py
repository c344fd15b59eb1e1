"""A dataset's ground, assigned to named parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import _core
from .._recipe import Rebuilt
from .._settings import describe
from .._types import AnyPath
from .._warn import warn
from .audit import Audit
from .dataset import Dataset, core_of
from .summaries import SplitSummary


class Split(Rebuilt[_core.Split]):
    """A dataset's ground, assigned to named parts. The functions of `quadrat.split` make one.

    `split["train"]` is a `Dataset`. `split["fold1,fold2"]` is two parts as one, and
    `split["not:fold1"]` is all but one. It prints as a table, and a notebook shows its map.
    """

    _geojson: str | None = None

    def __init__(self, dataset: Dataset, core: _core.Split) -> None:
        self.dataset = dataset
        self._adopt(core)
        warn(self.summary().warnings)

    @classmethod
    def load(cls, path: AnyPath, dataset: Dataset) -> Split:
        """Applies a split file, or any vector file of polygons with a `part` column."""
        return cls(dataset, _core.Split.load(path, core_of(dataset)))

    @classmethod
    def from_geojson(cls, text: str, dataset: Dataset) -> Split:
        """Applies the text that `to_geojson` gave."""
        return cls(dataset, _core.Split.from_geojson(text, core_of(dataset)))

    def _recipe(self) -> dict[str, Any]:
        self.to_geojson()
        return super()._recipe()

    def _build(self) -> _core.Split:
        return _core.Split.from_geojson(self.to_geojson(), self.dataset._core)

    @property
    def names(self) -> list[str]:
        """The names of the parts."""
        return self._core.names()

    def summary(self) -> SplitSummary:
        """Each part's cells, files and share, and what could hurt a model."""
        return SplitSummary._of(self._core.summary())

    def to_geojson(self) -> str:
        """The split file's text."""
        self._geojson = self._geojson or self._core.to_geojson()
        return self._geojson

    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Writes the split file. It replaces an existing one only with `force`."""
        self._core.save(path, force)

    def to_png(self) -> bytes:
        """A map of the files' footprints and the parts."""
        return self._core.to_png()

    _repr_png_ = to_png

    def extend(self) -> Split:
        """Assigns the ground that this split does not cover yet. Nothing changes its part."""
        return Split(self.dataset, self._core.extend())

    def audit(self) -> Audit:
        """Measures what the parts share, and how their classes are balanced."""
        return Audit._around(self._core.audit())

    def __getitem__(self, name: str) -> Dataset:
        return Dataset._part_of(self, name, self.dataset)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        summary = self.summary()
        shares = {name: round(part.share, 3) for name, part in summary.parts.items()}
        return describe(self, shares, by=summary.by)

    def __str__(self) -> str:
        return str(self.summary())
