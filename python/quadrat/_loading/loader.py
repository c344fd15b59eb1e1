"""Ordered batches from threads that look ahead."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, TypedDict

from .. import _core
from .._budget import Budget, take_budget
from .._data.dataset import Dataset
from .._data.stats import Stats
from .._sampling.sampler import Sampler, core_of
from .._settings import counter, describe, given, plain, to_json
from .._signals import unwinding_on_signals
from .._types import AnyPath, Batch, Bytes, Numbers, Sample, Transform
from .._warn import warn
from ..errors import ConfigError
from .batches import Batches
from .meta import BatchMeta
from .samples import sample_of, transformed

Normalize: TypeAlias = Stats | Mapping[str, tuple[Numbers, Numbers]]


class SampleOptions(TypedDict, total=False):
    """The settings of `Loader` that decide what a sample holds."""

    cast: bool
    normalize: Normalize | None
    remap: Mapping[str, Mapping[int, int]] | None
    ignore: int | None
    no_label: int | None
    flips: bool
    turns: bool
    transform: Transform | None
    valid: bool
    counted: bool
    once: bool | None
    ragged: bool
    attributes: bool


class Loader:
    """Reads a sampler's windows on many threads, and delivers batches of NumPy arrays in order.

    A batch is a dict. An image is `(samples, bands, y, x)`, a mask `(samples, y, x)`, and `meta`
    says where each sample came from. A batch that you keep is never overwritten. Each new
    iterator starts the next epoch, and stops the one before it.

    Args:
        sampler: The windows to read.
        batch_size: The samples in a batch, for this rank.
        memory: A `Budget` to share, or the size of one of its own; by default the dataset's.
        budget: The same as a `Budget` given as `memory`.
        threads: The most threads to use; by default one for each core.
        max_open_files: The most files that a budget of its own keeps open.
        rank: This process's number. It takes the samples `rank`, `rank + world_size` and so on.
        world_size: The number of processes.
        drop_last: Drops a last step that cannot be filled. By default only several ranks do so,
            and only in training; they pad a fixed sampler, and mark the padding in `meta`.
        cast: Gives images as float32 after their scale and offset, with 0 where they are invalid.
            Classes become int64, with `no_label` where there is no label or no image.
        normalize: Casts and normalises images: the train part's `stats()`, or
            `{"image": (mean, std)}` with one number for all bands or one for each.
        remap: Casts masks to int64 and replaces the classes listed: `{"mask": {255: 1}}`.
        ignore: Casts labels, and gives them this value wherever they or an image are invalid.
            Unlike `no_label`, it also replaces a mask's own nodata, which may be its background.
        no_label: The class that a cast gives where there is no label or no image, unless `ignore`
            is set; by default -100, which PyTorch's cross-entropy leaves out.
        flips: Mirrors each sample at random along each axis.
        turns: Turns each sample by a random number of quarter turns.
        transform: `transform(sample, seed)` returns the sample, a dict, with any shapes and keys.
            It runs last, on the calling thread. Take all randomness from `seed`.
        valid: Adds `LAYER_valid` for each layer: whether each pixel is valid.
        counted: Adds `counted`, which is true just once for each pixel over a grid's epoch.
        once: Gives each label just once over an epoch of all ranks, so that a plain metric is
            right. Where a grid's pixel comes again or is padding, masks hold `ignore`, and a sample
            with boxes or instances is blank. Lightning's validation and test have it by default.
        ragged: Lets samples differ in shape, and pads them to the largest of their batch.
        attributes: Puts the attributes of each sample's file into its `meta`.
    """

    def __init__(
        self,
        sampler: Sampler,
        batch_size: int = 1,
        *,
        memory: Bytes | Budget | None = None,
        budget: Budget | None = None,
        threads: int | None = None,
        max_open_files: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool | None = None,
        cast: bool = False,
        normalize: Normalize | None = None,
        remap: Mapping[str, Mapping[int, int]] | None = None,
        ignore: int | None = None,
        no_label: int | None = None,
        flips: bool = False,
        turns: bool = False,
        transform: Transform | None = None,
        valid: bool = False,
        counted: bool = False,
        once: bool | None = None,
        ragged: bool = False,
        attributes: bool = False,
    ) -> None:
        settings = given(locals(), "sampler", "budget", "transform")
        self._sampler, self._batch_size, self.transform = sampler, batch_size, transform
        self._stats = settings.pop("normalize") if isinstance(normalize, Stats) else None
        if budget is not None and isinstance(memory, Budget):
            raise ConfigError("memory and budget are both a Budget; give one of them")
        self._shared = take_budget(settings) or budget
        self._settings: dict[str, Any] = plain(settings)
        self._build()

    @property
    def sampler(self) -> Sampler:
        """The windows that it reads."""
        return self._sampler

    @property
    def batch_size(self) -> int:
        """The samples in a batch, for this rank."""
        return self._batch_size

    def _build(self) -> None:
        sampler = core_of(self.sampler)
        if not isinstance(self._shared, Budget | None):
            raise ConfigError(f"budget is {self._shared!r}; give a Budget, or use `memory`")
        self._core = _core.Loader(
            sampler,
            to_json(self._resolved()),
            self._shared._core if self._shared else None,
            to_json(self._stats.to_dict()) if self._stats else None,
        )
        warn(self.warnings)

    @property
    def warnings(self) -> list[str]:
        """What could silently hurt a model, beside the sampler's warnings."""
        return self._core.warnings()

    def _resolved(self) -> dict[str, Any]:
        return self._settings

    def _converted(self, batch: Batch) -> Batch:
        batch["meta"] = BatchMeta(batch["meta"])
        return batch

    def _stack(self, values: list[Any]) -> Any:
        import numpy as np

        return np.stack(values)

    def _finish(self, batch: Batch) -> Batch:
        batch = self._converted(batch)
        return transformed(batch, self.transform, self._stack) if self.transform else batch

    def __iter__(self) -> Batches:
        return Batches(self._core.iter(), self._finish)

    def __len__(self) -> int:
        """The batches that this rank gets in a whole epoch."""
        return self._core.len()

    def get(self, epoch: int, index: int) -> Sample:
        """Reads one sample of any epoch on the calling thread, without the batch's first axis."""
        batch = self._core.get(counter("epoch", epoch), counter("index", index))
        return sample_of(self._converted(batch), 0, self.transform)

    @property
    def epoch(self) -> int:
        """The epoch that the next iterator will run."""
        return self._core.epoch()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next iterator. A loaded state of that epoch still holds."""
        self._core.set_epoch(counter("epoch", epoch))

    def state_dict(self) -> dict[str, Any]:
        """The `epoch` under way, and the samples that all ranks have `consumed` of it."""
        return dict(json.loads(self._core.state()))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iterator go on from a saved state, with any batch size and world size."""
        self._core.load_state(to_json(state))

    @property
    def budget(self) -> Budget:
        """The budget that it works in, which also counts what was read."""
        own = self._settings.get("max_open_files")
        return self._shared or Budget._around(self._core.budget(), own)

    def preview(self, count: int = 16) -> bytes:
        """A PNG sheet of the first samples of the next epoch, before any `transform`."""
        return self._core.preview(counter("count", count))

    def write_chips(
        self, output: AnyPath, *, format: Literal["tif", "npy"] | None = None, force: bool = False
    ) -> int:
        """Writes the next epoch as `quadrat sample` does, and returns the number of samples.

        `force` replaces an earlier folder of chips.
        """
        if self.transform:
            raise ConfigError("chips cannot pass through a transform; use a loader without one")
        with unwinding_on_signals():
            return self._core.write_chips(output, to_json({"format": format, "force": force}))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_core": (self.state_dict(), self.epoch)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build()
        self._seek(*state["_core"])

    def _seek(self, state: Mapping[str, Any], epoch: int) -> None:
        self.load_state_dict(state)
        if self.epoch != epoch:
            self._core.set_epoch(epoch)

    def __repr__(self) -> str:
        return describe(self, self.sampler, **self._settings)


def classes_of_boxes(dataset: Dataset) -> dict[str, str]:
    """For each layer of boxes, the key of their classes in a batch."""
    layers = dataset.config["layers"]
    return {name: f"{name}_classes" for name in layers if layers[name]["kind"] == "boxes"}
