"""The cog and many workloads behind a server on loopback that delays every request."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import page_cache
from commands import Figures, Word, ensure_workload, run_command
from contenders import quadrat_torch, rasterio, torchgeo
from fork_server import ForkServer
from job import BENCH_DIR, BENCHES, layer_files, layer_urls
from quadrat_cli import QUADRAT, SCRATCH, Job, layers, raster_job, write_config
from referee import Contender, Referee, python_loader
from report import (
    LOADER_HEADER,
    Row,
    at_least,
    at_most,
    loader_row,
    markdown_table,
    no_target,
    target_table,
)

WORKER_COUNTS = (2, 4, 8)
# The windows whose bytes are counted.
COUNTED_WINDOWS = 256
# rasteret pins an older rasterio than the other peers use, so it has an environment of its own.
RASTERET_PYTHON = os.environ.get("RASTERET_PYTHON")

LOCAL, TOOL, TORCH = "quadrat bench, local files", "quadrat bench", "quadrat.torch"
PEER_TARGETS = {"TorchGeo": 6, "rasterio": 3.5}


class Server:
    def __init__(self) -> None:
        command = [sys.executable, str(BENCHES / "range_server.py"), str(BENCH_DIR)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self.url = self.read_line()

    def read_line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def take_counts(self) -> Figures:
        """The `requests` and `bytes` since the last call."""
        print(file=self.process.stdin, flush=True)
        counts: Figures = json.loads(self.read_line())
        return counts

    def layers(self, workload: Path) -> dict[str, object]:
        return layers(**{name: layer_urls(workload, name, self.url) for name in ("image", "mask")})

    def close(self) -> None:
        self.process.communicate()


def rasteret(forks: ForkServer, workload: Path, workers: int, server: str) -> Contender:
    return python_loader(
        forks,
        "peers.rasteret_loader",
        images=layer_urls(workload, "image", server),
        masks=layer_urls(workload, "mask", server),
        local_images=layer_files(workload, "image"),
        workers=workers,
    )


def rate_tables(referee: Referee, server: Server, workload: Path) -> Iterator[str]:
    local = raster_job(workload)
    job = replace(local, config=write_config("remote", server.layers(workload)))
    contenders = {LOCAL: local.bench, TOOL: job.bench, TORCH: quadrat_torch(referee, job)}
    peers: dict[str, Callable[[int, str], Contender]] = {
        "TorchGeo": partial(torchgeo, referee, workload),
        "rasterio": partial(rasterio, referee, workload),
    }
    warm, best = partial(page_cache.warm, workload), {}
    with closing(ForkServer(["torch", "rasteret"], RASTERET_PYTHON or sys.executable)) as forks:
        if RASTERET_PYTHON:
            peers["rasteret"] = partial(rasteret, forks, workload)
        for peer, make in peers.items():
            warm()
            trials = {f"{peer}, {n} workers": make(n, server.url) for n in WORKER_COUNTS}
            best[peer] = referee.fastest("remote", trials)
            contenders[best[peer]] = trials[best[peer]]
        results = referee.race("remote", contenders, warm)
    yield markdown_table(LOADER_HEADER, [loader_row(*each) for each in results.items()])

    rates = {name: figures["patches_per_s"] for name, figures in results.items()}
    rows = [at_least(f"{TOOL}, remote ÷ local", rates[TOOL] / rates[LOCAL], 2 / 3)]
    for peer, name in best.items():
        ratio = f"{TORCH} ÷ {peer}", rates[TORCH] / rates[name]
        target = PEER_TARGETS.get(peer)
        rows.append(at_least(*ratio, target) if target else no_target(*ratio))
    yield target_table(rows)


def traffic_rows(referee: Referee, server: Server, workload: Path) -> Iterator[Row]:
    chips = SCRATCH / "chips"

    def sample(name: str, keys: dict[str, object]) -> Figures:
        config = write_config(name, {**keys, **server.layers(workload)})
        command: list[Word] = [QUADRAT, "sample", "--config", config, "--count", COUNTED_WINDOWS]
        server.take_counts()
        run_command([*command, "--format", "npy", "-o", chips, "--force"])
        return server.take_counts()

    fetched = referee.once("traffic, no cache", partial(sample, "uncached", {}))
    census = partial(referee.plain.call, "block_census:blocks_needed", workload=workload)
    needed = referee.once("traffic, needed", partial(census, windows=chips / "windows.csv"))
    yield at_most("Bytes fetched ÷ bytes of blocks needed", fetched["bytes"] / needed["bytes"], 1.2)
    yield no_target("Requests ÷ blocks needed", fetched["requests"] / needed["blocks"])

    # The index keeps headers out of the count.
    keys: dict[str, object] = {
        "index": SCRATCH / "cog-index",
        "remote.cache_dir": SCRATCH / "cache",
    }
    referee.once("traffic, cold cache", partial(sample, "cached", keys))
    again = referee.once("traffic, warm cache", partial(sample, "cached", keys))
    what = "Bytes fetched with a warm disk cache (less than any block)"
    yield at_most(what, again["bytes"], needed["smallest"] - 1)


def first_batch_rows(referee: Referee, server: Server, workload: Path) -> Iterator[Row]:
    keys = {"index": SCRATCH / "many-index", **server.layers(workload)}
    start = partial(Job(write_config("many-remote", keys)).bench, 0.01)
    page_cache.warm(workload)
    first = referee.once("many, no index", start)
    saved = referee.in_turns("many", {"saved index": start})["saved index"]
    yield at_most("many: first batch with no saved index (s)", first["first_batch_s"], 10)
    yield at_most("many: first batch with a saved index (s)", saved["first_batch_s"], 1)


def run(referee: Referee) -> Iterator[str]:
    cog, many = ensure_workload("cog"), ensure_workload("many")
    with closing(Server()) as server:
        yield from rate_tables(referee, server, cog)
        yield target_table(
            [*traffic_rows(referee, server, cog), *first_batch_rows(referee, server, many)]
        )
