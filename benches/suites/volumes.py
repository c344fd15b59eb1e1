"""Zarr crops and HDF5 slices, beside the usual libraries, and memory over a long run."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

import page_cache
from commands import Figures, Word, ensure_workload
from contenders import CORES, quadrat_torch
from job import EPOCH_LENGTH, KSPACE_SHAPE, LABEL_SIZE, RAW_SIZE, VOLUME_BATCH_SIZE, VOLUME_COUNT
from quadrat_cli import DEFAULT_BUDGET_MIB, Job, write_config
from referee import Contender, Referee, python_loader
from report import (
    LOADER_HEADER,
    Row,
    at_least,
    loader_row,
    markdown_table,
    memory_limit_mib,
    no_target,
    number,
    target_table,
    verdict,
)

TOOL, TORCH = "quadrat bench", "quadrat.torch"
SPEED_TARGET = 2
LONG_RUN_THREADS = 20
# Flat means that the last quarter of a run peaks no higher than the second, give or take this.
FLAT_MIB = 16
SLICE_COUNT = VOLUME_COUNT * KSPACE_SHAPE[0]

# For each peer, the settings among which a trial chooses.
Peers = Mapping[str, Mapping[str, Contender]]


def crop_job(workload: Path) -> Job:
    keys = {
        "manifest": workload / "manifest.csv",
        "layers.image.kind": "image",
        "layers.image.size": ",".join([str(RAW_SIZE)] * 3),
        "layers.mask.kind": "mask",
    }
    sampling: dict[str, Word] = {"size": ",".join([str(LABEL_SIZE)] * 3), "count": EPOCH_LENGTH}
    return Job(write_config("crops", keys), sampling, {"batch_size": VOLUME_BATCH_SIZE})


def slice_job(workload: Path) -> Job:
    keys = {
        "manifest": workload / "manifest.csv",
        "layers.image.kind": "image",
        "layers.image.axes": "zcyx",
        "layers.target.kind": "image",
        "layers.target.axes": "zyx",
    }
    sampling: dict[str, Word] = {"size": "1,all,all", "count": SLICE_COUNT}
    return Job(write_config("slices", keys), sampling, {"batch_size": VOLUME_BATCH_SIZE})


def crop_peers(referee: Referee, workload: Path) -> Peers:
    peer = partial(python_loader, referee.torch, "peers.zarr_loader", workload=workload)
    return {
        "TensorStore": {
            f"{n} workers, {mib} MiB cache": peer(library="TensorStore", workers=n, cache_mib=mib)
            for n in (0, CORES)
            for mib in (0, 1200)
        },
        "zarr-python": {
            f"{n} workers": peer(library="zarr-python", workers=n) for n in (CORES, 2 * CORES)
        },
    }


def slice_peers(referee: Referee, workload: Path) -> Peers:
    peer = partial(python_loader, referee.torch, "peers.h5py_loader", workload=workload)
    return {
        name: {f"{n} workers": peer(recycled=recycled, workers=n) for n in (0, CORES, 2 * CORES)}
        for name, recycled in (("h5py recycled", True), ("h5py collated", False))
    }


def race(referee: Referee, workload: Path, job: Job, peers: Peers) -> dict[str, Figures]:
    contenders = {TOOL: job.bench, TORCH: quadrat_torch(referee, job)}
    warm = partial(page_cache.warm, workload)
    for peer, settings in peers.items():
        warm()
        best = referee.fastest(f"{workload.name}, {peer}", settings)
        contenders[f"{peer}, {best}"] = settings[best]
    return referee.race(workload.name, contenders, warm)


def ratio_rows(workload: str, results: dict[str, Figures]) -> Iterator[Row]:
    rates = {name: figures["patches_per_s"] for name, figures in results.items()}
    peers = [name for name in rates if name not in (TOOL, TORCH)]
    for place, peer in enumerate(sorted(peers, key=lambda name: -rates[name])):
        ratio = f"{workload}: {TORCH} ÷ {peer.split(',')[0]}", rates[TORCH] / rates[peer]
        yield no_target(*ratio) if place else at_least(*ratio, SPEED_TARGET)


def long_run_row(referee: Referee, workload: Path, job: Job, batches: int, index_mib: float) -> Row:
    page_cache.warm(workload)
    # The default budget would grow with the threads.
    job = job.loaded(threads=LONG_RUN_THREADS, memory=f"{DEFAULT_BUDGET_MIB}MiB")
    arguments = {**asdict(job), "batches": batches}
    figures = referee.once(
        f"{workload.name}, long run",
        partial(referee.plain.call, "quadrat_python:watch_memory", **arguments),
    )
    limit_mib = memory_limit_mib(figures["baseline_mib"], DEFAULT_BUDGET_MIB, index_mib)
    quarters = [figures[f"quarter_{quarter}_mib"] for quarter in (1, 2, 3, 4)]
    return [
        workload.name,
        f"{batches:,} of {job.loading['batch_size']}",
        ", ".join(number(mib, 0) for mib in quarters),
        verdict(quarters[1] + FLAT_MIB - quarters[3]),
        number(figures["memory_mib"], 0),
        number(limit_mib, 0),
        verdict(limit_mib - figures["memory_mib"]),
    ]


def run(referee: Referee) -> Iterator[str]:
    crops, slices = ensure_workload("crops"), ensure_workload("slices")
    results = {
        crops: race(referee, crops, crop_job(crops), crop_peers(referee, crops)),
        slices: race(referee, slices, slice_job(slices), slice_peers(referee, slices)),
    }
    yield markdown_table(
        ["Workload", *LOADER_HEADER],
        [[path.name, *loader_row(*each)] for path in results for each in results[path].items()],
    )
    yield target_table(row for path in results for row in ratio_rows(path.name, results[path]))

    settings = referee.settings
    long_runs = {
        crops: (crop_job(crops).loaded(batch_size=1), settings.batches),
        slices: (slice_job(slices), settings.epochs * SLICE_COUNT // VOLUME_BATCH_SIZE),
    }
    sizes = ["Each quarter's peak (MiB)", "Flat", "Peak (MiB)", "Limit (MiB)", "Within limit"]
    yield markdown_table(
        ["Workload", "Batches", *sizes],
        [
            long_run_row(referee, path, job, batches, results[path][TOOL]["index_mib"])
            for path, (job, batches) in long_runs.items()
        ],
    )
