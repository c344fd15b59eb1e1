"""Arrays whose values say when and where they are."""

import numpy as np
import xarray as xr

import quadrat as q

SIDE = 8


def on_the_map(values, times=None, **coordinates):
    """A dataset of one variable `v`, on a grid of degrees."""
    height, width = values.shape[-2:]
    axes = {
        "lat": ("lat", 50.0 - np.arange(height), {"units": "degrees_north"}),
        "lon": ("lon", 10.0 + np.arange(width), {"units": "degrees_east"}),
    }
    dates = {} if times is None else {"time": np.asarray(times, "datetime64[ns]")}
    names = ("time", "lat", "lon")[-values.ndim :]
    return xr.Dataset({"v": (names, values)}, axes | dates | coordinates)


def save(dataset, path):
    if str(path).endswith(".nc"):
        dataset.to_netcdf(path)
    else:
        dataset.to_zarr(path, consolidated=False)
    return f"{path}/v"


def series(path, times, numbers=None):
    """A cube whose steps hold `numbers`, or else their days since 1970."""
    times = np.asarray(times, "datetime64[s]")
    numbers = times.astype("datetime64[D]").astype("i4") if numbers is None else numbers
    values = np.asarray(numbers, "i4")[:, None, None] * np.ones((SIDE, SIDE), "i4")
    return save(on_the_map(values, times), path)


def days(start, count, step=1):
    return np.datetime64(start) + np.arange(count) * np.timedelta64(step, "D")


def samples(data, size=SIDE, **options):
    """Each window of a grid, without its batch axis."""
    batches = q.Loader(q.GridSampler(data, size), **options)
    return [{name: values[0] for name, values in batch.items()} for batch in batches]
