"""Ordered batches from threads that look ahead."""

from __future__ import annotations

import json
import math
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict

from .. import _core
from .._augmentation import Intensity
from .._budget import Budget, take_budget
from .._data.dataset import Dataset
from .._data.stats import Stats
from .._sampling.sampler import Sampler, core_of
from .._settings import counter, describe, given, plain, to_json
from .._signals import unwinding_on_signals
from .._types import AnyPath, Batch, Bytes, Names, Numbers, Sample, Transform
from .._warn import warn
from ..errors import ConfigError
from .batches import Batches
from .meta import BatchMeta
from .samples import sample_of, transformed
from .stages import Device, Stages, Watch
from .workers import Processes, Threads

Normalize: TypeAlias = Stats | Mapping[str, tuple[Numbers, Numbers]]
# The keywords that decide how much memory a loader needs, beside those that cast.
SIZED = ("batch_size", "threads", "local_ranks", "valid", "ragged", "side_arrays")
TRANSFORM_OPTIONS = ("transform", "transform_workers", "transform_processes")


class SampleOptions(TypedDict, total=False):
    """The settings of `Loader` that decide what a sample holds."""

    cast: bool
    normalize: Normalize | None
    remap: Mapping[str, Mapping[int, int]] | None
    ignore: int | None
    no_label: int | None
    flips: bool
    turns: bool
    intensity: Intensity | None
    min_visible: float | None
    transform: Transform | None
    transform_workers: int | None
    transform_processes: bool
    valid: bool
    counted: bool
    once: bool | None
    ragged: bool
    metadata: bool
    side_arrays: Names | None
    attributes: bool


