"""Stores that xarray writes, and all that quadrat reads from them."""

import warnings
from pathlib import Path
from typing import Any

import xarray as xr

import quadrat as q


def store(data: xr.Dataset, folder: Path, version: Any = 3, **encoding: Any) -> Path:
    """The path of the variable `v`, in a store of its own."""
    path = folder / f"{len(list(folder.iterdir()))}.zarr"
    with warnings.catch_warnings(action="ignore"):
        data.to_zarr(path, zarr_format=version, consolidated=False, encoding=encoding)
    return path / "v"


def samples(path: Path, **layer: Any) -> list[Any]:
    """Each step whole, cast, and with its valid pixels."""
    grid = q.GridSampler(q.Dataset(image=q.Image(path, **layer)), "all")
    loader = q.Loader(grid, cast=True, valid=True)
    return [loader.get(0, index) for index in range(len(loader))]
