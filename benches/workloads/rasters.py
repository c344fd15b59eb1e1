"""Synthetic rasters in the layouts that users bring.

A workload is a folder with image/*.tif and mask/*.tif. Noise on top of the terrain keeps
the images as hard to compress as those of a real 16-bit sensor.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.transform import from_origin
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from job import STRIP_WIDTH

Layer = Literal["image", "mask"]
Layout = Mapping[str, str | int | bool]

# Prime, so the repeating texture never lines up with a file's blocks.
TEXTURE_SIZE = 2053
TILE_SIZE = 512

STRIPS: Layout = {}
TILES: Layout = {"tiled": True, "blockxsize": TILE_SIZE, "blockysize": TILE_SIZE}
DEFLATE_TILES: Layout = {**TILES, "compress": "deflate", "predictor": 2}
ZSTD_TILES: Layout = {**TILES, "compress": "zstd", "zstd_level": 1, "predictor": 2}
LZW_TILES: Layout = {**TILES, "compress": "lzw"}


@dataclass(frozen=True)
class Grid:
    """North-up square pixels, in metres."""

    crs: str
    left: float
    top: float
    pixel_size: float
    width: int
    height: int

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        right = self.left + self.width * self.pixel_size
        bottom = self.top - self.height * self.pixel_size
        return self.left, bottom, right, self.top

    def repeated(self, across: int, down: int) -> Iterator["Grid"]:
        """Adjacent copies, row by row."""
        for row in range(down):
            for column in range(across):
                yield replace(
                    self,
                    left=self.left + column * self.width * self.pixel_size,
                    top=self.top - row * self.height * self.pixel_size,
                )


@dataclass(frozen=True)
class Raster:
    layer: Layer
    number: int
    grid: Grid
    layout: Layout
    # Below 1, only a triangle in the upper left corner has values, as at the edge of a swath.
    valid_share: float = 1


def with_masks(grids: Iterator[Grid], image: Layout, mask: Layout) -> Iterator[Raster]:
    for number, grid in enumerate(grids):
        yield Raster("image", number, grid, image)
        yield Raster("mask", number, grid, mask)


def strips(height: int) -> Iterator[Raster]:
    """Uncompressed drone mosaics, in which every strip is one very long row."""
    mosaic = Grid("EPSG:32604", 580403.73417, 7758041.55271, 0.1, STRIP_WIDTH, height)
    return with_masks(mosaic.repeated(1, 3), STRIPS, STRIPS)


SCENE = Grid("EPSG:32615", 300_000, 4_600_020, 10, 10_980, 10_980)


def cog() -> Iterator[Raster]:
    """Tiled scenes of Sentinel-2's size."""
    return with_masks(SCENE.repeated(2, 2), DEFLATE_TILES, LZW_TILES)


def nodata() -> Iterator[Raster]:
    """A scene of which a tenth is valid, and a full one with as many valid pixels."""
    side = round(SCENE.width * math.sqrt(0.1))
    yield Raster("image", 0, SCENE, DEFLATE_TILES, valid_share=0.1)
    yield Raster("image", 1, replace(SCENE, width=side, height=side), DEFLATE_TILES)


def many() -> Iterator[Raster]:
    """More one-tile files than can be kept open."""
    chip = Grid("EPSG:32615", 300_000, 4_600_000, 1, TILE_SIZE, TILE_SIZE)
    return with_masks(chip.repeated(50, 50), ZSTD_TILES, LZW_TILES)


def warp() -> Iterator[Raster]:
    """Scenes from neighbouring UTM zones, labelled by one mask in a third projection."""
    pixel_size, margin, albers = 30, 900, "EPSG:5070"
    scenes = [
        Grid("EPSG:32615", 540_000, 4_600_020, pixel_size, 7000, 7000),
        Grid("EPSG:32616", 240_000, 4_600_020, pixel_size, 7000, 7000),
    ]
    for number, scene in enumerate(scenes):
        yield Raster("image", number, scene, DEFLATE_TILES)

    footprints = [transform_bounds(scene.crs, albers, *scene.bounds) for scene in scenes]
    lefts, bottoms, rights, tops = zip(*footprints, strict=True)
    cover = Grid(
        albers,
        left=math.floor((min(lefts) - margin) / pixel_size) * pixel_size,
        top=math.floor((max(tops) + margin) / pixel_size) * pixel_size,
        pixel_size=pixel_size,
        width=int((max(rights) - min(lefts) + 2 * margin) / pixel_size),
        height=int((max(tops) - min(bottoms) + 2 * margin) / pixel_size),
    )
    yield Raster("mask", 0, cover, LZW_TILES)


@cache
def elevation() -> NDArray[np.float64]:
    """Power-law noise from 0 to 1. It wraps around, so its repeats leave no seams."""
    white = np.random.default_rng(1).standard_normal((TEXTURE_SIZE, TEXTURE_SIZE))
    down, across = np.fft.fftfreq(TEXTURE_SIZE), np.fft.rfftfreq(TEXTURE_SIZE)
    falloff = (np.hypot(down[:, np.newaxis], across) + 0.002) ** 1.8
    relief = np.fft.irfft2(np.fft.rfft2(white) / falloff, white.shape)
    return np.interp(relief, (relief.min(), relief.max()), (0, 1))


@cache
def texture(layer: Layer) -> NDArray[np.uint8 | np.uint16]:
    """Bands, rows and columns of the pattern that fills a layer's files."""
    if layer == "mask":
        classes = np.searchsorted([0.3, 0.42, 0.5, 0.58, 0.7], elevation(), side="right") + 1
        return classes[np.newaxis].astype(np.uint8)
    gains = np.array([2000, 2600, 3200, 3800]).reshape(-1, 1, 1)
    noise = np.random.default_rng(0).normal(0, 12, (len(gains), TEXTURE_SIZE, TEXTURE_SIZE))
    bands: NDArray[np.uint16] = (500 + gains * elevation() + noise).astype(np.uint16)
    return bands


def write_raster(folder: Path, raster: Raster) -> None:
    grid, pattern = raster.grid, texture(raster.layer)
    path = folder / raster.layer / f"{raster.number:06}.tif"
    path.parent.mkdir(parents=True, exist_ok=True)
    # Each file starts elsewhere in the pattern, so that no two are alike.
    rows = (np.arange(grid.height) + 37 * raster.number) % TEXTURE_SIZE
    columns = (np.arange(grid.width) + 131 * raster.number) % TEXTURE_SIZE
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=len(pattern),
        dtype=pattern.dtype,
        nodata=0,
        crs=grid.crs,
        transform=from_origin(grid.left, grid.top, grid.pixel_size, grid.pixel_size),
        bigtiff="if_safer",
        **raster.layout,
    ) as file:
        for top in range(0, grid.height, TILE_SIZE):
            pixels = pattern.take(rows[top : top + TILE_SIZE], axis=1).take(columns, axis=2)
            if raster.valid_share < 1:
                leg = math.sqrt(2 * raster.valid_share * grid.width * grid.height)
                down, across = np.ogrid[top : top + pixels.shape[1], : grid.width]
                pixels *= down + across < leg
            file.write(pixels, window=Window(0, top, grid.width, pixels.shape[1]))


def write_rasters(rasters: Iterable[Raster], folder: Path) -> None:
    for raster in rasters:
        write_raster(folder, raster)
