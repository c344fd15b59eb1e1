"""Cubes from zarr-python, with an elastic deformation, gain and gamma by SciPy or by TorchIO.

Raw data and labels are read with a margin for the longest step, so that no border is blank.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from torch.utils.data import DataLoader, IterableDataset

from job import (
    ELASTIC_SIGMA,
    ELASTIC_SPACING,
    GAMMAS,
    LABEL_MARGIN,
    LABEL_SIZE,
    MOST_GAIN,
    RAW_SIZE,
    VOLUME_BATCH_SIZE,
    VOLUME_COUNT,
    crop_paths,
)
from loader_timing import Batch

REACH = 2 * ELASTIC_SIGMA
LABELLED = (..., *[slice(LABEL_MARGIN, -LABEL_MARGIN)] * 3)
Augment = Callable[[NDArray[Any], NDArray[Any]], Batch]


def with_scipy() -> Augment:
    from scipy.ndimage import map_coordinates, zoom

    draws = np.random.default_rng()
    upright = np.indices((RAW_SIZE,) * 3, np.float32) + REACH
    points = RAW_SIZE // ELASTIC_SPACING + 1
    # Interpolating along one axis at a time is far faster than `zoom` in three.
    weights = zoom(np.eye(points, dtype=np.float32), (1, RAW_SIZE / points), order=1)

    def augment(raw: NDArray[Any], labels: NDArray[Any]) -> Batch:
        steps = draws.normal(0, ELASTIC_SIGMA, (3, *[points] * 3)).clip(-REACH, REACH).astype("f4")
        for _ in range(3):
            steps = np.tensordot(steps, weights, (1, 0))
        places = upright + steps
        image = map_coordinates(raw, places, np.float32, order=1)
        least, span = image.min(), np.ptp(image)
        image = least + span * ((image - least) / span) ** random.uniform(*GAMMAS)
        image *= random.uniform(1 - MOST_GAIN, 1 + MOST_GAIN)
        mask = map_coordinates(labels, places[LABELLED] - LABEL_MARGIN, order=0)
        return {"image": image, "mask": mask.astype(np.int64)}

    return augment


def with_torchio() -> Augment:
    import torchio

    # Its splines need three control points more than they have spans.
    bend = torchio.RandomElasticDeformation(
        RAW_SIZE // ELASTIC_SPACING + 3, REACH, locked_borders=0
    )
    pipeline = torchio.Compose([bend, torchio.RandomGamma(tuple(np.log(GAMMAS)))], copy=False)
    inner = (..., *[slice(REACH, -REACH)] * 3)

    def augment(raw: NDArray[Any], labels: NDArray[Any]) -> Batch:
        image = torchio.ScalarImage(tensor=raw[None].astype(np.float32))
        mask = torchio.LabelMap(tensor=np.pad(labels, LABEL_MARGIN)[None])
        sample = pipeline(torchio.Subject(image=image, mask=mask))
        gain = random.uniform(1 - MOST_GAIN, 1 + MOST_GAIN)
        return {
            "image": gain * sample.image.data[inner],
            "mask": sample.mask.data[inner][LABELLED].long(),
        }

    return augment


class BentCubes(IterableDataset[Batch]):
    def __init__(self, workload: Path, library: str) -> None:
        self.workload, self.library = workload, library

    def __iter__(self) -> Iterator[Batch]:
        augment = {"SciPy": with_scipy, "TorchIO": with_torchio}[self.library]()
        open_once: Callable[[Path], Any] = cache(partial(zarr.open_array, mode="r"))
        while True:
            raw, labels = map(open_once, crop_paths(self.workload, random.randrange(VOLUME_COUNT)))
            corner = [random.randint(0, side - LABEL_SIZE - 2 * REACH) for side in labels.shape]
            cubes = [
                array[tuple(slice(start, start + size + 2 * REACH) for start in corner)]
                for array, size in ((raw, RAW_SIZE), (labels, LABEL_SIZE))
            ]
            yield augment(*cubes)


def open_loader(workload: str, library: str, workers: int) -> Iterable[Batch]:
    cubes = BentCubes(Path(workload), library)
    loader: Iterable[Batch] = DataLoader(cubes, VOLUME_BATCH_SIZE, num_workers=workers)
    return loader
