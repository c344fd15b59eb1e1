"""Polygons from maps."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from .. import _core
from .._budget import Budget, take_budget
from .._data.remote import Remote
from .._record import Record
from .._settings import given, to_json
from .._signals import unwinding_on_signals
from .._types import AnyPath, Bytes, Length, Paths
from .._warn import warn
from ..errors import ConfigError


class Polygonized(Record):
    """What `polygonize` made, and what that took."""

    path: Path
    features: int
    too_small: int
    holds: str | None
    bytes: int
    seconds: float
    warnings: list[str]

    _converters: ClassVar = {"path": Path}


def polygonize(
    source: Paths,
    path: AnyPath,
    *,
    min_area: str | Literal[0] | None = None,
    simplify: Length | None = None,
    ignore: int | Iterable[int] | None = None,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    holds: Literal["classes", "probabilities", "logits", "scores"] | None = None,
    threshold: float | None = None,
    pixels: bool = False,
    date_tags: bool = False,
    crs: Any = None,
    remote: Remote | None = None,
    memory: Bytes | Budget | None = None,
    threads: int | None = None,
    force: bool = False,
) -> Polygonized:
    """Writes a polygon for each region of one class in a map of classes or scores.

    Args:
        source: The maps: files, folders, globs or URLs. Those that touch are one map.
        path: A name that ends in `.gpkg`, `.parquet`, `.fgb` or `.geojson`.
        min_area: Leaves out smaller regions, such as `"10m2"`, `"1ha"` or `"16px"`.
        simplify: How far a simplified border may lie from the pixels' edges, such as `"0.5m"`.
        ignore: The classes that give no polygons, such as the background.
        class_names: The names of the classes from 0, or of each class.
        holds: What the map's numbers are, where they could be read in two ways.
        threshold: One band of scores gives class 1 above this. By default the scores must be from
            0 to 1, and it is 0.5; 0 suits logits.
        pixels: Writes a square for each pixel, with its bands as the list `embedding`, in
            GeoParquet.
        date_tags: Takes each map's date from its tags, so that different dates stay apart.
        crs: The CRS of the layer; by default that of the maps.
        remote: How to reach remote maps.
        memory: A `Budget` to share, or the size of one of its own; by default as for a `Dataset`.
        threads: The most threads that read; by default one for each core.
        force: Replaces an output that exists.
    """
    settings = _for_core(given(locals()))
    budget = take_budget(settings)
    sign, shared = getattr(remote, "sign", None), budget._core if budget else None
    with unwinding_on_signals():
        made = Polygonized._of(_core.polygonize(to_json(settings), sign, shared))
    warn(made.warnings)
    return made


def check_polygonize(path: AnyPath, settings: Mapping[str, Any]) -> None:
    """Refuses what `polygonize` would, whatever the map."""
    bound = inspect.signature(polygonize).bind(path, path, **settings)
    _core.check_polygonize(to_json(_for_core(given(bound.arguments, "memory"))))


def _for_core(settings: dict[str, Any]) -> dict[str, Any]:
    source, class_names, ignore = map(settings.get, ("source", "class_names", "ignore"))
    if getattr(source, "ndim", 0) > 1:
        raise ConfigError("`source` is an array; write it as a map, and give its path")
    if isinstance(class_names, str):
        raise ConfigError("`class_names` is one text; give a list, or a dict by class")
    if class_names is not None and not isinstance(class_names, Mapping):
        settings["class_names"] = dict(enumerate(class_names))
    if ignore is not None and not isinstance(ignore, Iterable):
        settings["ignore"] = [ignore]
    return settings
