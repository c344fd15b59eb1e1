"""Climate cubes, written by xarray."""

from pathlib import Path

import numpy as np
import xarray as xr

from job import CLIMATE_MONTHS, HOURLY_STEPS


def grid(rows: int, columns: int) -> dict[str, tuple[str, object, dict[str, str]]]:
    return {
        "latitude": ("latitude", 90 - np.arange(rows) / 4, {"units": "degrees_north"}),
        "longitude": ("longitude", np.arange(columns) / 4, {"units": "degrees_east"}),
    }


def write_months(folder: Path) -> None:
    """A global temperature every six hours, each month packed over its own range, as ERA5 is."""
    random = np.random.default_rng(7)
    north, east = np.radians(np.mgrid[90:-90.1:-0.25, 0:360:0.25], dtype=np.float32)
    for month in np.datetime64("2020-01") + np.arange(CLIMATE_MONTHS):
        times = np.arange(month, month + 1, 6, dtype="datetime64[h]")
        phases = random.uniform(0, 7, (len(times), 1, 1)).astype(np.float32)
        kelvin = 250 + 50 * np.cos(north) + 5 * np.sin(9 * east + 7 * north + phases)
        kelvin += random.standard_normal(kelvin.shape, np.float32) / 10
        low, high = float(kelvin.min()), float(kelvin.max())
        encoding = {
            "dtype": "int16",
            "scale_factor": (high - low) / 65_000,
            "add_offset": (high + low) / 2,
            "_FillValue": -32_767,
            "zlib": True,
            "complevel": 1,
            "chunksizes": (4, 181, 360),
        }
        coordinates = {"time": times.astype("datetime64[ns]"), **grid(*north.shape)}
        cube = xr.DataArray(kelvin, coordinates, name="t2m", attrs={"units": "K"})
        cube.to_netcdf(folder / f"{month}.nc", encoding={"t2m": encoding})


def write_hours(folder: Path) -> None:
    """Four and forty years of hourly steps on a small grid."""
    for count in HOURLY_STEPS:
        times = np.datetime64("1980-01-01", "ns") + np.arange(count) * np.timedelta64(1, "h")
        values = np.broadcast_to(np.uint8(1), (count, 32, 32))
        cube = xr.DataArray(values, {"time": times, **grid(32, 32)}, name="v")
        encoding = {"v": {"chunks": (744, 32, 32)}}
        cube.to_zarr(folder / f"{count}.zarr", encoding=encoding, consolidated=False)
