"""Where samples came from."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Any, overload

from .. import _core
from .._record import Record, each


class Meta(Record):
    """Where a sample came from. Position and transform are those of the sampler's window.

    Attributes:
        index: Its number in the epoch, over all ranks.
        source: The file of the first image layer that it falls on.
        time: That file's date in ISO 8601, or its step in time.
        origin: The window's first pixel in that file, as z, y and x, before any augmentation.
        shape: The window's size, as z, y and x.
        crs: Its CRS, as a code or as WKT.
        transform: From its columns and rows to the CRS, after any flip, rotation and scaling:
            `Affine(*transform)`.
        orientation: Which of z, y and x were `flipped`, and whether y and x were `transposed`.
        rotation: The degrees by which it was rotated, anticlockwise.
        tilt: The same about the y and x axes. `transform` follows neither these nor `elastic`.
        scale: The factor by which what it shows was enlarged.
        seed: A number for your own randomness, which depends on seed, epoch and index alone.
        is_padding: Whether it repeats another sample, so that all ranks take equally many steps.
        row: Its row in the manifest, from 0.
        id: The id of its place in a list.
        columns: The chosen columns of that place.
        dates: For each layer that shows dates of its own, that of each step, or the start of its
            period. It is empty text where a step has none.
        transforms: For each layer that keeps its own resolution, its transform.
        shapes: In a ragged batch, the shape of each layer before padding.
        attributes: The attributes of its file, if the loader was asked for them.
        views: That of each view, if there are several. All else describes the first.
    """

    index: int
    source: str
    time: str | None
    origin: tuple[int, int, int]
    shape: tuple[int, int, int]
    crs: str | None
    transform: tuple[float, float, float, float, float, float]
    orientation: dict[str, Any]
    rotation: float
    tilt: tuple[float, float]
    scale: float
    seed: int
    is_padding: bool
    row: int | None
    id: Any
    columns: dict[str, Any]
    dates: dict[str, list[str]]
    transforms: dict[str, list[float]]
    shapes: dict[str, list[int]]
    attributes: dict[str, Any]
    views: list[Meta]

    _converters = {  # noqa: RUF012
        **dict.fromkeys(("origin", "shape", "transform", "tilt"), tuple),
        "views": each(lambda fields: Meta(fields)),
    }

    def transform_of(self, height: int, width: int) -> tuple[float, ...]:
        """The transform of a layer whose window is `height` by `width` around the same centre."""
        return tuple(_core.transform_of(json.dumps(self._fields), height, width))


class BatchMeta:
    """The `Meta` of each sample: `meta[0].source` for one, and `meta["source"]` for all.

    It is decoded on first use. It is no `Sequence`, so that the functions which walk a batch to
    pin it or move it pass over it.
    """

    def __init__(self, text: str) -> None:
        self._json = text
        if "jax" in sys.modules:
            _teach_jax()

    @classmethod
    def of(cls, samples: Iterable[Meta]) -> BatchMeta:
        """Joins the `Meta` of single samples."""
        return cls(json.dumps([meta._fields for meta in samples]))

    @cached_property
    def _samples(self) -> list[Meta]:
        return [Meta(fields) for fields in json.loads(self._json)]

    @overload
    def __getitem__(self, key: int) -> Meta: ...
    @overload
    def __getitem__(self, key: slice) -> BatchMeta: ...
    @overload
    def __getitem__(self, key: str) -> list[Any]: ...
    def __getitem__(self, key: int | slice | str) -> Meta | BatchMeta | list[Any]:
        if isinstance(key, str):
            return [meta[key] for meta in self]
        return self.of(self._samples[key]) if isinstance(key, slice) else self._samples[key]

    def __iter__(self) -> Iterator[Meta]:
        return iter(self._samples)

    def __len__(self) -> int:
        return len(self._samples)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BatchMeta) and self._samples == other._samples

    def __repr__(self) -> str:
        return f"BatchMeta(index={self['index']})"


@cache
def _teach_jax() -> None:
    """JAX takes only arrays, and would compile again for anything else that changes."""
    import numpy as np

    names = ("index", "origin", "is_padding")
    sys.modules["jax"].tree_util.register_pytree_node(
        BatchMeta,
        lambda meta: ([np.array(meta[name]) for name in names], None),
        lambda _, arrays: dict(zip(names, arrays, strict=True)),
    )
