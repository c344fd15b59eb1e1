"""What tests/stored/v1 holds still opens, and a seed still yields the windows that it records."""

import json
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio.merge
import xarray as xr

import quadrat as q

STORED = Path(__file__).parents[2] / "tests/stored/v1"
DATED = r"_(?<date>\d{4})"
SAMPLES = [(0, 0), (0, 1), (0, 2), (0, 5), (3, 0), (3, 4), (3, 9), (3, 14)]
CUBE = (4, 4, 4)

pytestmark = pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")


def tiles(paths: str = "image", mask_nodata: int | None = None, **options: Any) -> q.Dataset:
    image, mask = q.Image(paths, pattern=DATED), q.Mask("mask", nodata=mask_nodata)
    return q.Dataset(image=image, mask=mask, base=STORED, **options)


def dataset(paths: Any, **layers: q.Layer) -> q.Dataset:
    return q.Dataset({"image": q.Image(paths), **layers}, base=STORED)


def zones() -> q.Dataset:
    return dataset(["image/*2019.tif", "zone34"])


def volumes() -> q.Dataset:
    return dataset("volumes/*.zarr")


def listed() -> q.Dataset:
    return q.Dataset(image=q.Image(), manifest="manifest.csv", base=STORED)


def random(data: q.Dataset, size: Any = 8, **options: Any) -> q.Sampler:
    return q.RandomSampler(data, size, count=100, seed=7, **options)


def separate() -> q.Dataset:
    return q.Dataset(image=q.Image("image"), overlap="separate", base=STORED)


def stacked() -> q.Dataset:
    return q.Dataset(image=q.Image("image", pattern=DATED, dates=1), base=STORED)


def pointed() -> q.Dataset:
    return dataset("image/*2019.tif", points=q.Mask("points.geojson"))


SAMPLERS: dict[str, Callable[[], q.Sampler]] = {
    "dates": lambda: random(tiles()),
    "fixed": lambda: random(tiles(), fixed=True),
    "padded": lambda: random(zones(), 32, pad=True),
    "valid": lambda: random(tiles(mask_nodata=2), min_valid=0.05, valid_in="mask"),
    "separate": lambda: random(separate()),
    "two zones": lambda: random(zones()),
    "by area": lambda: random(zones(), weight="area"),
    "by file": lambda: random(zones(), weight="file"),
    "file weights": lambda: random(tiles(), file_weights={"^a": 5, "^b": 0}),
    "weight layer": lambda: random(tiles(), weight_layer="mask"),
    "shares": lambda: random(tiles(), balance="mask", shares={1: 1, 2: 3}),
    "features": lambda: random(pointed(), centre_on="points", jitter=2),
    "stack": lambda: random(stacked()),
    "grid": lambda: q.GridSampler(tiles(), 24, stride=20),
    "volumes": lambda: random(volumes(), CUBE),
    "pooled volumes": lambda: random(volumes(), CUBE, order="pooled", mix=2),
    "aligned volumes": lambda: random(volumes(), CUBE, align="block"),
    "slices": lambda: random(volumes(), (1, "all", "all")),
    "manifest weights": lambda: random(listed(), CUBE),
    "volume grid": lambda: q.GridSampler(volumes(), CUBE, shuffle=True, seed=7),
}

SPLITS: dict[str, Callable[[], q.Split]] = {
    "files": lambda: q.split.files(tiles(), (1, 1), seed=7),
    "groups": lambda: q.split.groups(listed(), (2, 1), group="specimen", seed=7),
    "manifest": lambda: q.split.manifest(listed()),
    "volume-cells": lambda: q.split.grid_cells(volumes(), (3, 1), cell_size="8px", seed=7),
    "valid-area": lambda: q.split.grid_cells(tiles(), cells_across=4, valid_area=True, seed=7),
    "extended": lambda: q.Split.from_geojson(
        q.split.grid_cells(tiles("image/[ab]*"), (1, 1), cell_size="16px", seed=7).to_geojson(),
        tiles(),
    ).extend(),
}


@cache
def recorded() -> dict[str, list[str]]:
    orders: dict[str, list[str]] = json.loads((STORED / "orders.json").read_text())
    return orders


def order(sampler: q.Sampler) -> list[str]:
    loader = q.Loader(sampler)
    metas = (loader.get(epoch, index)["meta"] for epoch, index in SAMPLES)
    return [f"{Path(meta.source).name} {meta.origin} {meta.dates or ''}".strip() for meta in metas]


def ground(split: q.Split) -> dict[str, list[tuple[str, tuple[int, int, int]]]]:
    """Every window of a small grid over each part."""

    def windows(part: q.Dataset) -> list[tuple[str, tuple[int, int, int]]]:
        batches = q.Loader(q.GridSampler(part, 2), 256)
        return [(meta.source, meta.origin) for batch in batches for meta in batch["meta"]]

    return {name: windows(split[name]) for name in split}


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_seed_yields_the_recorded_windows(name: str) -> None:
    assert order(SAMPLERS[name]()) == recorded()[name]


@pytest.mark.parametrize("name", SPLITS)
def test_a_stored_split_opens_as_the_one_that_its_seed_gives(name: str) -> None:
    assigned = SPLITS[name]()
    assert ground(q.Split.load(STORED / f"splits/{name}.geojson", assigned.dataset)) == ground(
        assigned
    )


def test_a_grids_state_resumes() -> None:
    loader = q.Loader(SAMPLERS["volume grid"](), 4)
    loader.set_epoch(2)
    unbroken = [meta.origin for batch in loader for meta in batch["meta"]]
    loader.load_state_dict(json.loads((STORED / "grid-state.json").read_text()))
    assert [meta.origin for batch in loader for meta in batch["meta"]] == unbroken[12:]


def test_a_written_store_reads_as_it_was_written() -> None:
    sample = q.Loader(q.GridSampler(dataset("volumes/1.zarr"), (12, 16, 16))).get(0, 0)
    z, y, _ = np.indices((12, 16, 16))
    assert np.array_equal(sample["image"][0], 1 + z * 16 + y)


def add_year(store: Path, year: int) -> None:
    sampler = q.GridSampler(dataset(f"image/*{year}.tif"), 16)
    jobs = q.Jobs(sampler, store, job_size=32, date=year, model_name="copy")
    for job in jobs.remaining():
        with jobs.stitcher(job) as stitcher:
            for batch in q.Loader(stitcher.sampler, 4, valid=True):
                stitcher.add(batch, batch["image"])
    assert jobs.finish()


def test_a_store_that_jobs_made_takes_another_date(tmp_path: Path) -> None:
    store = shutil.copytree(STORED.parent / "jobs-v1/years.zarr", tmp_path / "years.zarr")
    add_year(store, 2020)
    made = xr.open_zarr(store, consolidated=False, chunks=None)["data"]
    for values, year in zip(made, (2019, 2020), strict=True):
        expected, _ = rasterio.merge.merge(sorted(STORED.glob(f"image/*{year}.tif")))
        assert np.array_equal(values, expected[0])
