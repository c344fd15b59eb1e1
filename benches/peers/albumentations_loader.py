"""The tuned rasterio loader, with Albumentations rotating and scaling each window.

It reads only what its angle and scale need, so that no corner is blank, and warps once.
"""

import math
import os
import random
from collections.abc import Iterable, Iterator

import numpy as np
from rasterio.windows import Window
from torch.utils.data import DataLoader

from job import BATCH_SIZE, GDAL_CACHE, MOST_ANGLE, PATCH_SIZE, SCALES
from loader_timing import Batch
from peers.rasterio_loader import GDAL_TUNING, RandomPatches, open_pair

# It would ask the network for its latest version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations
import cv2


class TurnedPatches(RandomPatches):
    def __iter__(self) -> Iterator[Batch]:
        cv2.setNumThreads(0)
        warp = albumentations.Affine()
        while True:
            angle = math.radians(random.uniform(-MOST_ANGLE, MOST_ANGLE))
            scale = math.exp(random.uniform(*map(math.log, SCALES)))
            cos, sin = math.cos(angle), math.sin(angle)
            side = math.ceil(PATCH_SIZE * (abs(cos) + abs(sin)) / scale) + 2
            image, mask = open_pair(*random.choice(self.pairs))
            left, top = (random.randint(0, length - side) for length in (image.width, image.height))
            window = Window(left, top, side, side)
            matrix = np.diag([scale, scale, 1]) @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
            matrix[:2, 2] = (PATCH_SIZE - 1) / 2 - matrix[:2, :2].sum(axis=1) * (side - 1) / 2
            pixels = np.empty((side, side, image.count), np.uint16)
            image.read(window=window, out=pixels.transpose(2, 0, 1))
            shape = PATCH_SIZE, PATCH_SIZE
            yield {
                "image": warp.apply(pixels, matrix, shape).view("int16").transpose(2, 0, 1),
                "mask": warp.apply_to_mask(mask.read(1, window=window), matrix, shape),
            }


def open_loader(images: list[str], masks: list[str], workers: int) -> Iterable[Batch]:
    os.environ.update(GDAL_CACHE | GDAL_TUNING)
    patches = TurnedPatches(images, masks, aligned=False)
    loader: Iterable[Batch] = DataLoader(patches, BATCH_SIZE, num_workers=workers)
    return loader
