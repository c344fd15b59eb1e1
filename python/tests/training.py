"""Lightning modules that note what they are given, and data for them."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer

import quadrat as q
from support import coordinates, corners, write_boxes, write_raster


class Recorder(LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.net = torch.nn.Conv2d(2, 3, 1)
        self.trained: list[list[tuple[int, ...]]] = []
        self.validated: list[tuple[int, bool]] = []

    def loss(self, batch: q.Batch) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.net(batch["image"]), batch["mask"])

    def training_step(self, batch: q.Batch) -> torch.Tensor:
        self.trained.append(corners([batch]))
        return self.loss(batch)

    def validation_step(self, batch: q.Batch) -> None:
        self.validated += [(meta.index, meta.is_padding) for meta in batch["meta"]]
        # With no batch size, so that Lightning has to find it.
        self.log("loss", self.loss(batch), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=1e-6)


class Counter(LightningModule):
    """Notes every label that a score would count."""

    def __init__(self, ignore_index: Any = -1) -> None:
        super().__init__()
        self.net = torch.nn.Conv2d(2, 1, 1)
        self.ignore_index = ignore_index
        self.labels: list[int] = []

    def training_step(self, batch: q.Batch) -> torch.Tensor:
        return self.net(batch["image"]).mean()

    def validation_step(self, batch: q.Batch) -> None:
        labels = batch["mask"][batch.get("counted", batch["mask"] != -1)]
        self.labels += labels.tolist()
        self.log("loss", labels.float().mean(), sync_dist=True)

    test_step = validation_step

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=1e-6)


def numbered_parts(folder: Path) -> tuple[q.Split, list[int]]:
    """A split of a mask whose pixels hold their own number, and the numbers of `test`.

    That part is a block that windows of 16 do not divide, and a strip that is narrower than them.
    """
    numbers = np.arange(60 * 60, dtype=np.uint16).reshape(1, 60, 60)
    data = q.Dataset(
        image=q.Image(write_raster(folder / "image.tif", coordinates(60))),
        mask=q.Mask(write_raster(folder / "mask.tif", numbers)),
    )
    rectangles = [
        ((0, 0, 37, 21), {"part": "test"}),
        ((0, 21, 60, 55), {"part": "train"}),
        ((0, 55, 10, 60), {"part": "test"}),
    ]
    split = q.Split.load(write_boxes(folder / "parts.geojson", rectangles), data)
    return split, [*numbers[0, :21, :37].ravel().tolist(), *numbers[0, 55:, :10].ravel().tolist()]


def quiet_trainer(**options: Any) -> Trainer:
    silent = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options = {"enable_checkpointing": "callbacks" in options, **silent, **options}
    return Trainer(accelerator="cpu", num_sanity_val_steps=0, **options)
