"""Many cores and a GPU. Each half is left out on a machine that lacks what it needs."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import page_cache
from commands import ensure_workload
from contenders import CORES, gdal_paths
from job import TRAINING_BATCH_SIZE, is_split
from quadrat_cli import raster_job
from referee import Contender, Referee
from report import Row, at_least, markdown_table, number, target_table

WORKLOADS = ("strips", "cog")
THREADS, THREADS_TARGET = 16, 11
GPU_TARGET = 0.9
OURS, ON_DEVICE = "quadrat.torch", "one batch on the device"


def rates(referee: Referee, workload: Path, contenders: dict[str, Contender]) -> dict[str, float]:
    warm = partial(page_cache.warm, workload)
    results = referee.race(workload.name, contenders, warm)
    return {name: figures["patches_per_s"] for name, figures in results.items()}


def by_threads(workload: Path) -> dict[str, Contender]:
    job = raster_job(workload).loaded(batch_size=TRAINING_BATCH_SIZE)
    return {f"threads={count}": job.loaded(threads=count).bench for count in (1, 2, 4, 8, THREADS)}


def trainers(referee: Referee, workload: Path, device: str = "cuda") -> dict[str, Contender]:
    def trainer(loader: str, repeats: bool = False, **arguments: object) -> Contender:
        train = partial(referee.torch.call, "unet_training:time_training", device=device)
        return lambda seconds: train(
            loader=loader, seconds=seconds, arguments=arguments, repeats=repeats
        )

    job = raster_job(workload).loaded(batch_size=TRAINING_BATCH_SIZE, cast=True, device=device)
    peer: dict[str, Any] = {"workers": THREADS, "batch_size": TRAINING_BATCH_SIZE, "pins": True}
    peer |= gdal_paths(workload, None)
    return {
        ON_DEVICE: trainer("quadrat_torch", repeats=True, **asdict(job)),
        OURS: trainer("quadrat_torch", **asdict(job)),
        "rasterio": trainer("peers.rasterio_loader", **peer),
        "TorchGeo": trainer("peers.torchgeo_loader", split=is_split(workload), **peer),
    }


def run(referee: Referee) -> Iterator[str]:
    has_cores = CORES >= THREADS
    has_gpu = referee.torch.call("unet_training:count_gpus")["gpus"] > 0
    if not has_cores:
        yield f"Scaling is not measured: it needs {THREADS} cores, and there are {CORES}."
    if not has_gpu:
        yield "Training is not measured: PyTorch finds no GPU."
    rows: list[Row] = []
    targets: list[Row] = []
    for name in WORKLOADS:
        found: dict[str, float] = {}
        if has_cores:
            found |= rates(referee, ensure_workload(name), by_threads(ensure_workload(name)))
            ratio = found[f"threads={THREADS}"] / found["threads=1"]
            targets.append(at_least(f"{name}: {THREADS} threads ÷ 1", ratio, THREADS_TARGET))
        if has_gpu:
            found |= rates(referee, ensure_workload(name), trainers(referee, ensure_workload(name)))
            ratio = found[OURS] / found[ON_DEVICE]
            targets.append(at_least(f"{name}: {OURS} ÷ {ON_DEVICE}", ratio, GPU_TARGET))
        rows += [[name, job, number(rate, 0)] for job, rate in found.items()]
    if rows:
        yield markdown_table(["Workload", "Job", "Samples/s"], rows)
        yield target_table(targets)
