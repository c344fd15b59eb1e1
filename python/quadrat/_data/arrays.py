"""NumPy's and xarray's arrays as the sources of a layer."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError

if TYPE_CHECKING:
    from numpy.typing import NDArray

# xarray reads a file or a Dask graph only when it is asked for the values.
MOST_LOADED = 2 << 30
# A plain array whose first axis is no longer than this has its bands there.
MOST_BANDS = 16
_NAMES = {"t": "time", "c": "band", "z": "z", "y": "y", "x": "x"}
_SECONDS = "seconds since 1970-01-01"


@dataclass
class Variable:
    name: str
    values: NDArray[Any]
    dimensions: list[str]
    attributes: Mapping[Any, Any] = field(default_factory=dict)

    def described(self) -> dict[str, Any]:
        known = {str(key): _attribute(value) for key, value in self.attributes.items()}
        attributes = {key: value for key, value in known.items() if value is not None}
        own = {"name": self.name, "dimensions": self.dimensions, "shape": self.values.shape}
        return own | {"attributes": attributes}


@dataclass
class Array:
    """One source of a layer."""

    variable: Variable
    coordinates: list[Variable]
    transform: list[float] | None

    def for_crate(self) -> tuple[str, NDArray[Any]]:
        """Its description, and all bytes from its first value to its last."""
        import numpy as np

        values = self.variable.values
        reach = sum((side - 1) * by for side, by in zip(values.shape, values.strides, strict=True))
        count = reach // values.itemsize + 1 if values.size else 0
        flat = np.lib.stride_tricks.as_strided(values, (count,), (values.itemsize,))
        described = {
            "variable": self.variable.described(),
            "data_type": values.dtype.name,
            "strides": [by // values.itemsize for by in values.strides],
            "transform": self.transform,
            "coordinates": [(own.described(), _listed(own.values)) for own in self.coordinates],
        }
        return json.dumps(described), flat.view(np.uint8)


def _is_array(value: Any) -> bool:
    # An array of text may well list paths.
    has_numbers = getattr(getattr(value, "dtype", None), "kind", "f") not in "OUST"
    is_table = hasattr(value, "iloc")
    return hasattr(value, "data_vars") or (hasattr(value, "ndim") and has_numbers and not is_table)


def take_arrays(settings: dict[str, Any]) -> list[Array]:
    """Takes the arrays out of a layer's `paths`, with the settings that only they have."""
    paths = settings.get("paths")
    items = list(paths) if isinstance(paths, list | tuple) else [paths]
    transform, times, crs = (settings.pop(key, None) for key in ("transform", "times", "crs"))
    if not any(map(_is_array, items)):
        if any(value is not None for value in (transform, times, crs)):
            raise ConfigError(
                "`transform`, `crs` and `times` describe an array in memory; for files, set "
                "`assume_crs` and `pattern`"
            )
        return []
    if not all(map(_is_array, items)):
        raise ConfigError("a layer takes either arrays or paths; make them two layers")
    if transform is not None and len(items) > 1:
        raise ConfigError("one `transform` cannot place several arrays; give xarray coordinates")
    del settings["paths"]
    if crs is not None:
        settings["assume_crs"] = crs
    terms = None if transform is None else _terms(transform)
    arrays = []
    item: Any
    for number, item in enumerate(items, 1):
        name = f"array {number}"
        if not hasattr(item, "coords"):
            arrays.append(_of_numpy(name, item, terms, times, settings))
        elif times is not None:
            raise ConfigError("an xarray object has its own dates; remove `times`")
        elif hasattr(item, "data_vars"):
            arrays += [
                _of_xarray(f"{name}/{key}", item[key], terms) for key in _bands(item, settings)
            ]
        else:
            arrays.append(_of_xarray(name, item, terms))
    if crs is not None and not (terms or any(array.coordinates for array in arrays)):
        raise ConfigError("a CRS places nothing alone; add a `transform`")
    return arrays


