"""The loader, with tensors."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import torch

from .. import _core
from .._budget import Budget
from .._loading import loader as _loader
from .._loading.batches import Batches
from .._sampling.sampler import Sampler, core_of
from .._types import Batch, Bytes
from ..errors import ConfigError, Error
from ._device import Cuda, Device
from ._formats import Format, Formatter
from ._ignore import NO_LABEL
from ._ranks import rank_and_world_size, ranks_on_this_machine
from ._trainer import Use, use_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Loader(_loader.Loader):
    """A `quadrat.Loader` that yields tensors. It takes the place of a `DataLoader`.

    Unless they are given, rank and world size are those of Lightning's strategy,
    `torch.distributed`, `torchrun` or `srun`. The default threads are divided among a machine's
    ranks. A `transform` gets and returns tensors.

    Under Lightning it keeps up with the trainer's epoch, unless you call `set_epoch`. In validation
    and test it has the same windows every time, and gives each label `once`.

    Args:
        device: Where batches are delivered. Each is copied by another thread while the one before
            is in use, and is cast on the device. For CUDA the loader's own buffers are pinned.
        format: Gives batches the keys and shapes that TorchGeo's or TerraTorch's tasks expect.
            They are then cast, unless `cast` is false.
    """

    # Lightning reads this from any loader that has a `sampler`.
    batch_sampler = None
    _format: Formatter | None = None

    def __init__(
        self,
        sampler: Sampler,
        batch_size: int = 1,
        *,
        device: torch.device | str | int | None = None,
        format: Format | None = None,
        memory: Bytes | Budget | None = None,
        budget: Budget | None = None,
        threads: int | None = None,
        max_open_files: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        local_ranks: int | None = None,
        drop_last: bool | None = None,
        **options: Unpack[_loader.SampleOptions],
    ) -> None:
        self.device = torch.device("cpu" if device is None else device)
        if self.device.type == "cuda" and not torch.cuda.is_available():
            raise ConfigError(f"device is {device}, but PyTorch finds no GPU; leave it out")
        if format is not None:
            core_of(sampler)
            self._format = Formatter(format, sampler.dataset)
            options.setdefault("cast", True)
        self._for_lightning: dict[str, Any] | None = None
        self._chosen_epoch: int | None = None
        self._is_for_scores = False
        self._must_be_labelled: list[str] = []
        super().__init__(
            sampler,
            batch_size,
            memory=memory,
            budget=budget,
            threads=threads,
            max_open_files=max_open_files,
            rank=rank,
            world_size=world_size,
            local_ranks=local_ranks,
            drop_last=drop_last,
            **options,
        )

    def _resolved(self) -> dict[str, Any]:
        self._place = rank, world_size = rank_and_world_size()
        settings = self._for_lightning or self._settings
        # A world of one, as in a validation that rank 0 runs alone, has no other rank.
        if self._settings.get("world_size") == 1:
            settings = settings | {"rank": self._settings.get("rank", 0)}
        found = {"rank": rank, "world_size": world_size, "local_ranks": ranks_on_this_machine()}
        return {"threads": _core.cores((found | settings)["local_ranks"])} | found | settings

    def _follow(self, use: Use | None) -> None:
        """A script makes its loaders before Lightning starts the ranks and puts them to use."""
        if self._format and (task := use and getattr(use.trainer, "lightning_module", None)):
            self._format.task = frozenset(kind.__name__ for kind in type(task).__mro__)
        built = self._for_lightning or self._settings
        wanted = use.settings(self.sampler, use.ranks() | self._settings) if use else self._settings
        is_strict = use is not None and use.would_count_no_label(wanted)
        layers = self.sampler.dataset.config["layers"] if is_strict else {}
        self._must_be_labelled = [name for name in layers if layers[name]["kind"] == "mask"]
        if (built, self._place) == (wanted, rank_and_world_size()):
            return
        state, epoch = self.state_dict(), self.epoch
        # Its share of a common budget must be free for the new one.
        self._make_way()
        del self._core
        try:
            self._for_lightning = wanted
            self._build()
        except Error:
            self._for_lightning = built
            self._build()
            self._seek(state, epoch)
            raise
        self._seek(state, epoch)

    def _converted(self, batch: Batch) -> Batch:
        for name in self._must_be_labelled:
            if batch[name].dtype.kind == "i" and (batch[name] == NO_LABEL).any():
                raise ConfigError(
                    f"layer `{name}` holds {NO_LABEL} where there is no label or no image, and the "
                    "task has no `ignore_index` to leave that out; give it one, skip such windows "
                    "with `min_valid`, or set `no_label` to the value that your step leaves out"
                )
        tensors = {name: it if name == "meta" else _tensors(it) for name, it in batch.items()}
        return super()._converted(tensors)

    def _has_device(self) -> bool:
        return self.device.type != "cpu"

    def _device(self) -> Device | None:
        if not self._has_device():
            return None
        casts = {} if self.transform else json.loads(self._core.casts_left())
        kind = Cuda if self.device.type == "cuda" else Device
        return kind(self.device, casts, self._built.get("valid", False))

    def _formatter(self) -> Formatter | None:
        return self._format

    def _stack(self, values: list[Any]) -> Any:
        return torch.utils.data.default_collate(values)

    def __iter__(self) -> Batches:
        use = use_of(self)
        self._follow(use)
        if use and use.stage == "train":
            return cast(Batches, self._train(use.trainer))
        if self._is_for_scores or (use and use.stage == "score"):
            self._core.set_epoch(self._chosen_epoch or 0)
        return super().__iter__()

    def _train(self, trainer: Any) -> Iterator[Batch]:
        # A generator, as Lightning makes iterators that it never uses, and a resumed trainer knows
        # its epoch only when it wants the first batch.
        if self._chosen_epoch is None and self.epoch < trainer.current_epoch:
            self._core.set_epoch(trainer.current_epoch)
        yield from super().__iter__()

    def __len__(self) -> int:
        # A hook may ask in the middle of one of Lightning's epochs.
        if (use := use_of(self)) or self._place != rank_and_world_size():
            self._follow(use)
        return super().__len__()

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._chosen_epoch = epoch


def _tensors(values: Any) -> Any:
    return [_tensors(it) for it in values] if isinstance(values, list) else torch.from_numpy(values)
