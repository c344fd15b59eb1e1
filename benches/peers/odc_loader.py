"""Monthly medians of windows, through odc-stac and xarray."""

import random
import warnings
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
import odc.stac
import pystac
import rasterio
import torch
from odc.geo.geobox import GeoBox

from job import CLIMATE_SIZE, SERIES_BANDS, SERIES_CLOUDS, SERIES_CRS, SERIES_SIDE
from loader_timing import Batch

PROJECTION = "https://stac-extensions.github.io/projection/v1.1.0/schema.json"


def item_of(scl: Path, grid: GeoBox) -> pystac.Item:
    date = datetime.strptime(scl.name.split("_")[1] + "Z", "%Y%m%dT%H%M%S%z")
    place = {"proj:epsg": grid.crs.epsg, "proj:shape": list(grid.shape)}
    place["proj:transform"] = list(grid.transform)[:6]
    outline = grid.geographic_extent
    item = pystac.Item(
        scl.stem, outline.json, list(outline.boundingbox), date, place, stac_extensions=[PROJECTION]
    )
    for band in (*SERIES_BANDS, "SCL"):
        href = str(scl).replace("_SCL", f"_{band}")
        item.add_asset(band, pystac.Asset(href, media_type=pystac.MediaType.COG, roles=["data"]))
    return item


class Medians(torch.utils.data.IterableDataset[dict[str, torch.Tensor]]):
    def __init__(self, workload: Path) -> None:
        scenes = sorted(workload.glob("*_SCL.tif"))
        with rasterio.open(scenes[0]) as file:
            self.grid = GeoBox(file.shape, file.transform, SERIES_CRS)
        self.items = [item_of(scene, self.grid) for scene in scenes]

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        warnings.simplefilter("ignore")
        months = [item.datetime.year * 12 + item.datetime.month for item in self.items]
        while True:
            first = random.randint(months[0], months[-1] - 11)
            year = [it for it, own in zip(self.items, months, strict=True) if 0 <= own - first < 12]
            y, x = (random.randrange(SERIES_SIDE - CLIMATE_SIZE) for _ in "yx")
            window = self.grid[y : y + CLIMATE_SIZE, x : x + CLIMATE_SIZE]
            cube = odc.stac.load(year, geobox=window, dtype="uint16")
            bands = cube[list(SERIES_BANDS)].to_dataarray("band").astype(np.float32)
            medians = bands.where(~cube["SCL"].isin(SERIES_CLOUDS)).resample(time="MS").median()
            values = medians.transpose("time", ...).to_numpy() * 1e-4 - 0.1
            yield {"image": torch.from_numpy(np.nan_to_num(values))}


def open_loader(workload: str, workers: int, batch_size: int) -> Iterable[Batch]:
    return torch.utils.data.DataLoader(Medians(Path(workload)), batch_size, num_workers=workers)
