"""TorchGeo as its manual has it used, with every setting at its default."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from torch.utils.data import DataLoader
from torchgeo.datasets import GeoDataset, RasterDataset, random_grid_cell_assignment, stack_samples
from torchgeo.samplers import RandomPatchSampler

from job import BATCH_SIZE, EPOCH_LENGTH, GDAL_CACHE, PATCH_SIZE
from loader_timing import Batch


class Images(RasterDataset):
    is_image = True


class Masks(RasterDataset):
    is_image = False


def open_loader(
    images: list[str],
    masks: list[str],
    workers: int,
    split: bool,
    batch_size: int = BATCH_SIZE,
    pins: bool = False,
) -> Iterable[Batch]:
    os.environ.update(GDAL_CACHE)
    # GDAL's HTTP connections belong to a thread. If they were the main one's, the forked workers
    # would share a socket, read each other's answers, and hang.
    with ThreadPoolExecutor(1) as indexer:
        dataset: GeoDataset = indexer.submit(lambda: Images(images) & Masks(masks)).result()
    if split:
        dataset, _val, _test = random_grid_cell_assignment(dataset, [0.7, 0.15, 0.15])
    loader: Iterable[Batch] = DataLoader(
        dataset,
        batch_size=batch_size,
        pin_memory=pins,
        sampler=RandomPatchSampler(dataset, size=PATCH_SIZE, length=EPOCH_LENGTH),
        num_workers=workers,
        collate_fn=stack_samples,
    )
    return loader
