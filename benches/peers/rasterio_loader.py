"""A rasterio loader tuned by hand: files kept open, direct I/O, and no conversion.

It pairs files by name and has no index, split or mosaic, so it does less than the others.
"""

import os
import random
from collections.abc import Iterable, Iterator
from functools import lru_cache

import rasterio
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window
from torch.utils.data import DataLoader, IterableDataset

from job import BATCH_SIZE, GDAL_CACHE, PATCH_SIZE
from loader_timing import Batch

GDAL_TUNING = {"GTIFF_DIRECT_IO": "YES", "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
OPEN_PAIRS_PER_WORKER = 128


@lru_cache(maxsize=OPEN_PAIRS_PER_WORKER)
def open_pair(image_path: str, mask_path: str) -> tuple[DatasetReader, DatasetReader]:
    image, mask = rasterio.open(image_path), rasterio.open(mask_path)
    if mask.crs == image.crs:
        return image, mask
    return image, WarpedVRT(
        mask, crs=image.crs, transform=image.transform, width=image.width, height=image.height
    )


class RandomPatches(IterableDataset[Batch]):
    def __init__(self, images: list[str], masks: list[str], aligned: bool) -> None:
        if len(masks) == 1:
            masks *= len(images)
        self.pairs = list(zip(images, masks, strict=True))
        self.aligned = aligned

    def random_offset(self, length: int, block_length: int) -> int:
        if not (self.aligned and PATCH_SIZE <= block_length <= length):
            return random.randint(0, length - PATCH_SIZE)
        block = random.randrange(length // block_length)
        return block * block_length + random.randint(0, block_length - PATCH_SIZE)

    def __iter__(self) -> Iterator[Batch]:
        while True:
            image, mask = open_pair(*random.choice(self.pairs))
            block_height, block_width = image.block_shapes[0]
            left = self.random_offset(image.width, block_width)
            top = self.random_offset(image.height, block_height)
            window = Window(left, top, PATCH_SIZE, PATCH_SIZE)
            # PyTorch supports uint16 only in part, and a view as int16 costs nothing.
            pixels = image.read(window=window).view("int16")
            yield {"image": pixels, "mask": mask.read(1, window=window)}


def open_loader(
    images: list[str],
    masks: list[str],
    workers: int,
    aligned: bool = False,
    batch_size: int = BATCH_SIZE,
    pins: bool = False,
) -> Iterable[Batch]:
    os.environ.update(GDAL_CACHE | GDAL_TUNING)
    patches = RandomPatches(images, masks, aligned)
    loader: Iterable[Batch] = DataLoader(patches, batch_size, num_workers=workers, pin_memory=pins)
    return loader
