"""Inputs that rasterio builds, the judge of windows, and other processes."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.transform import from_origin
from rasterio.windows import Window

import quadrat as q

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
CRS, LEFT, TOP, PIXEL = "EPSG:32633", 500_000, 5_000_000, 10
SIDE = 256
PATIENCE = 300


def write_raster(path: Path, values: NDArray[Any], column: int = 0, **profile: Any) -> Path:
    """A tiled, compressed GeoTIFF whose left edge is `column` pixels from `LEFT`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    bands, height, width = values.shape
    place = from_origin(LEFT + column * PIXEL, TOP, PIXEL, PIXEL)
    layout = {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"}
    profile = {"crs": CRS, "transform": place, **layout, **profile}
    with rasterio.open(
        path, "w", "GTiff", width, height, bands, dtype=values.dtype, **profile
    ) as f:
        f.write(values)
    return path


def coordinates(side: int = SIDE, column: int = 0) -> NDArray[np.uint16]:
    """Each pixel's own row and column."""
    values = np.indices((side, side), dtype=np.uint16)
    values[1] += column
    return values


def classes_of(image: Any) -> Any:
    return (image[..., 0, :, :] + image[..., 1, :, :]) % 3


def write_scenes(folder: Path, count: int, side: int = SIDE) -> Path:
    """Coordinate rasters with their masks, in a row with gaps between them."""
    for number in range(count):
        column = number * (side + 16)
        image, name = coordinates(side, column), f"scene{number}_{2020 + number}0101.tif"
        write_raster(folder / "image" / name, image, column)
        write_raster(folder / "mask" / name, classes_of(image)[None].astype(np.uint8), column)
    return folder


def open_scenes(folder: Path) -> q.Dataset:
    return q.Dataset(image=q.Image(folder / "image"), mask=q.Mask(folder / "mask"))


def write_boxes(path: Path, features: Iterable[tuple[tuple[int, ...], dict[str, Any]]]) -> Path:
    """GeoJSON of rectangles, each as left, top, right and bottom in pixels, with properties."""

    def feature(box: tuple[int, ...], properties: dict[str, Any]) -> dict[str, Any]:
        corners = [(box[x], box[y]) for x, y in [(0, 1), (2, 1), (2, 3), (0, 3), (0, 1)]]
        ring = [[LEFT + x * PIXEL, TOP - y * PIXEL] for x, y in corners]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": properties, "geometry": geometry}

    crs = {"type": "name", "properties": {"name": CRS}}
    listed = [feature(*each) for each in features]
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": listed}))
    return path


def read(path: Path | str) -> NDArray[Any]:
    with rasterio.open(path) as file:
        return np.asarray(file.read())


def expected_image(meta: q.Meta) -> NDArray[Any]:
    """What rasterio reads where a sample says that it lies."""
    (_, y, x), (_, height, width) = meta.origin, meta.shape
    with rasterio.open(meta.source) as file:
        return np.asarray(file.read(window=Window(x, y, width, height)))


def corners(batches: Iterable[q.Batch]) -> list[tuple[int, ...]]:
    """The index of each sample of coordinate rasters, and the values of its first pixel."""
    return [
        (meta.index, *image[:, 0, 0].tolist())
        for batch in batches
        for meta, image in zip(batch["meta"], batch["image"], strict=True)
    ]


def python(
    *arguments: object, status: int = 0, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Runs another interpreter to its end."""
    ended = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert ended.returncode == status, f"{ended.returncode}: {ended.stdout}{ended.stderr}"
    return ended


def torchrun(ranks: int, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs a distributed job on loopback, whatever the machine's name resolves to."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = f"--nproc-per-node={ranks} --master-addr=127.0.0.1 --master-port={port}".split()
    loopback = "lo" if sys.platform == "linux" else "lo0"
    return python("-m", "torch.distributed.run", *launch, *arguments, GLOO_SOCKET_IFNAME=loopback)
