"""Samples by index, for a `DataLoader` and its workers."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from .._budget import Budget
from .._loader import SampleOptions, classes_of_boxes
from .._meta import BatchMeta, Meta
from .._sampler import Sampler
from .._settings import counter, describe
from .._types import Batch, Bytes, Sample
from ..errors import BudgetError
from ._loader import Loader

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The way that PyTorch documents to teach `default_collate` a type.
default_collate_fn_map[Meta] = lambda samples, **_: BatchMeta.of(samples)


class Dataset(torch.utils.data.Dataset[Sample]):
    """A sampler's windows as a map-style dataset, for those who keep their own `DataLoader`.

    Call `set_epoch` before each epoch, or all will have the same windows. `memory` is for all of a
    `DataLoader`'s workers together. The other settings are those of `quadrat.Loader`.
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
        loader = self._open(memory)
        self._memory, self._state = loader.budget.memory, loader.state_dict()
        self._loaders = {1: loader}
        # Persistent workers have their own copy of all else.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        boxes = classes_of_boxes(sampler.dataset)
        self._lists = {*boxes, *boxes.values()}

    def _open(self, memory: Bytes | None) -> Loader:
        files = self._max_open_files
        return Loader(
            self.sampler, memory=memory, max_open_files=files, world_size=1, **self._options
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

    @property
    def epoch(self) -> int:
        """The epoch whose samples it gives."""
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch, for workers that are already running too."""
        self._epoch.fill_(counter("epoch", epoch))

    @property
    def budget(self) -> Budget:
        """This process's share of the memory."""
        return self._loader().budget

    def collate(self, samples: Sequence[Sample]) -> Batch:
        """A `collate_fn` that keeps boxes as lists. Without boxes, the default will do."""
        columns = {name: [sample[name] for sample in samples] for name in samples[0]}
        return {
            name: values if name in self._lists else default_collate(values)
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

    def __repr__(self) -> str:
        return describe(self, self.sampler, memory=self._memory)
