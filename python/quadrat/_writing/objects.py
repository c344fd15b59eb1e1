"""A layer of objects from a detector's outputs, made batch by batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import _core
from .._loading.meta import BatchMeta, Meta
from .._sampling.sampler import Sampler, core_of
from .._settings import describe, given, plain, to_json
from .._types import AnyPath, Batch
from ..errors import ConfigError
from .arrays import flags_of, values_of
from .output import Output


class ObjectStitcher(Output):
    """Merges what a detector finds in a grid's windows into one layer of boxes or outlines.

    Batches may come in any order. A `with` block calls `finish`, unless it raised: then no file
    is left.

    Args:
        sampler: A `GridSampler`.
        path: A name that ends in `.gpkg`, `.parquet`, `.fgb` or `.geojson`.
        min_score: Detections with a lower score are left out before any are merged.
        class_names: The name of each label, as a mapping or as a list from label 0. By default
            they are those of the dataset's boxes or instances.
        min_iou: The least overlap of two detections of one object, on the ground that both of
            their windows show.
        tolerance: The pixels by which the detector may miss an edge.
        threshold: A mask holds the pixels that are above this; 0 suits logits. Without it, masks
            of floats must be from 0 to 1, and it is 0.5.
        crs: The layer's CRS; by default that of the scenes, or EPSG:4326 if they have several.
        force: Replaces a file that exists.
    """

    _core: _core.ObjectStitcher

    def __init__(
        self,
        sampler: Sampler,
        path: AnyPath,
        *,
        min_score: float | None = None,
        class_names: Mapping[int, str] | Sequence[str] | None = None,
        min_iou: float = 0.3,
        tolerance: float = 4.0,
        threshold: float | None = None,
        crs: Any = None,
        force: bool = False,
    ) -> None:
        settings = given(locals(), "sampler", "path")
        if isinstance(class_names, str):
            raise ConfigError("`class_names` is one text; give a list, or a name for each label")
        if class_names is not None and not isinstance(class_names, Mapping):
            settings["class_names"] = dict(enumerate(class_names))
        self._core = _core.ObjectStitcher(core_of(sampler), path, to_json(settings))
        self._valid_name = self._core.valid_name()
        self._path: Path | None = None
        self._repr = describe(self, sampler, plain(path))

    def add(self, batch: Batch, outputs: Sequence[Mapping[str, Any]]) -> None:
        """Takes a mapping of arrays or tensors for each sample of a batch.

        A mapping has `boxes`, with left, top, right and bottom in the sample's pixels, and may
        have `scores`, `labels` and `masks`. Flips and turns are undone, and padding is ignored.
        """
        meta: BatchMeta = batch["meta"]
        if not isinstance(outputs, Sequence) or len(outputs) != len(meta):
            raise ConfigError(
                f"the outputs must be a list with a mapping for each of the batch's {len(meta)} "
                "samples; give one with no boxes where there is no object"
            )
        valid = flags_of(batch.get(self._valid_name))
        self._core.add(meta._json, list(map(_arrays_of, outputs, meta)), valid)

    def finish(self) -> Path:
        """Checks that all windows have come, puts the file in its place, and returns its path."""
        if self._path is None:
            self._path = self._core.finish()
        return self._path


def _arrays_of(found: Mapping[str, Any], meta: Meta) -> tuple[Any, ...]:
    """The boxes, scores, labels and masks of a sample, in the types that the crate takes."""
    import numpy as np

    window = f"the window of {meta.source} at row {meta.origin[1]}, column {meta.origin[2]}"
    if not isinstance(found, Mapping) or found.get("boxes") is None:
        raise ConfigError(f"{window}: has no `boxes`; give a mapping with them for each sample")

    def array(name: str, data_type: type) -> Any:
        if found.get(name) is None:
            return None
        try:
            values = values_of(found[name])
        except ValueError as cause:
            raise ConfigError(f"{window}: `{name}` is no array; give rows of one length") from cause
        if values.dtype.kind not in "uif":
            raise ConfigError(f"{window}: `{name}` is of type {values.dtype}; give numbers")
        if name == "labels" and not (np.isfinite(values) & (values == values.round())).all():
            raise ConfigError(f"{window}: `labels` are not all whole numbers; give classes")
        if name == "masks" and values.dtype.kind != "f":
            return values if values.dtype == np.uint8 else (values > 0).view(np.uint8)
        return values.astype(data_type, copy=False)

    types = {"boxes": np.float64, "scores": np.float64, "labels": np.int64, "masks": np.float32}
    return tuple(array(name, data_type) for name, data_type in types.items())
