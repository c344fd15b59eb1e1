"""Two years of Sentinel-2 scenes with clouds, and points on them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin
from scipy.ndimage import zoom

from job import POINT_COUNT, SERIES_BANDS, SERIES_CLOUDS, SERIES_CRS, SERIES_DAYS, SERIES_SIDE

LEFT, TOP, PIXEL = 600_000, 5_000_000, 10
CLEAR, CLOUD = 4, SERIES_CLOUDS[-2]


def write_scene(folder: Path, number: int) -> None:
    random = np.random.default_rng(number)
    day = str(np.datetime64("2023-01-03") + number * SERIES_DAYS).replace("-", "")

    def field(cells: int) -> np.ndarray:
        coarse = random.standard_normal((cells, cells), np.float32)
        return np.asarray(zoom(coarse, SERIES_SIDE / cells, order=1))

    is_cloud, ground = field(16) > random.uniform(-0.5, 1.5), field(128)
    bands = {"SCL": np.where(is_cloud, CLOUD, CLEAR).astype(np.uint8)}
    for number, band in enumerate(SERIES_BANDS):
        noise = random.standard_normal(ground.shape, np.float32)
        values = 2500 + 300 * number + 250 * ground + 25 * noise + 4000 * is_cloud
        bands[band] = values.clip(1, 20_000).astype(np.uint16)
    place = {"crs": SERIES_CRS, "transform": from_origin(LEFT, TOP, PIXEL, PIXEL), "nodata": 0}
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}
    for band, own in bands.items():
        path = folder / f"T33TWM_{day}T100000_{band}.tif"
        shape = {"width": SERIES_SIDE, "height": SERIES_SIDE, "count": 1, "dtype": own.dtype}
        with rasterio.open(path, "w", **shape, **place, **layout, predictor=2, zlevel=1) as file:
            file.write(own, 1)


def write_series(folder: Path) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda number: write_scene(folder, number), range(730 // SERIES_DAYS)))
    offsets = np.random.default_rng(0).uniform(0, SERIES_SIDE * PIXEL, (POINT_COUNT, 2))
    points = [LEFT, TOP] + offsets * [1, -1]
    np.savetxt(folder / "points.csv", points, "%.3f", ",", header="x,y", comments="")