class Loader:
    """Reads a sampler's windows on many threads, and delivers batches of NumPy arrays in order.

    A batch is a dict. An image is `(samples, bands, y, x)`, a mask `(samples, y, x)`, and `meta`
    says where each sample came from. A batch that you keep is never overwritten. Each new
    iterator starts the next epoch, and stops the one before it.

    Args:
        sampler: The windows to read.
        batch_size: The samples in a batch, for this rank.
        memory: A `Budget` to share, or the size of one of its own. The default is the dataset's,
            or else what the batches and the cores need.
        budget: The same as a `Budget` given as `memory`.
        threads: The most threads to use; by default one for each of this rank's cores.
        max_open_files: The most files that a budget of its own keeps open.
        rank: This process's number. It takes the samples `rank`, `rank + world_size` and so on.
        world_size: The number of processes.
        local_ranks: The ranks that share this machine, unless their launcher says so.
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
        intensity: Changes the gain, shift, gamma and noise of cast images at random.
        min_visible: Leaves out boxes of which a window shows less than this share.
        transform: `transform(sample, seed)` returns the sample, a dict, with any shapes and keys.
            It runs last, on several samples at once. Take all randomness from `seed`.
        transform_workers: How many samples it gets at once; by default `threads`. With 0 it runs
            on the calling thread.
        transform_processes: Runs it in processes, not threads, as suits code that holds the GIL or
            keeps state. They seed the global random generators for each sample.
        valid: Adds `LAYER_valid` for each layer: whether each pixel is valid.
        counted: Adds `counted`, which is true just once for each pixel over a grid's epoch.
        once: Gives each label just once over an epoch of all ranks, so that a plain metric is
            right. Where a grid's pixel comes again or is padding, masks hold `ignore`, and a sample
            with boxes or instances is blank. Lightning's validation and test have it by default.
        ragged: Lets samples differ in shape, and pads them to the largest of their batch.
        metadata: Adds what models ask for beside pixels: `lonlat`, and for each image layer
            `LAYER_date`, `LAYER_days`, `LAYER_gsd` and `LAYER_wavelengths`.
        side_arrays: Adds these small arrays, which lie beside the first image layer's in each file.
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
        local_ranks: int | None = None,
        drop_last: bool | None = None,
        cast: bool = False,
        normalize: Normalize | None = None,
        remap: Mapping[str, Mapping[int, int]] | None = None,
        ignore: int | None = None,
        no_label: int | None = None,
        flips: bool = False,
        turns: bool = False,
        intensity: Intensity | None = None,
        min_visible: float | None = None,
        transform: Transform | None = None,
        transform_workers: int | None = None,
        transform_processes: bool = False,
        valid: bool = False,
        counted: bool = False,
        once: bool | None = None,
        ragged: bool = False,
        metadata: bool = False,
        side_arrays: Names | None = None,
        attributes: bool = False,
    ) -> None:
        settings = given(locals(), "sampler", "budget", *TRANSFORM_OPTIONS)
        self._workers = transform_workers and counter("transform_workers", transform_workers)
        self._has_processes = transform_processes
        self._watch: Watch | None = None
        self._running: weakref.ref[Batches] | None = None
        self._delivered: str | None = None
        self._is_counting = False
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
        self._built = self._resolved()
        workers = worker_count(self._built, self._workers) if self.transform else 0
        ahead = max(batches_ahead(workers, self.batch_size), int(self._has_device()))
        self._core = _core.Loader(
            sampler,
            to_json(self._built | {"ahead": ahead}),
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

    def _has_device(self) -> bool:
        return False

    def _device(self) -> Device | None:
        return None

    def _formatter(self) -> Callable[[Batch], Batch] | None:
        return None

    def _make_way(self) -> None:
        if earlier := self._running and self._running():
            earlier._make_way()

    def __iter__(self) -> Batches:
        self._make_way()
        self._delivered = None
        workers = None
        if self.transform is None:
            self._watch = None
        else:
            if self._watch is None or self._watch.transform is not self.transform:
                self._watch = Watch(self.transform)
            if count := worker_count(self._built, self._workers):
                workers = (Processes if self._has_processes else Threads)(self.transform, count)
        stages = Stages(
            self._converted, self._stack, self._watch, workers, self._device(), self._formatter()
        )
        try:
            core = self._core.iter(stages.device is not None and self.transform is None)
        except BaseException:
            stages.close()
            raise
        batches = Batches(core, stages, self._state, self._note)
        self._running, self._is_counting = weakref.ref(batches), True
        return batches

    def _state(self) -> str:
        return self._core.state()

    def _note(self, state: str) -> None:
        # An iterator that still runs after the caller chose another epoch no longer counts.
        if self._is_counting:
            self._delivered = state

    def __len__(self) -> int:
        """The batches that this rank gets in a whole epoch."""
        return self._core.len()

    def get(self, epoch: int, index: int) -> Sample:
        """Reads one sample of any epoch on the calling thread, without the batch's first axis."""
        batch = self._core.get(counter("epoch", epoch), counter("index", index))
        sample = sample_of(self._converted(batch), 0)
        return transformed(sample, self.transform) if self.transform else sample

    @property
    def epoch(self) -> int:
        """The epoch that the next iterator will run."""
        return self._core.epoch()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next iterator. A loaded state of that epoch still holds."""
        self._core.set_epoch(counter("epoch", epoch))
        self._delivered, self._is_counting = None, False

    def state_dict(self) -> dict[str, Any]:
        """The `epoch` under way, and the samples that all ranks have `consumed` of it."""
        return dict(json.loads(self._delivered or self._core.state()))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iterator go on from a saved state, with any batch size and world size."""
        self._core.load_state(to_json(state))
        self._delivered, self._is_counting = None, False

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
        return {**vars(self), "_core": (self.state_dict(), self.epoch), "_running": None}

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


def worker_count(settings: Mapping[str, Any], given: int | None) -> int:
    if given is not None:
        return given
    return int(settings.get("threads") or _core.cores(settings.get("local_ranks")))


def batches_ahead(workers: int, batch_size: int) -> int:
    """Enough to keep the workers busy, each before and after its transform."""
    return 2 * math.ceil(workers / max(1, batch_size))


def default_memory(loaders: Iterable[tuple[Sampler, Mapping[str, Any]]]) -> int:
    """The size of one budget for loaders that take turns, given their keywords."""
    sized = []
    for sampler, options in loaders:
        own = given({name: options.get(name) for name in SIZED})
        own["cast"] = any(options.get(name) for name in ("cast", "normalize"))
        if options.get("transform"):
            workers = worker_count(own, options.get("transform_workers"))
            own["ahead"] = batches_ahead(workers, own.get("batch_size", 1))
        sized.append((core_of(sampler), to_json(own)))
    return _core.Loader.default_memory(sized)


def classes_of_boxes(dataset: Dataset) -> dict[str, str]:
    """For each layer of boxes, the key of their classes in a batch."""
    layers = dataset.config["layers"]
    return {name: f"{name}_classes" for name in layers if layers[name]["kind"] == "boxes"}
