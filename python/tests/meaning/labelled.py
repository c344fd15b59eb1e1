"""Small labelled scenes, and what a loader gives for them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import quadrat as q
from support import write_boxes, write_raster

SIDE = 64


def image() -> q.Image:
    path = Path("image.tif")
    return q.Image(path if path.exists() else write_raster(path, np.ones((1, SIDE, SIDE), "u1")))


def stripes(name: str, classes: Sequence[Any]) -> Path:
    """A stripe of eight rows for each class, in the field `kind`."""
    boxes = [((0, 8 * row, SIDE, 8 * row + 8), {"kind": own}) for row, own in enumerate(classes)]
    return write_boxes(Path(name), boxes)


def striped(path: Path | str, **settings: Any) -> q.Dataset:
    return q.Dataset(image=image(), mask=q.Mask(path, class_field="kind", **settings))


def whole(dataset: q.Dataset) -> dict[str, dict[str, Any]]:
    """Each image's layers, by the image's stem."""
    batches = q.Loader(q.GridSampler(dataset, "all"), batch_size=1)
    return {
        Path(batch["meta"][0].source).stem: {name: values[0] for name, values in batch.items()}
        for batch in batches
    }


def burnt(dataset: q.Dataset, count: int) -> list[int]:
    """The number of each stripe."""
    return [int(own) for own in whole(dataset)["image"]["mask"][::8, 0][:count]]
