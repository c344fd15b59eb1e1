"""The values of all scenes at many points, by rasterio and by xarray, in a process a core."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rioxarray
import xarray as xr

from commands import Figures


@cache
def points(folder: Path) -> Any:
    return np.loadtxt(folder / "points.csv", delimiter=",", skiprows=1)


def by_rasterio(path: Path) -> Any:
    with rasterio.open(path) as file:
        return np.concatenate(list(file.sample(points(path.parent))))


def by_xarray(path: Path) -> Any:
    x, y = (xr.DataArray(along, dims="point") for along in points(path.parent).T)
    scene: Any = rioxarray.open_rasterio(path)
    # Indexing the lazy array is slower than loading it.
    return scene.load().sel(x=x, y=y, method="nearest").to_numpy()[0]


READERS: dict[str, Callable[[Path], Any]] = {"rasterio": by_rasterio, "xarray": by_xarray}


def extract(reader: str, workload: str, workers: int, files: int | None = None) -> Figures:
    """With `files`, it reads only so many, and its time is multiplied up."""
    paths = sorted(Path(workload).glob("*.tif"))
    started = time.perf_counter()
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        values = np.stack(list(pool.map(READERS[reader], paths[:files])))
    return {"seconds": (time.perf_counter() - started) * len(paths) / len(values)}
