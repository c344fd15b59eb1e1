"""A model's outputs as a layer of polygons, boxes or embeddings."""

from __future__ import annotations

import inspect
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._signals import unwinding_on_signals
from .._types import AnyPath
from .._writing.objects import ObjectStitcher
from .._writing.polygons import polygonize
from .._writing.stitcher import Stitcher
from ..errors import ConfigError, WriteError
from ._prediction import STITCHED, Prediction

LAYERS = (".gpkg", ".parquet", ".geoparquet", ".fgb", ".geojson")


def is_layer(path: AnyPath) -> bool:
    return str(path).lower().endswith(LAYERS)


def write_objects(prediction: Prediction, output: AnyPath, progress: bool) -> None:
    settings = prediction.settings
    of_maps = {"flips", "output_key", *STITCHED} - {"threshold", "force"}
    if unused := sorted(name for name in of_maps if settings[name] not in (None, False)):
        raise ConfigError(f"`{unused[0]}` is a setting of maps; drop it, or `boxes`")
    own = {name: settings[name] for name in ("threshold", "force")} | settings["features"]
    with (
        ObjectStitcher(prediction.sampler, output, **own) as stitcher,
        prediction.batches(prediction.sampler, progress) as batches,
    ):
        for batch in batches:
            stitcher.add(prediction.forward.returned(batch), batch["meta"])


def write_polygons(prediction: Prediction, output: AnyPath, progress: bool) -> None:
    """They are traced on a whole map, which has no seams. Its scores give their confidence."""
    settings = prediction.settings
    trace = tracer(prediction, output, has_scores=settings["classes"])
    if not settings["force"]:
        refuse_existing(output)
    folder = Path(output).parent
    folder.mkdir(parents=True, exist_ok=True)
    with unwinding_on_signals(), tempfile.TemporaryDirectory(".map", ".quadrat-", folder) as hidden:
        scores = prediction.stitching() | {"classes": False, "threshold": None}
        with Stitcher(prediction.sampler, Path(hidden, "map.zarr"), **scores) as stitcher:
            prediction.fill(stitcher, progress)
        trace(stitcher.finish()[0])


def tracer(prediction: Prediction, output: AnyPath, has_scores: bool) -> Callable[[Any], object]:
    """A function from a map to the layer. Unknown settings fail now, before the model has run."""
    settings = prediction.settings
    own: dict[str, Any] = {"force": settings["force"], "memory": prediction.budget}
    if has_scores:
        own["threshold"] = settings["threshold"]
    elif settings["output_scale"] is not None and not settings["classes"]:
        own["pixels"] = str(output).lower().endswith("parquet")
    if settings["remote"] is not None:
        own["remote"] = settings["remote"]
    chosen: Mapping[str, Any] = own | settings["features"]
    inspect.signature(polygonize).bind(output, output, **chosen)
    return lambda source: polygonize(source, output, **chosen)


def refuse_existing(path: AnyPath) -> None:
    if Path(path).exists():
        raise WriteError(f"{path}: already exists; choose another name, or replace it with `force`")
