"""Point series and monthly medians, by quadrat."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import quadrat as q
from commands import Figures
from job import CLIMATE_SIZE, EPOCH_LENGTH, SERIES_CRS
from resident import resident_mib


def scenes(workload: str, **settings: Any) -> q.Dataset:
    return q.Dataset(image=q.Image(f"{workload}/*.tif", preset="sentinel2-l2a", **settings))


def extract(workload: str) -> Figures:
    """From opening the files to one array of all series."""
    started = time.perf_counter()
    points = Path(workload, "points.csv")
    sampler = q.ListSampler(scenes(workload, dates="all"), points, 1, assume_crs=SERIES_CRS)
    loader = q.Loader(sampler, 1024, valid=True)
    values = np.concatenate([batch["image"] for batch in loader])
    return {
        "seconds": time.perf_counter() - started,
        "blocks": loader.budget.blocks_decoded,
        "memory_mib": resident_mib(peak=True) - 2 * values.nbytes / 2**20,
    }


def open_loader(workload: str, batch_size: int) -> Iterable[q.Batch]:
    data = scenes(workload, period="1month", composite="median", dates=12)
    sampler = q.RandomSampler(data, CLIMATE_SIZE, count=EPOCH_LENGTH)
    return q.torch.Loader(sampler, batch_size, cast=True)
