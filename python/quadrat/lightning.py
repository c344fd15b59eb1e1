"""A ready data module for Lightning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lightning.pytorch import LightningDataModule

from . import _core
from ._budget import Budget
from ._loading.loader import TRANSFORM_OPTIONS, SampleOptions, default_memory
from ._sampling.sampler import Sampler
from ._settings import describe, given
from ._types import Bytes
from .errors import ConfigError
from .torch import Loader
from .torch._formats import Format
from .torch._trainer import Stage, Use

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["DataModule"]

_AUGMENTATIONS = ("flips", "turns", "intensity", *TRANSFORM_OPTIONS)
_STAGES: dict[str, Stage] = {
    "train": "train",
    "val": "score",
    "test": "score",
    "predict": "predict",
}


class DataModule(LightningDataModule):
    """Loaders for each stage, inside one budget for each process.

    The loaders shard themselves, so Lightning adds no distributed sampler, and a checkpoint holds
    the place in the epoch. Images are float32 and classes int64 unless `cast` is false. A pixel
    with no label or no image holds the task's `ignore_index`, or else -100.

    Validation and test have the same windows every time, and give each label `once`: where a pixel
    comes again or is padding, masks hold the task's `ignore_index`. A task that lacks one is
    refused, unless `ignore` names the value that it leaves out, or it weighs pixels by `counted`.

    Args:
        train: The sampler to train on.
        val: The sampler to validate on. A random one gives the windows of its first epoch.
        test: The sampler to test on.
        predict: The sampler to predict on.
        batch_size: The samples in a batch, for each rank.
        memory: A `Budget`, or the size of one; by default the dataset's, or else what the batches
            and the cores need.
        threads: The most threads of a loader; by default this rank's share of the cores.
        max_open_files: The most files that the budget keeps open.
        drop_last: As for `quadrat.Loader`, in training.
        format: Gives batches the keys and shapes that TorchGeo's or TerraTorch's tasks expect.
        evaluation: Settings that differ outside training, such as `{"counted": True}`.
        **options: Those of `quadrat.Loader`. `flips`, `turns`, `intensity` and `transform` apply
            to training.
    """

    _format: Format | None = None

    def __init__(
        self,
        train: Sampler | None = None,
        val: Sampler | None = None,
        test: Sampler | None = None,
        predict: Sampler | None = None,
        *,
        batch_size: int = 1,
        memory: Bytes | Budget | None = None,
        threads: int | None = None,
        max_open_files: int | None = None,
        drop_last: bool | None = None,
        format: Format | None = None,
        evaluation: SampleOptions | None = None,
        **options: Unpack[SampleOptions],
    ) -> None:
        super().__init__()
        stages = {"train": train, "val": val, "test": test, "predict": predict}
        self.samplers = {stage: sampler for stage, sampler in stages.items() if sampler is not None}
        if not self.samplers or not all(isinstance(s, Sampler) for s in self.samplers.values()):
            raise ConfigError(
                "give a sampler, such as a RandomSampler, for each stage that is to run"
            )
        _core.check_classes([(stage, own.dataset._core) for stage, own in self.samplers.items()])
        if memory is None:
            memory = next(iter(self.samplers.values())).dataset._memory
        if memory is not None and not isinstance(memory, Budget):
            memory = Budget(memory, max_open_files=max_open_files)
        elif memory is not None and max_open_files is not None:
            raise ConfigError("a shared budget sets max_open_files itself; give that to it")
        self._budget, self._max_open_files = memory, max_open_files
        self.batch_size, self._format = batch_size, format
        common = {"cast": True, "threads": threads, **options}
        plain = {name: value for name, value in common.items() if name not in _AUGMENTATIONS}
        self._training: dict[str, Any] = {**common, "drop_last": drop_last}
        self._evaluation: dict[str, Any] = {**plain, **(evaluation or {})}
        self._loaders: dict[str, tuple[dict[str, Any], Loader]] = {}
        self._state: Mapping[str, Any] | None = None

    @property
    def budget(self) -> Budget:
        """That of all its loaders. By default its size is chosen when it is first needed."""
        if self._budget is None:
            memory = default_memory((own, self._options(it)) for it, own in self.samplers.items())
            self._budget = Budget(memory, max_open_files=self._max_open_files)
        return self._budget

    def _options(self, stage: str) -> dict[str, Any]:
        ranks = self.trainer.num_devices if self.trainer else None
        options = self._training if stage == "train" else self._evaluation
        return given(options | {"batch_size": self.batch_size, "local_ranks": ranks})

    def _loader(self, stage: str) -> Loader:
        if stage not in self.samplers:
            raise ConfigError(f"the data module has no `{stage}` sampler; give it one")
        use = Use(self.trainer, _STAGES[stage])
        options = use.settings(self.samplers[stage], self._options(stage) | use.ranks())
        # Lightning asks again while it holds the old loader, and two would take twice the memory.
        if stage not in self._loaders or self._loaders[stage][0] != options:
            self._loaders.pop(stage, None)
            loader = Loader(
                self.samplers[stage], budget=self.budget, format=self._format, **options
            )
            loader._is_for_scores = use.stage == "score"
            self._loaders[stage] = (options, loader)
        return self._loaders[stage][1]

    def train_dataloader(self) -> Loader:
        loader = self._loader("train")
        if self._state is not None:
            loader.load_state_dict(self._state)
            self._state = None
        elif self.trainer:
            # It catches up with this trainer, whatever another one has read.
            loader._core.set_epoch(0)
        return loader

    def val_dataloader(self) -> Loader | list[Loader]:
        return self._loader("val") if "val" in self.samplers else []

    def test_dataloader(self) -> Loader:
        return self._loader("test")

    def predict_dataloader(self) -> Loader:
        return self._loader("predict")

    def state_dict(self) -> dict[str, Any]:
        if self._state is None and "train" in self._loaders:
            return self._loaders["train"][1].state_dict()
        return dict(self._state or {})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._state = state_dict or None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaders": {}, "_state": self.state_dict() or None}

    def __repr__(self) -> str:
        return describe(self, **self.samplers, batch_size=self.batch_size, budget=self._budget)

    __str__ = __repr__
