"""From a model and a dataset to maps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import combinations
from pathlib import Path
from typing import Any

import torch

from .. import _core
from .._budget import Budget
from .._data.dataset import Dataset
from .._data.stats import Stats
from .._loading.loader import Normalize, default_memory
from .._sampling.grid import GridSampler
from .._sampling.sampler import Sampler
from .._settings import to_json
from .._types import AnyPath, Batch, Blend, Bytes, Colours
from .._warn import warn
from .._writing.options import WriteOptions
from .._writing.stitcher import Stitcher
from ..errors import ConfigError
from ._fingerprint import digest, summary
from ._loader import Loader
from ._ranks import rank_and_world_size, ranks_on_this_machine
from ._stitching import stitching

ONE_MAP = (".tif", ".tiff", ".gtif", ".gtiff", ".cog", ".zarr", ".nii", ".nii.gz")


def predict(
    model: Callable[[torch.Tensor], torch.Tensor],
    dataset: Dataset,
    output: AnyPath,
    *,
    size: int | Sequence[int],
    overlap: int | Sequence[int] = 0,
    batch_size: int = 8,
    device: torch.device | str | int | None = None,
    normalize: Normalize | None = None,
    autocast: bool | torch.dtype = False,
    flips: bool = False,
    blend: Blend | None = None,
    classes: bool = False,
    threshold: float | None = None,
    colours: Colours | None = None,
    band_names: Sequence[str] | None = None,
    nodata: float | None = None,
    model_name: str | None = None,
    write: WriteOptions | None = None,
    memory: Bytes | Budget | None = None,
    threads: int | None = None,
    force: bool = False,
    progress: bool = True,
) -> list[Path]:
    """Runs a model over all of a dataset, blends its outputs into maps, and returns their paths.

    The ranks of a distributed job share the maps, and do not wait for each other. Of several maps,
    those that exist are skipped, so a rerun goes on where the last one stopped. It is an error if
    one was made by another model, from other data or with other settings. Settings that are not
    listed here are those of `quadrat.Stitcher`.

    Args:
        model: Takes a batch of the first image layer as float32, and returns the samples, any
            bands, and the window's axes. A module runs in evaluation mode.
        size: The window in pixels.
        overlap: The pixels that neighbouring windows share.
        device: Where the model wants its input; by default where its parameters are.
        normalize: As for the loader that the model was trained with.
        autocast: Runs the model under `torch.autocast`, in this type or else in the device's usual.
        flips: Averages the outputs for all mirror images of each window: 4, or 8 of a volume.
        model_name: Stands for the model when a run is resumed. By default a module's weights
            and the outputs for four fixed inputs do, unless those are random or all the same.
        memory: A `Budget` for reading and writing, or the size of one; by default the dataset's,
            or else what the batches and the cores need.
        force: Makes all maps again.
        progress: Shows a bar in a terminal or a notebook, if tqdm is installed.
    """
    if autocast not in (False, True, torch.float16, torch.bfloat16):
        raise ConfigError(f"autocast is {autocast!r}; give True, torch.float16 or torch.bfloat16")
    sampler = GridSampler(dataset, size, stride=_stride(size, overlap), pad=True)
    rank, world_size = rank_and_world_size()
    local_ranks = ranks_on_this_machine()
    threads = _core.cores(local_ranks) if threads is None else threads
    reading = {"cast": True, "valid": True, "threads": threads, "local_ranks": local_ranks}
    memory = dataset._memory if memory is None else memory
    if memory is None:
        memory = default_memory([(sampler, reading | {"batch_size": batch_size})])
    budget = memory if isinstance(memory, Budget) else Budget(memory)
    is_one_map = "{" not in str(output) and Path(output).name.lower().endswith(ONE_MAP)
    figures = normalize.to_dict() if isinstance(normalize, Stats) else normalize
    device = _device_of(model) if device is None else device

    def load(windows: Sampler) -> AbstractContextManager[Loader]:
        return _releasing(
            Loader(
                windows,
                batch_size,
                device=device,
                memory=budget,
                threads=threads,
                world_size=1,
                cast=True,
                normalize=normalize,
                valid=True,
            )
        )

    layer = _first_image(dataset)
    used = [figures, str(autocast), flips]
    name, numbers = None, None
    if model_name is not None:
        name = digest(None, to_json([model_name, *used]))
    elif not is_one_map:
        with load(sampler) as loader, closing(iter(loader)) as batches:
            like = next(batches)[layer][0].clone()
        with _evaluating(model) as run:
            numbers = summary(run, like)
        name = None if numbers is None else digest(model, to_json(used))
    with Stitcher(
        sampler,
        output,
        blend=blend,
        classes=classes,
        threshold=threshold,
        colours=colours,
        band_names=band_names,
        nodata=nodata,
        resume=not force and not is_one_map,
        model_name=name,
        model_summary=numbers,
        rank=rank,
        world_size=world_size,
        write=write,
        memory=budget,
        threads=threads,
        force=force,
    ) as stitcher:
        if stitcher.sampler is None:
            if world_size == 1:
                warn([f"{output}: is finished already; set `force` to make it again"])
            return stitcher.finish()
        with (
            load(stitcher.sampler) as loader,
            _evaluating(model) as run,
            closing(iter(loader)) as batches,
            stitching(stitcher) as add,
            _autocasting(loader.device, autocast),
        ):
            for batch in _with_bar(batches, len(loader)) if progress and rank == 0 else batches:
                images = batch.pop(layer)
                if flips:
                    add(batch, _mean_of_flips(run, images, _spatial_axes(batch, layer)))
                else:
                    add(batch, _checked(run(images)))
        return stitcher.finish()


@contextmanager
def _releasing(loader: Loader) -> Iterator[Loader]:
    try:
        yield loader
    finally:
        # A traceback that is kept, as in a notebook, would keep its part of the budget too.
        del loader._core


def _first_image(dataset: Dataset) -> str:
    layers = dataset.config["layers"]
    return next(name for name in dataset.layer_names if layers[name]["kind"] == "image")


def _stride(size: int | Sequence[int], overlap: int | Sequence[int]) -> list[int]:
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


@contextmanager
def _evaluating(model: Callable[[torch.Tensor], Any]) -> Iterator[Callable[[torch.Tensor], Any]]:
    # Ranks take different numbers of steps, so the wrapper would wait for the others for ever.
    if isinstance(model, torch.nn.parallel.DistributedDataParallel):
        model = model.module
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    modes = [(module, module.training) for module in modules]
    try:
        if isinstance(model, torch.nn.Module):
            model.eval()
        with torch.no_grad():
            yield model
    finally:
        for module, mode in modes:
            module.training = mode


def _autocasting(device: torch.device, autocast: bool | torch.dtype) -> AbstractContextManager[Any]:
    data_type = autocast if isinstance(autocast, torch.dtype) else None
    return torch.autocast(device.type, data_type) if autocast else nullcontext()


def _spatial_axes(batch: Batch, layer: str) -> int:
    return int(batch[f"{layer}_valid"].ndim) - 1 - bool(batch["meta"][0].dates.get(layer))


def _mean_of_flips(
    model: Callable[[torch.Tensor], Any], images: torch.Tensor, axes: int
) -> torch.Tensor:
    total = torch.zeros(())
    for count in range(axes + 1):
        for flipped in combinations(range(-axes, 0), count):
            outputs = _checked(model(images.flip(flipped)))
            if not outputs.is_floating_point():
                raise ConfigError(
                    f"`flips` averages scores, but the model returned {outputs.dtype}; return its "
                    "scores, and set `classes`"
                )
            wide = torch.promote_types(outputs.dtype, torch.float32)
            total = total + outputs.flip(flipped).to(wide)
    return total / float(2**axes)


def _checked(outputs: object) -> torch.Tensor:
    if not isinstance(outputs, torch.Tensor):
        raise ConfigError(
            f"the model returned {type(outputs).__name__}; wrap it so that it returns one tensor"
        )
    return outputs


def _with_bar(batches: Iterable[Batch], total: int) -> Iterable[Batch]:
    try:
        from tqdm.auto import tqdm
    except ImportError:
        return batches
    bar: Iterable[Batch] = tqdm(batches, "predicting", total, unit="batch", disable=None)
    return bar