def _terms(transform: Any) -> list[float]:
    terms = [float(term) for term in transform]
    if len(terms) not in (6, 9) or not all(map(math.isfinite, terms)):
        raise ConfigError(f"`transform` is {terms}; give rasterio's Affine, or its a to f")
    if terms[0] and terms[3] and not terms[2] and not terms[4]:
        raise ConfigError("`transform` seems to be in GDAL's order; give Affine.from_gdal(*it)")
    return terms[:6]


def _bands(dataset: Any, settings: dict[str, Any]) -> list[str]:
    """The variables of an xarray dataset, each of which is a band file."""
    rank = max((own.ndim for own in dataset.data_vars.values()), default=0)
    names = [key for key, own in dataset.data_vars.items() if own.ndim == rank]
    # Others, such as a CRS or the bounds of times, are no maps.
    plane = set(dataset[names[0]].dims[-2:]) if names else set()
    static = [
        key for key, own in dataset.data_vars.items() if key not in names and plane <= set(own.dims)
    ]
    if static and "bands" not in settings:
        raise ConfigError(
            f"the variables {static} have fewer axes than {names}; make them a layer of their own, "
            "and name the others in `bands`"
        )
    if "pattern" in settings and settings["pattern"] != _BAND_PATTERN:
        raise ConfigError("an xarray dataset has no file names; remove `pattern`")
    settings["pattern"] = _BAND_PATTERN
    quality = str(getattr(settings.get("quality"), "_settings", {}).get("band")).upper()
    settings.setdefault("bands", [str(key) for key in names if str(key).upper() != quality])
    return names


_BAND_PATTERN = r"^(?<scene>array \d+)/(?<band>.+)$"


def _of_numpy(
    name: str, array: Any, transform: list[float] | None, times: Any, settings: dict[str, Any]
) -> Array:
    import numpy as np

    attributes: dict[str, Any] = {}
    if isinstance(array, np.ma.MaskedArray):
        array, attributes = _filled(array)
    values = _readable(np.asarray(array))
    axes = settings.get("axes") or _axes(values.shape, transform, times, settings)
    coordinates = []
    if times is not None:
        dates = np.array([_date(time) for time in np.ravel(times)], "datetime64[s]")
        along = ["time"] if "t" in axes else []
        steps = values.shape[axes.index("t")] if along and len(axes) == values.ndim else 1
        if dates.shape != (steps,):
            raise ConfigError(
                f"`times` has {dates.size} dates for {steps} steps; give one for each"
            )
        coordinates.append(_coordinate("time", dates if along else dates[0], along, {}))
        attributes["coordinates"] = "time"
    settings["axes"] = axes
    dimensions = [_NAMES.get(letter, letter) for letter in axes.lower()]
    return Array(Variable(name, values, dimensions, attributes), coordinates, transform)


def _date(time: Any) -> Any:
    """NumPy would read 2019 as seconds, and 20190105 as seconds or as a year."""
    import numpy as np

    if isinstance(time, str | int | float | np.number):
        digits = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text := str(time))
        if not (digits or re.match(r"\d{4}(-|$)", text)):
            raise ConfigError(f"`times` holds {text}, which is no date; write it like 2019-01-05")
        time = "-".join(digits.groups()) if digits else text
    try:
        return np.datetime64(time, "s")
    except ValueError as cause:
        raise ConfigError(f"`times` holds {time}, which is no date ({cause}); correct it") from None


def _filled(array: Any) -> tuple[Any, dict[str, Any]]:
    """A masked array's values, with one that it does not hold where it is masked."""
    import numpy as np

    if not np.ma.is_masked(array):
        return array.data, {}
    if array.dtype.kind in "fc":
        return array.filled(np.nan), {}
    array = array.astype(np.uint8) if array.dtype.kind == "b" else array
    limits = np.iinfo(array.dtype)
    for fill in (int(array.fill_value), limits.max, limits.min):
        if limits.min <= fill <= limits.max and not (array == fill).filled(False).any():
            return array.filled(fill), {"_FillValue": fill}
    raise ConfigError("no value is free to mark what the array masks; give it a wider type")


