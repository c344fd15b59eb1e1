"""Small rasters and catalogues for the tests of bands, products and STAC."""

import json
from pathlib import Path

import numpy as np
import rasterio

import quadrat as q

SIDE = 16


def write(path: Path, values, *, place=0, dtype="uint16", side=SIDE, pixel=10, **options) -> Path:
    """A raster `place` tiles east of the first. A list of numbers gives constant bands."""
    values = np.asarray(values)
    if values.ndim < 3:
        values = np.broadcast_to(values.reshape(-1, 1, 1), (values.size, side, side))
    tags = {key: options.pop(key) for key in TAGS if key in options}
    count, height, width = values.shape
    transform = rasterio.Affine(pixel, 0, 500_000 + place * width * pixel, 0, -pixel, 5_000_000)
    profile = {"driver": "GTiff", "crs": "EPSG:32633", "transform": transform} | options
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", count=count, height=height, width=width, dtype=dtype, **profile
    ) as file:
        for key, value in tags.items():
            setattr(file, key, value)
        file.write(values.astype(dtype))
    return path


TAGS = ("descriptions", "colorinterp", "scales", "offsets")


def item(name: str, assets: dict, properties: dict | None = None) -> dict:
    properties = {"datetime": "2023-06-01T10:00:00Z"} | (properties or {})
    return {"type": "Feature", "id": name, "properties": properties, "assets": assets}


def catalogue(path: Path, *items: dict, **search) -> q.Stac:
    path.write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    return q.Stac(str(path), **search)


def samples(image: q.Image, size=SIDE, **layers) -> list[dict]:
    """Every window of a grid, cast, by date and from west to east."""
    sampler = q.GridSampler(q.Dataset(image=image, **layers), size=size)
    batches = list(q.Loader(sampler, batch_size=1, cast=True, valid=True, threads=1))
    batches.sort(key=lambda it: (it["meta"][0].time or "", it["meta"][0].transform[2]))
    return [{name: batch[name][0] for name in batch} for batch in batches]


def pixels(image: q.Image) -> np.ndarray:
    """The bands of the last pixel of each window."""
    return np.array([sample["image"][:, -1, -1] for sample in samples(image)])
