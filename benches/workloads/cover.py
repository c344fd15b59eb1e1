"""A map of land cover as large as a Sentinel-2 tile, with regions of all sizes and some speckle."""

from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image
from rasterio.transform import from_origin
from rasterio.windows import Window

from workloads.rasters import DEFLATE_TILES, TILE_SIZE

SIDE = 10_980
# The pixels across a feature of the landscape, and its weight.
SCALES = {540: 1.0, 90: 0.7, 18: 0.4, 4: 0.15}
SPECKLE = 0.03


def write_cover(folder: Path) -> None:
    """Nine classes: low, middle and high in each of two random fields."""
    random = np.random.default_rng(0)
    fields = [
        {scale: random.standard_normal((SIDE // scale + 1,) * 2, np.float32) for scale in SCALES}
        for _ in range(2)
    ]

    def levels(field: dict[int, NDArray[np.float32]], top: int, rows: int) -> NDArray[np.uint8]:
        total = SPECKLE * random.standard_normal((rows, SIDE), np.float32)
        for scale, coarse in field.items():
            box = (0, top / scale, SIDE / scale, (top + rows) / scale)
            fine = Image.fromarray(coarse).resize((SIDE, rows), Image.Resampling.BILINEAR, box)
            total += SCALES[scale] * np.asarray(fine)
        return np.digitize(total, [-0.4, 0.4]).astype(np.uint8)

    place = {"crs": "EPSG:32633", "transform": from_origin(499_980, 5_000_040, 10, 10)}
    with rasterio.open(
        folder / "cover.tif", "w", "GTiff", SIDE, SIDE, 1, dtype="uint8", **place, **DEFLATE_TILES
    ) as file:
        for top in range(0, SIDE, TILE_SIZE):
            rows = min(TILE_SIZE, SIDE - top)
            first, second = (levels(field, top, rows) for field in fields)
            file.write(3 * first + second, 1, window=Window(0, top, SIDE, rows))
