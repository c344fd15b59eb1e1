"""The Python loaders of image and mask patches."""

import os
from dataclasses import asdict
from pathlib import Path

from job import is_split, layer_files, layer_urls
from quadrat_cli import Job
from referee import Contender, Referee, python_loader

CORES = len(os.sched_getaffinity(0))


def quadrat_torch(referee: Referee, job: Job) -> Contender:
    return python_loader(referee.torch, "quadrat_torch", **asdict(job))


def gdal_paths(workload: Path, server: str | None) -> dict[str, list[str]]:
    def paths(layer: str) -> list[str]:
        if server is None:
            return list(map(str, layer_files(workload, layer)))
        return [f"/vsicurl/{url}" for url in layer_urls(workload, layer, server)]

    return {"images": paths("image"), "masks": paths("mask")}


def torchgeo(
    referee: Referee,
    workload: Path,
    workers: int = CORES,
    server: str | None = None,
    **options: object,
) -> Contender:
    arguments = {**gdal_paths(workload, server), "workers": workers, "split": is_split(workload)}
    return python_loader(referee.torch, "peers.torchgeo_loader", **arguments, **options)


def rasterio(
    referee: Referee,
    workload: Path,
    workers: int = CORES,
    server: str | None = None,
    aligned: bool = False,
) -> Contender:
    arguments = {**gdal_paths(workload, server), "workers": workers, "aligned": aligned}
    return python_loader(referee.torch, "peers.rasterio_loader", **arguments)
