"""A model's outputs as a layer of polygons, boxes or embeddings."""

from __future__ import annotations

import re
from contextlib import closing
from pathlib import Path
from typing import Any

from .. import _core
from .._signals import unwinding_on_signals
from .._types import AnyPath
from .._writing.objects import ObjectStitcher
from .._writing.polygons import check_polygonize, polygonize
from .._writing.stitcher import Stitcher
from ..errors import ConfigError, Error, WriteError
from ._prediction import STITCHED, Prediction

LAYERS = (".gpkg", ".parquet", ".geoparquet", ".fgb", ".geojson", ".json")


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
            stitcher.add(batch, prediction.forward.returned(batch))


def write_polygons(prediction: Prediction, output: AnyPath, progress: bool) -> None:
    """They are traced on whole maps, which have no seams. Their scores give the confidence."""
    settings = prediction.settings
    if Path(output).exists() and not settings["force"]:
        raise WriteError(f"{output}: already exists; choose another name, or set `force`")
    chosen = tracing(prediction, output, has_scores=settings["classes"])
    with unwinding_on_signals(), closing(_core.Staging(Path(output).absolute().parent)) as staging:
        scores: dict[str, Any] = prediction.stitching() | {"classes": False, "threshold": None}
        try:
            with Stitcher(prediction.sampler, staging.path() / "{date}.zarr", **scores) as stitcher:
                prediction.fill(stitcher, progress)
            maps = stitcher.finish()
            chosen.setdefault("date_tags", len(maps) > 1)
            polygonize(maps, output, **chosen)
        except Error as error:
            # The user knows nothing of the hidden maps.
            hidden = re.escape(str(staging.path())) + r"/[^/]*?\.zarr(/data)?"
            message = re.sub(hidden, lambda _: str(output), str(error))
            raise type(error)(re.sub("give a folder.*(set the)", r"\1", message)) from None


def tracing(prediction: Prediction, output: AnyPath, has_scores: bool) -> dict[str, Any]:
    """The settings of `polygonize`. Wrong ones fail now, and not when the map is made."""
    settings = prediction.settings
    own = {name: settings[name] for name in ("force", "remote")} | {"memory": prediction.budget}
    own |= {"threshold": settings["threshold"] if has_scores else None} | settings["features"]
    check_polygonize(output, own)
    prediction.keep_inputs_from(output)
    if settings["classes"] and not has_scores:
        return own
    outputs = prediction.first_outputs()
    has_one_band = outputs.ndim == 3 or outputs.shape[1] == 1
    is_float = outputs.is_floating_point()
    if settings["output_scale"] is not None and not has_scores and (is_float or not has_one_band):
        own.setdefault("pixels", True)
    elif not is_float and not has_one_band and has_scores:
        own.setdefault("holds", "scores")
    is_chance = is_float and has_one_band and own["threshold"] is None
    if (
        is_chance
        and own.keys().isdisjoint(["holds", "pixels"])
        and (outputs - 0.5).abs().max() > 0.501
    ):
        raise ConfigError(
            f"{output}: the model's scores are not from 0 to 1; set `classes` with a `threshold`, "
            "which is 0 for logits"
        )
    check_polygonize(output, own)
    return own
