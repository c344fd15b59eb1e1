"""quadrat beside TorchGeo and rasterio on local files."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import page_cache
import row_probe
from commands import Figures, ensure_workload, run_command
from contenders import quadrat_torch, rasterio, torchgeo
from quadrat_cli import raster_job
from referee import Contender, Referee
from report import (
    LOADER_HEADER,
    Row,
    at_least,
    at_most,
    loader_row,
    markdown_table,
    no_target,
    number,
    target_table,
)

TOOL, TORCH, TORCHGEO, RASTERIO = "quadrat bench", "quadrat.torch", "TorchGeo", "rasterio"
POOLED, ALIGNED = f"{TORCH} pooled", f"{RASTERIO} aligned"
ROOMY, ONE_THREAD, TWO_THREADS = f"{TORCH} 2 GiB", f"{TOOL} 1 thread", f"{TOOL} 2 threads"
PROBES = {f"probe, {method}": method for method in row_probe.METHODS}
# The fastest of them that keeps resident memory fixed.
CEILING = "probe, io_uring"

# For each workload, the least ratio of the first loader's rate to the second's.
TARGETS: dict[str, dict[tuple[str, str], float]] = {
    "strips": {
        (TOOL, TORCHGEO): 40,
        (TOOL, RASTERIO): 3,
        (TORCH, TORCHGEO): 65,
        (TORCH, RASTERIO): 5.5,
        (f"{TORCH} cold", f"{TORCHGEO} cold"): 10,
        (f"{TORCH} cold", f"{RASTERIO} cold"): 5,
    },
    "cog": {
        (TOOL, TORCHGEO): 2.5,
        (TOOL, RASTERIO): 1,
        (TORCH, TORCHGEO): 4.5,
        (TORCH, RASTERIO): 2,
        (POOLED, TORCHGEO): 12,
        (POOLED, ALIGNED): 3,
        (TWO_THREADS, ONE_THREAD): 1.8,
    },
    "many": {
        (TOOL, TORCHGEO): 6,
        (TOOL, RASTERIO): 1.2,
        (TORCH, TORCHGEO): 12,
        (TORCH, RASTERIO): 2,
        (POOLED, TORCHGEO): 35,
        (POOLED, ALIGNED): 5,
    },
    "warp": {(TOOL, TORCHGEO): 6, (TORCH, TORCHGEO): 10, (ROOMY, RASTERIO): 2},
}
TORCH_SHARE = 0.9
FIRST_BATCH_SHARE = 0.1
IMPORT_LIMIT_S = 0.3


def measure(referee: Referee, workload: Path) -> dict[str, Figures]:
    job = raster_job(workload)
    main: dict[str, Contender] = {
        TOOL: job.bench,
        TORCH: quadrat_torch(referee, job),
        TORCHGEO: torchgeo(referee, workload),
        RASTERIO: rasterio(referee, workload),
    }
    variants: dict[str, Contender] = {
        POOLED: quadrat_torch(referee, job.sampled(order="pooled")),
        ALIGNED: rasterio(referee, workload, aligned=True),
        ROOMY: quadrat_torch(referee, job.loaded(memory="2GiB")),
        ONE_THREAD: job.loaded(threads=1).bench,
        TWO_THREADS: job.loaded(threads=2).bench,
    }
    probes = PROBES if workload.name == "strips" else {}
    variants |= {name: partial(row_probe.fetch_rows, workload, how) for name, how in probes.items()}
    warm, evict = partial(page_cache.warm, workload), partial(page_cache.evict, workload)
    on_offer = {name: referee.timed(each, warm) for name, each in (main | variants).items()}
    on_offer |= {f"{name} cold": referee.timed(each, evict) for name, each in main.items()}

    compared = {*probes, *(name for pair in TARGETS.get(workload.name, {}) for name in pair)}
    always = [*main, *({CEILING} & compared)]
    further = [name for name in on_offer if name in compared and name not in always]
    measurements = {name: on_offer[name] for name in (*always, *further)}
    return referee.in_turns(workload.name, measurements, further)


def target_rows(workload: str, results: dict[str, Figures]) -> Iterator[Row]:
    targets = {**TARGETS.get(workload, {}), (TORCH, TOOL): TORCH_SHARE}
    for (ours, theirs), target in targets.items():
        if ours in results:
            ratio = results[ours]["patches_per_s"] / results[theirs]["patches_per_s"]
            yield at_least(f"{workload}: {ours} ÷ {theirs}", ratio, target)
    if CEILING in results:
        ratio = results[TORCH]["patches_per_s"] / results[CEILING]["patches_per_s"]
        yield no_target(f"{workload}: {TORCH} ÷ {CEILING}", ratio)
    share = results[TOOL]["first_batch_s"] / results[TORCHGEO]["first_batch_s"]
    yield at_most(f"{workload}: first batch, {TOOL} ÷ {TORCHGEO}", share, FIRST_BATCH_SHARE)


def probe_table(results: dict[str, Figures]) -> str:
    def row(name: str) -> Row:
        rate, memory = results[name]["patches_per_s"], results[name]["memory_mib"]
        return [PROBES[name], number(rate, 0), number(rate / theirs), number(memory, 0)]

    theirs = results[TORCHGEO]["patches_per_s"]
    header = ["Probe", "Windows/s", f"÷ {TORCHGEO}", "Peak resident (MiB)"]
    return markdown_table(header, [row(name) for name in PROBES if name in results])


def time_import() -> Figures:
    clock = "__import__('time').perf_counter()"
    script = f"started = {clock}; import quadrat; print({clock} - started)"
    return {"seconds": float(run_command([sys.executable, "-c", script])[0])}


def run(referee: Referee) -> Iterator[str]:
    results = {name: measure(referee, ensure_workload(name)) for name in referee.settings.workloads}
    importing = referee.in_turns("import", {"quadrat": time_import})["quadrat"]
    yield markdown_table(
        ["Workload", *LOADER_HEADER],
        [
            [name, *loader_row(*each)]
            for name in results
            for each in results[name].items()
            if each[0] not in PROBES
        ],
    )
    if "strips" in results:
        yield probe_table(results["strips"])
    rows = [row for each in results.items() for row in target_rows(*each)]
    yield target_table(
        [*rows, at_most("`import quadrat` (s)", importing["seconds"], IMPORT_LIMIT_S)]
    )
