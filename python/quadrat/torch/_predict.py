"""From a model and a dataset to maps, polygons or boxes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from .._budget import Budget
from .._data.dataset import Dataset
from .._data.remote import Remote
from .._loading.loader import Normalize
from .._types import AnyPath, Blend, Bytes, Colours, Size
from .._warn import warn
from .._writing.options import WriteOptions
from .._writing.stitcher import Stitcher
from ..errors import ConfigError
from ._features import is_layer, write_objects, write_polygons
from ._forward import Inputs
from ._jobs import JobRunner
from ._prediction import Prediction, with_bar
from ._ranks import rank_and_world_size, task_and_count

ONE_MAP = (".tif", ".tiff", ".gtif", ".gtiff", ".cog", ".zarr", ".nii", ".nii.gz")


def predict(
    model: Callable[..., Any],
    dataset: Dataset,
    output: AnyPath,
    *,
    size: int | Sequence[int],
    overlap: int | Sequence[int] = 0,
    batch_size: int = 8,
    device: torch.device | str | int | None = None,
    normalize: Normalize | None = None,
    inputs: Inputs | None = None,
    output_key: str | int | None = None,
    autocast: bool | torch.dtype = False,
    flips: bool = False,
    blend: Blend | None = None,
    classes: bool = False,
    boxes: bool = False,
    threshold: float | None = None,
    colours: Colours | None = None,
    band_names: Sequence[str] | None = None,
    nodata: float | None = None,
    output_scale: float | None = None,
    source_grid: bool = False,
    int8: float | None = None,
    allow_nan: bool = False,
    jobs: bool | None = None,
    job_size: Size | None = None,
    date: Any = None,
    export: AnyPath | Sequence[AnyPath] = (),
    remote: Remote | None = None,
    model_name: str | None = None,
    write: WriteOptions | None = None,
    memory: Bytes | Budget | None = None,
    threads: int | None = None,
    force: bool = False,
    progress: bool = True,
    **features: Any,
) -> list[Any]:
    """Runs a model over all of a dataset, writes its outputs, and returns their paths.

    A name that ends in `.gpkg`, `.parquet`, `.fgb` or `.geojson` gets polygons with `classes`,
    objects with `boxes`, and embeddings with an `output_scale` alone. Others are a `Stitcher`'s.

    The ranks of a distributed job share the maps, or the jobs of one Zarr map, and do not wait for
    each other. Finished ones are skipped, so a rerun goes on where the last one stopped. It is an
    error if one was made by another model, from other data or with other settings. Settings that
    are not listed here are those of `quadrat.Stitcher` and `quadrat.Jobs`.

    Args:
        model: Takes a batch of the first image layer as float32, and returns the samples, any
            bands, and the window's axes. With `output_scale` it may return samples, tokens and
            features, or a vector for each sample. A module runs in evaluation mode.
        size: The window in pixels.
        overlap: The pixels that neighbouring windows share.
        device: Where the model wants its input; by default where its parameters are.
        normalize: As for the loader that the model was trained with.
        inputs: The arrays of a batch that the model takes: a list for its arguments, a mapping
            from its keywords, or a function from the batch to its one argument.
        output_key: Which to take, if the model returns several tensors.
        autocast: Runs the model under `torch.autocast`, in this type or else in the device's usual.
        flips: Averages the outputs for all mirror images of each window: 4, or 8 of a volume.
        boxes: The model is a detector, and returns what a `quadrat.ObjectStitcher` takes.
        jobs: Cuts one Zarr map into jobs, which ranks and the tasks of a Slurm array share. By
            default it does so for several ranks, a bucket, or any setting of jobs.
        export: Files to make of the finished store: GeoTIFFs, or layers of polygons.
        model_name: Stands for the model when a run is resumed. By default a module's weights
            and the outputs for four fixed inputs do, unless those are random or all the same.
        memory: A `Budget` for reading and writing, or the size of one; by default the dataset's,
            or else what the batches and the cores need.
        force: Makes all maps again.
        progress: Shows a bar in a terminal or a notebook, if tqdm is installed.
        **features: Settings of `quadrat.polygonize`, such as `min_area` and `class_names`, or with
            `boxes` those of `quadrat.ObjectStitcher`.
    """
    prediction = Prediction(model, dataset, dict(locals()))
    rank, world_size = rank_and_world_size()
    progress = progress and rank == 0
    name = str(output).lower().rstrip("/")
    has_setting = any(it is not None for it in (job_size, date, remote)) or bool(export)
    if jobs or (jobs is None and (has_setting or name.startswith("s3://"))):
        share = task_and_count() if jobs else (rank, world_size)
        return _run_jobs(JobRunner(prediction, output, prediction.identity(), share), progress)
    if has_setting:
        raise ConfigError("job_size, date, export and remote are settings of jobs; set `jobs`")
    if boxes or is_layer(output):
        if rank == 0:
            (write_objects if boxes else write_polygons)(prediction, output, progress)
        return [Path(output)]
    if features:
        raise TypeError(f"predict() got an unexpected keyword argument {next(iter(features))!r}")

    is_one_map = "{" not in name and name.endswith(ONE_MAP)
    may_share = jobs is None and world_size > 1 and name.endswith(".zarr") and not force
    identity = prediction.identity() if model_name or may_share or not is_one_map else {}
    if is_one_map and may_share and identity:
        return _run_jobs(JobRunner(prediction, output, identity, (rank, world_size)), progress)
    with Stitcher(
        prediction.sampler,
        output,
        resume=not force and not is_one_map,
        rank=rank,
        world_size=world_size,
        **identity,
        **prediction.stitching(),
    ) as stitcher:
        if stitcher.sampler is None and world_size == 1:
            warn([f"{output}: is finished already; set `force` to make it again"])
        prediction.fill(stitcher, progress)
        return stitcher.finish()


def _run_jobs(runner: JobRunner, progress: bool) -> list[Any]:
    remaining = runner.jobs.remaining()
    for job in with_bar(remaining, len(remaining), "job") if progress else remaining:
        runner.run(job)
    runner.finish()
    return runner.paths
