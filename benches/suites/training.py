"""Augmentation, transforms, large batches and prediction."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

import page_cache
from commands import Figures, ensure_workload
from contenders import CORES, gdal_paths, quadrat_torch, torchgeo
from fork_server import ForkServer
from job import (
    ELASTIC_SIGMA,
    ELASTIC_SPACING,
    GAMMAS,
    LABEL_SIZE,
    MOST_ANGLE,
    MOST_GAIN,
    SCALES,
    TRAINING_BATCH_SIZE,
    layer_files,
)
from quadrat_cli import SCRATCH, raster_job
from referee import Contender, Referee, python_loader
from report import (
    LOADER_HEADER,
    Row,
    at_least,
    at_most,
    loader_row,
    markdown_table,
    number,
    target_table,
)
from suites.volumes import crop_job

OURS = "quadrat.torch"
# A workload, and beside our loader each other one with the least ratio of our rate to its own.
Race = tuple[Path, Contender, Mapping[str, tuple[Contender, float]]]


def turned(referee: Referee, name: str) -> Race:
    workload = ensure_workload(name)
    job, paths = raster_job(workload), gdal_paths(workload, None)
    peer = python_loader(referee.torch, "peers.albumentations_loader", workers=CORES, **paths)
    others = {"upright": (quadrat_torch(referee, job), 0.45), "Albumentations": (peer, 5)}
    return workload, quadrat_torch(referee, job.sampled(rotate=MOST_ANGLE, scale=SCALES)), others


def bent(referee: Referee) -> Race:
    workload = ensure_workload("crops")
    elastic = {"spacing": ELASTIC_SPACING, "sigma": ELASTIC_SIGMA}
    job = crop_job(workload).sampled(size=[LABEL_SIZE] * 3, elastic=elastic)
    job = job.loaded(cast=True, intensity={"gain": MOST_GAIN, "gamma": GAMMAS})
    peer = partial(python_loader, referee.torch, "peers.elastic_loader", workload=workload)
    targets = {"SciPy": 10, "TorchIO": 3}
    others = {name: (peer(library=name, workers=CORES), least) for name, least in targets.items()}
    return workload, quadrat_torch(referee, job), others


def blurred(referee: Referee) -> Race:
    workload = ensure_workload("strips")

    def with_workers(count: int) -> Contender:
        job = raster_job(workload).loaded(cast=True, transform_workers=count)
        return python_loader(referee.torch, "quadrat_torch", blurs=True, **asdict(job))

    return workload, with_workers(CORES), {"one worker": (with_workers(1), 1.7)}


def large_batches(referee: Referee) -> Race:
    workload = ensure_workload("cog")
    job = raster_job(workload).loaded(batch_size=TRAINING_BATCH_SIZE, cast=True)
    peer = torchgeo(referee, workload, batch_size=TRAINING_BATCH_SIZE)
    return workload, quadrat_torch(referee, job), {"TorchGeo": (peer, 15)}


def predictions(referee: Referee) -> dict[str, Figures]:
    workload = ensure_workload("cog")
    page_cache.warm(workload)
    paths = {"scene": layer_files(workload, "image")[0], "output": SCRATCH / "map.tif"}
    folder = os.environ.get("EARLIER_PACKAGE", "")
    with closing(ForkServer(["torch"], PYTHONPATH=folder)) as earlier:
        servers = {"this": referee.torch, **({"earlier": earlier} if folder else {})}
        calls = {
            name: partial(server.call, "prediction:time_predict", **paths)
            for name, server in servers.items()
        }
        return referee.in_turns("predict", calls)


def run(referee: Referee) -> Iterator[str]:
    races = {
        "strips, rotated and scaled": turned(referee, "strips"),
        "cog, rotated and scaled": turned(referee, "cog"),
        "crops, elastic": bent(referee),
        "strips, blurred by a transform": blurred(referee),
        f"cog, batches of {TRAINING_BATCH_SIZE}": large_batches(referee),
    }
    rows: list[Row] = []
    targets: list[Row] = []
    for label, (workload, ours, others) in races.items():
        contenders = {OURS: ours} | {name: each for name, (each, _) in others.items()}
        warm = partial(page_cache.warm, workload)
        results = referee.race(label, contenders, warm)
        rows += [[label, *loader_row(*each)] for each in results.items()]
        for name, (_, least) in others.items():
            ratio = results[OURS]["patches_per_s"] / results[name]["patches_per_s"]
            targets.append(at_least(f"{label}: ÷ {name}", ratio, least))
    yield markdown_table(["Job", *LOADER_HEADER], rows)

    results = predictions(referee)
    names = ("seconds", "cpu_seconds", "calling_share")
    yield markdown_table(
        ["`predict`", "Seconds", "CPU seconds", "Share on the calling thread"],
        [[release, *(number(own[name]) for name in names)] for release, own in results.items()],
    )
    targets.append(at_most("predict: calling thread", results["this"]["calling_share"], 0.15))
    if "earlier" in results:
        ratio = results["earlier"]["seconds"] / results["this"]["seconds"]
        targets.append(at_least("predict: ÷ earlier", ratio, 2))
    yield target_table(targets)
