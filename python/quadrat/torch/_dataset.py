"""Samples by index, for a `DataLoader` and its workers."""

from __future__ import annotations

import operator
from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader, DistributedSampler, default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from .._budget import Budget
from .._loading.lists import listed
from .._loading.loader import SampleOptions, classes_of_boxes
from .._loading.meta import BatchMeta, Meta
from .._sampling.sampler import Sampler
from .._settings import counter, describe, given
from .._types import Batch, Bytes, Sample
from ..errors import BudgetError, ConfigError
from ._loader import Loader
from ._passes import Watcher, watch_passes
from ._trainer import use_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The way that PyTorch documents to teach `default_collate` a type.
default_collate_fn_map[Meta] = lambda samples, **_: BatchMeta.of(samples)


class Dataset(torch.utils.data.Dataset[Sample], Watcher):
    """A sampler's windows as a map-style dataset, for those who keep their own `DataLoader`.

    Each pass of a `DataLoader` is the next epoch, or the trainer's under Lightning, until you call
    `set_epoch`. `memory` is for all of a `DataLoader`'s workers together. The other settings are
    those of `quadrat.Loader`.
    """

    def __init__(
        self,
        sampler: Sampler,
        *,
        memory: Bytes | None = None,
        max_open_files: int | None = None,
        **options: Unpack[SampleOptions],
    ) -> None:
        self.sampler, self._max_open_files, self._options = sampler, max_open_files, options
        self._settings: dict[str, Any] = dict(options)
        loader = self._open(memory)
        self._memory, self._state = loader.budget.memory, loader.state_dict()
        self._loaders = {1: loader}
        # Persistent workers have their own copy of all else.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        self._next_epoch: int | None = 0
        watch_passes()
        boxes = classes_of_boxes(sampler.dataset)
        self._lists = {*boxes, *boxes.values()}

    def _open(self, memory: Bytes | None) -> Loader:
        files = self._max_open_files
        return Loader(
            self.sampler, memory=memory, max_open_files=files, world_size=1, **self._settings
        )

    def _loader(self) -> Loader:
        worker = get_worker_info()
        workers = worker.num_workers if worker else 1
        if workers not in self._loaders:
            try:
                loader = self._open(self._memory // workers)
            except BudgetError as error:
                raise BudgetError(f"for each of {workers} workers, {error}") from None
            # It refuses if this process found other files than the first.
            loader.load_state_dict(self._state)
            self._loaders[workers] = loader
        return self._loaders[workers]

    def _begin_pass(self, loader: DataLoader[Any]) -> None:
        use = use_of(loader)
        settings = use.settings(self.sampler, given(self._options)) if use else self._options
        if settings != self._settings:
            self._settings = dict(settings)
            self._loaders = {}
        if settings.get("once"):
            _refuse_repeats(loader)
        if self._next_epoch is None or (use and use.stage != "train"):
            return
        if use:
            # What Lightning gives to samplers. `current_epoch` lags just after a resume.
            epoch = use.trainer.fit_loop.epoch_progress.current.processed
        else:
            # A resumed loop tells its `DistributedSampler` where it is.
            epoch = max(self._next_epoch, getattr(loader.sampler, "epoch", 0))
        self._epoch.fill_(epoch)
        self._next_epoch = epoch + 1

    @property
    def epoch(self) -> int:
        """The epoch whose samples it gives."""
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of all passes until the next call, for running workers too."""
        self._epoch.fill_(counter("epoch", epoch))
        self._next_epoch = None

    @property
    def budget(self) -> Budget:
        """This process's share of the memory."""
        return self._loader().budget

    def collate(self, samples: Sequence[Sample]) -> Batch:
        """A `collate_fn` that keeps boxes as lists. Without boxes, the default will do."""
        columns = {name: [sample[name] for sample in samples] for name in samples[0]}
        layers = self.sampler.dataset.layer_names
        stacked = {
            name: samples[0][name][None] for name in layers if name in columns.keys() - self._lists
        }
        lists = listed(samples, self._lists, stacked)
        return {
            name: values if name in lists else default_collate(values)
            for name, values in columns.items()
        }

    def __len__(self) -> int:
        return len(self.sampler)

    def __getitem__(self, index: int) -> Sample:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no sample {index}; the sampler has {len(self)}")
        return self._loader().get(self.epoch, operator.index(index) % len(self))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaders": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A worker's is shared already, but that of a plain pickle or a deep copy is not.
        self._epoch.share_memory_()
        watch_passes()

    def __repr__(self) -> str:
        return describe(self, self.sampler, memory=self._memory)


def _refuse_repeats(loader: DataLoader[Any]) -> None:
    sampler = loader.sampler
    if not isinstance(sampler, DistributedSampler) or not isinstance(loader.dataset, Sized):
        return
    if sampler.total_size != len(loader.dataset):
        raise ConfigError(
            f"a DistributedSampler gives {sampler.total_size} samples in place of "
            f"{len(loader.dataset)}, so a score would be wrong; use quadrat.torch.Loader in place "
            "of the DataLoader, or set `once` to false"
        )
