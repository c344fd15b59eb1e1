"""Windows of a climate cube through xarray and xbatcher, with each worker's files kept open.

It reads without dask, which would only add its scheduler's cost to such small reads.
"""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from xbatcher import BatchGenerator

from job import BATCH_SIZE, CLIMATE_SIZE
from loader_timing import Batch


class Windows(torch.utils.data.IterableDataset[dict[str, torch.Tensor]]):
    def __init__(self, workload: Path) -> None:
        self.paths = sorted(workload.glob("*.nc"))

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        sides = {"time": 1, "latitude": CLIMATE_SIZE, "longitude": CLIMATE_SIZE}
        months = [
            BatchGenerator(xr.open_dataset(path, cache=False)["t2m"], input_dims=sides)
            for path in self.paths
        ]
        while True:
            month = random.choice(months)
            window = month[random.randrange(len(month))]
            yield {"image": torch.from_numpy(window.to_numpy().astype(np.float32))}


def open_loader(workload: str, workers: int) -> Iterable[Batch]:
    return torch.utils.data.DataLoader(Windows(Path(workload)), BATCH_SIZE, num_workers=workers)
