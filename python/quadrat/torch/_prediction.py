"""A model's run over a dataset: its windows, its budget, and what tells the model from others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Any

import torch

from .. import _core
from .._budget import Budget
from .._data.dataset import Dataset
from .._data.stats import Stats
from .._loading.loader import default_memory
from .._sampling.grid import GridSampler
from .._sampling.sampler import Sampler
from .._settings import to_json
from .._types import Batch
from .._writing.stitcher import Stitcher
from ..errors import ConfigError
from ._fingerprint import digest, summary
from ._forward import Forward, evaluating
from ._loader import Loader
from ._ranks import ranks_on_this_machine
from ._stitching import stitching

# The settings of `predict` that are a stitcher's.
STITCHED = (
    *("blend", "classes", "threshold", "colours", "band_names", "nodata", "output_scale"),
    *("source_grid", "int8", "allow_nan", "write", "force"),
)


class Prediction:
    """`settings` has every keyword of `predict`."""

    def __init__(
        self, model: Callable[..., Any], dataset: Dataset, settings: Mapping[str, Any]
    ) -> None:
        self.model, self.settings = model, settings
        self.keep_inputs_from = dataset._core.keep_inputs_from
        autocast, size, threads = settings["autocast"], settings["size"], settings["threads"]
        if autocast not in (False, True, torch.float16, torch.bfloat16):
            raise ConfigError(
                f"autocast is {autocast!r}; give True, torch.float16 or torch.bfloat16"
            )
        self.sampler = GridSampler(
            dataset, size, stride=_stride(size, settings["overlap"]), pad=True
        )
        calling = (settings[name] for name in ("inputs", "output_key", "output_scale", "flips"))
        self.forward = Forward(model, _first_image(dataset), *calling)
        names = self.forward.names()
        local_ranks = ranks_on_this_machine()
        self._reading = {
            "batch_size": settings["batch_size"],
            "cast": True,
            "valid": True,
            "metadata": names is None or any(name.endswith(_FACTS) for name in names),
            "threads": _core.cores(local_ranks) if threads is None else threads,
        }
        memory = dataset._memory if settings["memory"] is None else settings["memory"]
        if memory is None:
            memory = default_memory([(self.sampler, self._reading | {"local_ranks": local_ranks})])
        self.budget = memory if isinstance(memory, Budget) else Budget(memory)
        self.resources = {"memory": self.budget, "threads": self._reading["threads"]}

    def stitching(self) -> dict[str, Any]:
        """The settings of its stitcher."""
        return {name: self.settings[name] for name in STITCHED} | self.resources

    def identity(self) -> dict[str, Any]:
        """The stitcher's settings that stand for the model. There are none if nothing does."""
        settings, forward = self.settings, self.forward
        normalize = settings["normalize"]
        figures = normalize.to_dict() if isinstance(normalize, Stats) else normalize
        used = [figures, str(settings["autocast"]), settings["flips"]]
        if (forward.inputs, forward.output_key) != (None, None):
            used += [forward.names(), forward.output_key]
        if settings["model_name"] is not None:
            return {"model_name": digest(None, to_json([settings["model_name"], *used]))}
        with self._loading(self.sampler) as loader, closing(iter(loader)) as batches:
            first = next(batches)
            like = {name: _ones_like(values[:1]) for name, values in first.items()}
            del first
        with evaluating(self.model):
            numbers = summary(
                lambda images: forward.once({**like, forward.layer: images}),
                like[forward.layer][0],
            )
        if numbers is None:
            return {}
        return {"model_name": digest(self.model, to_json(used)), "model_summary": numbers}

    def first_outputs(self) -> torch.Tensor:
        """Those of the first batch, which tell what kind of model it is."""
        with self.batches(self.sampler, progress=False) as batches:
            return self.forward(next(iter(batches)))

    def fill(self, stitcher: Stitcher, progress: bool) -> None:
        """Gives a stitcher all that it awaits."""
        if stitcher.sampler is None:
            return
        with self.batches(stitcher.sampler, progress) as batches, stitching(stitcher) as add:
            for batch in batches:
                outputs = self.forward(batch)
                # Its pixels would wait with it for the stitcher.
                kept = {name: batch[name] for name in ("meta", f"{self.forward.layer}_valid")}
                del batch
                add(kept, outputs)

    @contextmanager
    def batches(self, windows: Sampler, progress: bool) -> Iterator[Iterable[Batch]]:
        """The batches of some windows, while the model is set to predict."""
        with (
            self._loading(windows) as loader,
            evaluating(self.model),
            closing(iter(loader)) as batches,
            _autocasting(loader.device, self.settings["autocast"]),
        ):
            yield with_bar(batches, len(loader), "batch") if progress else batches

    @contextmanager
    def _loading(self, windows: Sampler) -> Iterator[Loader]:
        device = self.settings["device"]
        loader = Loader(
            windows,
            device=_device_of(self.model) if device is None else device,
            memory=self.budget,
            world_size=1,
            normalize=self.settings["normalize"],
            **self._reading,
        )
        try:
            yield loader
        finally:
            # A traceback that is kept, as in a notebook, would keep its part of the budget too.
            del loader._core


# How the names of the arrays of a loader's `metadata` end.
_FACTS = ("lonlat", "_days", "_date", "_gsd", "_wavelengths")


def _ones_like(values: Any) -> Any:
    return torch.ones_like(values) if isinstance(values, torch.Tensor) else values


def _first_image(dataset: Dataset) -> str:
    layers = dataset.config["layers"]
    return next(name for name in dataset.layer_names if layers[name]["kind"] == "image")


def _stride(size: int | Sequence[int], overlap: int | Sequence[int]) -> list[int]:
    if any(isinstance(side, str) for side in (size, overlap)):
        raise ConfigError(f"size is {size!r} and overlap {overlap!r}; give both in pixels")
    sides, overlaps = torch.as_tensor(size).reshape(-1), torch.as_tensor(overlap).reshape(-1)
    if len(overlaps) not in (1, len(sides)) or not ((overlaps >= 0) & (overlaps < sides)).all():
        raise ConfigError(
            f"overlap is {overlap} and size {size}; give from 0 to less than the size, "
            "as one number or one for each of its sides"
        )
    return list((sides - overlaps).tolist())


def _device_of(model: object) -> torch.device | None:
    parameters = model.parameters() if isinstance(model, torch.nn.Module) else ()
    return next((parameter.device for parameter in parameters), None)


def _autocasting(device: torch.device, autocast: bool | torch.dtype) -> AbstractContextManager[Any]:
    data_type = autocast if isinstance(autocast, torch.dtype) else None
    return torch.autocast(device.type, data_type) if autocast else nullcontext()


def with_bar(items: Iterable[Any], total: int, unit: str) -> Iterable[Any]:
    try:
        from tqdm.auto import tqdm
    except ImportError:
        return items
    bar: Iterable[Any] = tqdm(items, "predicting", total, unit=unit, disable=None)
    return bar
