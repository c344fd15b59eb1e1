"""What a loader holds for each sample counts in its budget, however small the windows are."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import zarr

import quadrat as q
from support import write_raster

pytestmark = pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")


def test_pixel_series_run_in_the_budget_that_the_refusal_names(tmp_path: Path) -> None:
    first = write_raster(tmp_path / "one.tif", np.ones((1, 64, 64), "uint8"), compress="none")
    (tmp_path / "dates").mkdir()
    for day in np.datetime64("2020-01-01") + np.arange(100):
        os.link(first, tmp_path / f"dates/{day}.tif")
    layer = q.Image(tmp_path / "dates", pattern=r"(?<date>[\d-]{10})\.tif", dates=100)
    sampler = q.RandomSampler(q.Dataset(image=layer), 1, count=512)
    # The arrays of two batches take 100 KiB, and their dates over 5 MiB.
    with pytest.raises(q.BudgetError, match="batch_size") as refusal:
        q.Loader(sampler, 512, memory="5MiB")
    (mib,) = re.findall(r"at least (\d+)MiB", str(refusal.value))
    (batch,) = q.Loader(sampler, 512, memory=f"{mib}MiB")
    assert batch["image"].shape == (512, 100, 1, 1, 1) and batch["image"].all()


def test_a_chunk_of_many_steps_is_decoded_once_for_all_dates_of_a_sample(tmp_path: Path) -> None:
    values = np.random.default_rng(0).integers(0, 999, (64, 512, 512), "uint16")
    zarr.create_array(tmp_path / "cube.zarr", data=values, chunks=(64, 32, 32))
    data = q.Dataset(image=q.Image(tmp_path / "cube.zarr", axes="tyx", dates=64))
    loader = q.Loader(q.RandomSampler(data, 1, count=40), 8, memory="16MiB")
    for batch in loader:
        for meta, series in zip(batch["meta"], batch["image"], strict=True):
            assert np.array_equal(series.ravel(), values[:, meta.origin[1], meta.origin[2]])
    assert loader.budget.blocks_decoded <= 40
