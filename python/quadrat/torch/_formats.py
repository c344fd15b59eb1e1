"""Batches with the keys and the shapes that other libraries' tasks expect."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import torch

from .._data.dataset import Dataset
from .._types import Batch
from ..errors import ConfigError, DataError

Format: TypeAlias = Literal["torchgeo", "terratorch"]


@dataclass
class Formatter:
    """It runs last, after any transform."""

    format: Format
    dataset: Dataset
    # The classes of the Lightning task that the batches are for, if there is one.
    task: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.format not in ("torchgeo", "terratorch"):
            raise ConfigError(f"format is {self.format!r}; give 'torchgeo' or 'terratorch'")
        self._layers = self.dataset.config["layers"]
        for kinds in (("mask", "instances"), ("boxes", "target")):
            names = [name for kind in kinds for name in self._of(kind)]
            if len(names) > 1:
                raise ConfigError(
                    f"the format `{self.format}` has one place for the layers {names}; keep one"
                )
        if self.format == "terratorch" and (self._of("boxes") or self._of("instances")):
            raise ConfigError("the format `terratorch` has no boxes or instances; use `torchgeo`")
        for name in self._of("instances"):
            if not self.dataset._core.has_boxes_of(name) and (
                self._of("boxes") or self._layers[name]["class_field"]
            ):
                raise ConfigError(
                    f"layer `{name}` needs its boxes and classes; give the dataset a Boxes layer "
                    "with the same files, `table` and `where`"
                )

    def _of(self, kind: str) -> list[str]:
        return [name for name, own in self._layers.items() if (own["kind"] or name) == kind]

    def __call__(self, batch: Batch) -> Batch:
        batch = dict(batch)
        if batch["meta"][0].views:
            raise ConfigError(f"the format `{self.format}` has no place for `views`; drop one")
        images = {name: batch.pop(name) for name in self._of("image") if name in batch}
        if not images and "image" not in batch:
            raise ConfigError("the transform left no image layer; keep its name, or use `image`")
        images = images or {"image": batch.pop("image")}
        labels = {
            key: batch.pop(name)
            for kind, key in (("mask", "mask"), ("target", "label"))
            for name in self._of(kind)
            if name in batch
        }
        if self.format == "torchgeo":
            return self._for_torchgeo(images, labels, batch)
        return self._for_terratorch(images, labels, batch)

    def _for_torchgeo(self, images: Batch, labels: Batch, rest: Batch) -> Batch:
        is_change = any("Change" in name for name in self.task)
        image = _joined(images, stacks=is_change or not self.task)
        if "mask" in labels and (is_change or (not self.task and image.shape[1:-3] == (2,))):
            labels["mask"] = labels["mask"].unsqueeze(1)
        for name in self._of("boxes"):
            if name in rest:
                labels |= {"bbox_xyxy": rest.pop(name), "label": rest.pop(f"{name}_classes")}
        for name in self._of("instances"):
            if name in rest:
                labels |= _instances(rest.pop(name), labels)
        if "bbox_xyxy" in labels:
            labels |= _objects(labels)
        meta = {"meta": rest.pop("meta")}
        return meta | {"image": image} | labels | {_for_kornia(key): rest[key] for key in rest}

    def _for_terratorch(self, images: Batch, labels: Batch, rest: Batch) -> Batch:
        """Its tasks hand every other key to the model."""
        first = next(iter(images))
        images = {name: it.transpose(1, 2) if it.ndim == 5 else it for name, it in images.items()}
        batch = {"filename": rest["meta"]["source"]} | labels
        batch |= {"label": rest["label"]} if "label" in rest and "label" not in labels else {}
        batch["image"] = images if len(images) > 1 else images[first]
        if "lonlat" in rest:
            dates = rest[f"{first}_date"].reshape(len(rest["lonlat"]), -1, 5)
            if dates.any():
                days = (dates[..., 3] - 1).clamp(min=0)
                batch["temporal_coords"] = torch.stack([dates[..., 0], days], -1).float()
            batch["location_coords"] = rest["lonlat"].flip(-1).float()
        return batch


def _joined(images: Batch, stacks: bool) -> torch.Tensor:
    """Two images of one shape are two dates, unless the task wants bands."""
    each = list(images.values())
    if len(each) == 1:
        return torch.as_tensor(each[0])
    if len({(*it.shape[:-3], *it.shape[-2:]) for it in each}) > 1:
        shapes = {name: tuple(it.shape[1:]) for name, it in images.items()}
        raise ConfigError(
            f"the format `torchgeo` has one image, but the layers have the shapes {shapes}; give "
            "them one size and equally many dates, or join them in a transform"
        )
    if stacks and len(each) == 2 and each[0].ndim == 4 and each[0].shape == each[1].shape:
        return torch.stack(each, 1)
    return torch.cat(each, -3)


def _instances(maps: torch.Tensor, labels: Batch) -> Batch:
    """A mask for each box. Without boxes, each instance gets its own, of class 1."""
    if "bbox_xyxy" in labels:
        numbers = [torch.arange(1, len(it) + 1, device=maps.device) for it in labels["bbox_xyxy"]]
    else:
        numbers = [own[own > 0].unique() for own in maps]
    masks = [
        (own == its[:, None, None]).to(torch.uint8) for own, its in zip(maps, numbers, strict=True)
    ]
    if "bbox_xyxy" in labels:
        return {"mask": masks}
    ones = [torch.ones_like(own, dtype=torch.int64) for own in numbers]
    return {"mask": masks, "bbox_xyxy": list(map(_boxes_around, masks)), "label": ones}


def _boxes_around(masks: torch.Tensor) -> torch.Tensor:
    columns, rows = masks.amax(1), masks.amax(2)
    ends = [own.shape[1] - own.flip(1).argmax(1) for own in (columns, rows)]
    return torch.stack([columns.argmax(1), rows.argmax(1), *ends], 1).float()


def _objects(labels: Batch) -> Batch:
    """torchvision's detectors refuse a box without an area, and take class 0 for the background."""
    if any((classes <= 0).any() for classes in labels["label"]):
        raise DataError(
            "some boxes have class 0 or less, which TorchGeo's detectors take for the background; "
            "number the classes from 1 with the layer's `classes` or the loader's `remap`"
        )

    def widened(boxes: torch.Tensor) -> Any:
        is_flat = boxes[:, 2:] <= boxes[:, :2]
        starts = torch.where(is_flat, boxes[:, :2].floor(), boxes[:, :2])
        return torch.cat([starts, torch.where(is_flat, starts + 1, boxes[:, 2:])], 1)

    return {"bbox_xyxy": list(map(widened, labels["bbox_xyxy"]))}


def _for_kornia(key: str) -> str:
    """Kornia augments every key that starts with `image` or `mask`, as what it starts with."""
    layer, _, fact = key.rpartition("_")
    if fact == "valid":
        return f"mask_{key}"
    return f"{fact}_{layer}" if layer in ("image", "mask", "input", "label") else key