def _axes(shape: tuple[int, ...], transform: Any, times: Any, settings: Mapping[str, Any]) -> str:
    import numpy as np

    leading = "t" if np.ndim(times) > 0 else ""
    if "voxel_size" in settings and transform is None:
        return leading + "czyx"[max(0, 4 + len(leading) - len(shape)) :]
    rest = shape[len(leading) :]
    if len(rest) == 2:
        return leading + "yx"
    if len(rest) == 3 and rest[0] <= min(rest) and (transform or rest[0] <= MOST_BANDS):
        return leading + "cyx"
    raise ConfigError(
        f"the axes of an array of shape {shape} are not clear; name them with `axes`, such as "
        '"cyx", "yxc", "tcyx" or "zyx"'
    )


def _of_xarray(name: str, array: Any, transform: list[float] | None) -> Array:
    if array.nbytes > MOST_LOADED and not getattr(array, "_in_memory", True):
        raise ConfigError(
            f"the array `{array.name}` is not in memory, and would take {array.nbytes >> 20} MiB; "
            "give the layer its files, or call .load() first"
        )
    attributes = dict(array.attrs)
    if {"scale_factor", "add_offset"} & array.encoding.keys():
        # They are in the numbers that the file stores, and xarray has unpacked those.
        for key in ("valid_range", "valid_min", "valid_max"):
            attributes.pop(key, None)
    if "grid_mapping" in array.encoding:
        attributes.setdefault("grid_mapping", array.encoding["grid_mapping"])
    attributes["coordinates"] = " ".join(str(key) for key in array.coords if key not in array.dims)
    coordinates = [
        _coordinate(str(key), own.values, list(map(str, own.dims)), own.attrs)
        for key, own in array.coords.items()
    ]
    variable = Variable(name, _readable(array.values), list(map(str, array.dims)), attributes)
    return Array(variable, coordinates, transform)


def _coordinate(name: str, values: Any, along: list[str], attributes: Any) -> Variable:
    import numpy as np

    values = np.asarray(values)
    first: Any = values.flat[0] if values.size else None
    if values.dtype.kind == "M":
        if np.isnat(values).any():
            raise ConfigError(f"the coordinate `{name}` has a missing date; drop that step")
        attributes = {**attributes, "units": _SECONDS, "calendar": "proleptic_gregorian"}
        values = values.astype("datetime64[s]").astype(np.int64)
    elif hasattr(first, "calendar"):
        origin = first.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
        attributes = {**attributes, "units": _SECONDS, "calendar": first.calendar}
        seconds = [int((date - origin).total_seconds()) for date in values.flat]
        values = np.reshape(seconds, values.shape)
    elif hasattr(first, "tzinfo"):
        instants = [np.datetime64(int(date.timestamp()), "s") for date in values.flat]
        return _coordinate(name, np.reshape(instants, values.shape), along, attributes)
    return Variable(name, values, along, attributes)


def _readable(values: NDArray[Any]) -> NDArray[Any]:
    """The same array if the crate can read it where it is, or else a copy."""
    import numpy as np

    if values.dtype.kind == "b":
        values = values.view(np.uint8)
    if values.dtype.kind not in "iufc" or values.dtype.name in ("float128", "complex256"):
        raise ConfigError(f"an array of {values.dtype} cannot be a layer; give it numbers")
    wanted = np.dtype("f4") if values.dtype.name == "float16" else values.dtype.newbyteorder("=")
    runs_forward = all(by >= 0 and by % values.itemsize == 0 for by in values.strides)
    if values.dtype == wanted and runs_forward and values.flags.aligned:
        return values
    return np.array(values, wanted, order="C")


def _listed(values: NDArray[Any]) -> dict[str, list[Any]]:
    flat = values.ravel()
    if values.dtype.kind in "iubm":
        return {"integers": flat.astype("i8").tolist()}
    if values.dtype.kind != "f":
        return {"texts": [it.decode() if isinstance(it, bytes) else str(it) for it in flat]}
    numbers = [number if math.isfinite(number) else None for number in flat.tolist()]
    return {"singles" if values.itemsize <= 4 else "doubles": numbers}


def _attribute(value: Any) -> Any:
    """An attribute as netCDF has it, or `None`."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return [_attribute(item) for item in value]
    if hasattr(value, "to_wkt"):
        return value.to_wkt()
    return value if isinstance(value, str | int | float) else None
