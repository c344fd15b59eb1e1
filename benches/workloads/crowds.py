"""Workloads that are large by their count of files, dates, rows or features."""

import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from rasterio.io import MemoryFile
from rasterio.transform import from_origin

from job import DATE_COUNTS, OVERLAP_COUNTS, POLYGON_COUNTS, ROW_COUNTS
from workloads.rasters import SCENE, Grid

TINY = Grid("EPSG:32615", 300_000, 4_600_000, 1, 256, 256)


def tile_writer(side: int) -> Callable[[Path, float, float], None]:
    """It writes copies of one small GeoTIFF, which differ only in their left and top."""
    with MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            width=side,
            height=side,
            count=1,
            dtype="uint8",
            crs=TINY.crs,
            transform=from_origin(TINY.left, TINY.top, TINY.pixel_size, TINY.pixel_size),
            tiled=True,
            compress="deflate",
            endianness="little",
        ) as file:
            file.write(np.ones((1, side, side), np.uint8))
        before, after = memory.read().split(struct.pack("<2d", TINY.left, TINY.top))

    def write(path: Path, left: float, top: float) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(before + struct.pack("<2d", left, top) + after)

    return write


def write_tiny_files(across: int, down: int, folder: Path) -> None:
    write = tile_writer(TINY.width)
    for number, grid in enumerate(TINY.repeated(across, down)):
        write(folder / "image" / f"{number:06}.tif", grid.left, grid.top)


def write_country(folder: Path) -> None:
    """1,000 km square at 1 m, in files of 10 km. They have no pixels, as only a plan is timed."""
    (folder / "image").mkdir()
    side = 10_000
    for number, grid in enumerate(Grid(TINY.crs, 0, TINY.top, 1, side, side).repeated(100, 100)):
        place = {"crs": grid.crs, "transform": from_origin(grid.left, grid.top, 1, 1)}
        layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "sparse_ok": True}
        path = folder / "image" / f"{number:05}.tif"
        rasterio.open(path, "w", "GTiff", side, side, 4, dtype="uint8", **place, **layout).close()


def write_dates(folder: Path) -> None:
    """Four adjacent tiles on every day."""
    write = tile_writer(TINY.width)
    for count in DATE_COUNTS:
        for day in np.datetime64("2010-01-01") + np.arange(count):
            for number, grid in enumerate(TINY.repeated(2, 2)):
                name = f"{number}_{str(day).replace('-', '')}.tif"
                write(folder / str(count) / name, grid.left, grid.top)


def write_rows(folder: Path) -> None:
    """Manifests of small masks, side by side on one image."""
    across, pitch = 200, 16
    tile_writer(across * pitch)(folder / "image.tif", TINY.left, TINY.top)
    write = tile_writer(pitch // 2)
    for row in range(max(ROW_COUNTS)):
        down, right = divmod(row, across)
        write(folder / f"{row}.tif", TINY.left + right * pitch, TINY.top - down * pitch)
    for count in ROW_COUNTS:
        rows = "".join(f"image.tif,{row}.tif\n" for row in range(count))
        (folder / f"{count}.csv").write_text("image,mask\n" + rows)


def write_overlaps(folder: Path) -> None:
    """Images with masks of their own, all on the same ground."""
    write = tile_writer(TINY.width)
    for count in OVERLAP_COUNTS:
        for layer in ("image", "mask"):
            for number in range(count):
                write(folder / str(count) / layer / f"{number}.tif", TINY.left, TINY.top)


def write_polygons(folder: Path) -> None:
    """Turned squares, 4 to 10 pixels wide, strewn over the scenes of the cog workload."""
    random = np.random.default_rng(2)
    side = 2 * SCENE.width * SCENE.pixel_size
    for count in POLYGON_COUNTS:
        centres = np.array([SCENE.left, SCENE.top - side]) + random.uniform(0, side, (count, 1, 2))
        angles = random.uniform(0, np.pi, (count, 1)) + np.arange(4) * np.pi / 2
        radii = random.uniform(4, 10, (count, 1, 1)) * SCENE.pixel_size / np.sqrt(2)
        corners = centres + radii * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        pyogrio.raw.write(
            folder / f"{count}.gpkg",
            shapely.to_wkb(shapely.polygons(corners)),
            field_data=[random.integers(1, 7, count, np.int32)],
            fields=["class"],
            geometry_type="Polygon",
            crs=SCENE.crs,
        )
