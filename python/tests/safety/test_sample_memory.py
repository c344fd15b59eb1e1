"""What a loader holds for each sample counts in its budget, however small the windows are."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import zarr

import quadrat as q
from support import python, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")


def test_pixel_series_run_in_the_budget_that_the_refusal_names(tmp_path: Path) -> None:
    first = write_raster(tmp_path / "one.tif", np.ones((1, 64, 64), "uint8"), compress="none")
    (tmp_path / "dates").mkdir()
    for day in np.datetime64("2020-01-01") + np.arange(100):
        os.link(first, tmp_path / f"dates/{day}.tif")
    config = tmp_path / "quadrat.toml"
    config.write_text(
        "[layers.image]\npaths = 'dates'\npattern = '(?<date>[\\d-]{10}).tif'\ndates = 100"
    )
    sampler = q.RandomSampler(q.Dataset.from_config(config), 1, count=2048)
    with pytest.raises(q.BudgetError, match="batch_size") as refusal:
        q.Loader(sampler, 2048, memory="16MiB")
    (mib,) = re.findall(r"at least (\d+)MiB", str(refusal.value))
    flags = f"--size 1 --count 2048 --batch-size 2048 --memory {mib}MiB --seconds 0.1 --json"
    ended = python("-m", "quadrat", "bench", "--config", config, *flags.split())
    figures = json.loads(ended.stdout)
    assert figures["memory_mib"] < figures["baseline_mib"] + int(mib) + 64


def test_a_chunk_of_many_steps_is_decoded_once_for_all_dates_of_a_sample(tmp_path: Path) -> None:
    values = np.random.default_rng(0).integers(0, 999, (64, 512, 512), "uint16")
    zarr.create_array(tmp_path / "cube.zarr", data=values, chunks=(64, 32, 32))
    data = q.Dataset(image=q.Image(tmp_path / "cube.zarr", axes="tyx", dates=64))
    loader = q.Loader(q.RandomSampler(data, 1, count=40), 8, memory="16MiB")
    for batch in loader:
        for meta, series in zip(batch["meta"], batch["image"], strict=True):
            assert np.array_equal(series.ravel(), values[:, meta.origin[1], meta.origin[2]])
    assert loader.budget.blocks_decoded <= 40
