"""One window of a dataset, as arrays or as xarray."""

from collections.abc import Mapping
from typing import Any

from .. import _core
from .._loading.meta import BatchMeta
from .._settings import to_json
from .._types import Sample


def read(dataset: _core.Dataset, place: Mapping[str, Any], options: Mapping[str, Any]) -> Sample:
    sampler = _core.Sampler.listed(dataset, to_json(place))
    batch = _core.Loader(sampler, to_json(options), None, None).get(0, 0)
    return {name: (BatchMeta(it) if name == "meta" else it)[0] for name, it in batch.items()}


def as_xarray(dataset: _core.Dataset, sample: Sample) -> Any:
    """A variable for each layer that has pixels. Layers share the axes that are equal."""
    import numpy as np
    import xarray

    meta, variables = sample["meta"], {}
    axes: dict[str, Any] = {}

    def axis(layer: str, name: str, values: Any) -> str:
        if name in axes and not np.array_equal(axes[name], values, equal_nan=name == "time"):
            name = f"{layer}_{name}"
        axes[name] = values
        return name

    for layer, bands, has_dates, nodata in dataset.arrays():
        values = sample[layer]
        height, width = values.shape[-2:]
        a, b, left, d, e, top = meta.transforms.get(layer) or meta.transform_of(height, width)
        names = []
        if has_dates:
            dates = [date.rstrip("Z") or "NaT" for date in meta.dates[layer]]
            names.append(axis(layer, "time", np.array(dates, "datetime64[s]")))
        if values.ndim > 2 + has_dates:
            names.append(axis(layer, "band", np.array(bands or range(1, values.shape[-3] + 1))))
        rows, columns = np.arange(height), np.arange(width)
        # A rotated grid has no coordinate along each axis.
        is_upright = b == d == 0
        names.append(axis(layer, "y", top + e * (rows + 0.5) if is_upright else rows))
        names.append(axis(layer, "x", left + a * (columns + 0.5) if is_upright else columns))
        attributes: dict[str, Any] = {"transform": (a, b, left, d, e, top)}
        if meta.crs:
            attributes["grid_mapping"] = "spatial_ref"
        if nodata is not None and values.dtype.name == nodata[0]:
            attributes["_FillValue"] = values.dtype.type(nodata[1])
        variables[layer] = (names, values, attributes)
        if f"{layer}_valid" in sample:
            flat = [name for name in names if not name.endswith("band")]
            variables[f"{layer}_valid"] = (flat, sample[f"{layer}_valid"], {})
    if meta.crs:
        axes["spatial_ref"] = ((), 0, {"crs_wkt": _core.wkt(meta.crs)})
    return xarray.Dataset(variables, axes, {"time": meta.time} if meta.time else {})
