"""A packed climate cube in kelvin, beside xarray with xbatcher."""

from collections.abc import Iterator
from functools import partial

import page_cache
from commands import ensure_workload
from contenders import CORES, quadrat_torch
from job import BATCH_SIZE, CLIMATE_SIZE, EPOCH_LENGTH
from quadrat_cli import Job, layers, write_config
from referee import Referee, python_loader
from report import LOADER_HEADER, at_least, loader_row, markdown_table, target_table

SPEED_TARGET = 5


def run(referee: Referee) -> Iterator[str]:
    workload = ensure_workload("climate")
    config = write_config("climate", layers(image=workload / "*.nc/t2m"))
    sampling = {"size": CLIMATE_SIZE, "count": EPOCH_LENGTH}
    job = Job(config, sampling, {"batch_size": BATCH_SIZE, "cast": True})
    peer = partial(python_loader, referee.torch, "peers.xbatcher_loader", workload=workload)
    settings = {f"xbatcher, {n} workers": peer(workers=n) for n in (CORES, 2 * CORES)}
    warm = partial(page_cache.warm, workload)
    warm()
    best = referee.fastest("climate", settings)
    contenders = {"quadrat.torch": quadrat_torch(referee, job), best: settings[best]}
    results = referee.race("climate", contenders, warm)
    yield markdown_table(LOADER_HEADER, [loader_row(*each) for each in results.items()])
    ours, theirs = (figures["patches_per_s"] for figures in results.values())
    yield target_table([at_least("quadrat.torch ÷ xbatcher", ours / theirs, SPEED_TARGET)])
