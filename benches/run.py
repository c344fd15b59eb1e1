#!/usr/bin/env python3
"""Time quadrat beside its peers, and check its memory against its budget. Linux only.

Prints Markdown tables, and saves them with every raw figure in $BENCH_DIR/results. Workloads are
written on first use into $BENCH_DIR (default: quadrat-bench in the temporary folder). $QUADRAT
names the tool (default: target/release/quadrat), and $EARLIER_PACKAGE a folder with an earlier
Python package to compare `predict` with. Exits with 1 if a measurement failed.
"""

import argparse
import json
import platform
import shutil
import sys
import time
import traceback
from contextlib import closing
from dataclasses import asdict
from importlib.metadata import distributions

import psutil

from contenders import CORES
from job import BENCH_DIR, BENCHES
from quadrat_cli import QUADRAT, SCRATCH
from referee import Referee, Settings
from suites import (
    climate,
    gpu,
    growth,
    jobs,
    memory,
    polygons,
    pooled,
    remote,
    scale,
    series,
    speed,
    training,
    volumes,
    write,
)

SUITES = {
    "speed": speed.run,
    "training": training.run,
    "gpu": gpu.run,
    "memory": memory.run,
    "scale": scale.run,
    "growth": growth.run,
    "climate": climate.run,
    "series": series.run,
    "remote": remote.run,
    "volumes": volumes.run,
    "write": write.run,
    "polygons": polygons.run,
    "jobs": jobs.run,
    "pooled": pooled.run,
}
RESULTS = BENCH_DIR / "results"
PACKAGES = "albumentations h5py numpy rasterio scipy tensorstore torch torchgeo torchio xarray zarr"


def parse_arguments() -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    option = parser.add_argument
    option("suites", nargs="*", metavar="SUITE", default=list(SUITES), help="what to measure")
    option("--runs", type=int, default=3, help="the runs behind each median")
    option("--seconds", type=float, default=15, help="the length of a timed run")
    option(
        "--further-runs",
        type=int,
        default=3,
        help="speed: the most runs of the pooled, cold, 2 GiB and thread rows; 0 leaves them out",
    )
    option("--trial-seconds", type=float, default=3, help="a trial that picks a peer's settings")
    option("--memory-seconds", type=float, default=8, help="memory: the length of a run")
    option(
        "--workloads",
        nargs="+",
        choices=[*speed.TARGETS, "strips-full"],
        default=list(speed.TARGETS),
        help="speed and memory: what to read",
    )
    option("--batches", type=int, default=10_000, help="volumes: the long run on crops")
    option("--epochs", type=int, default=20, help="volumes: the long run on slices")
    option("--write-files", type=int, default=1, help="write: the files to convert and to stitch")
    option("--seeds", type=int, default=20, help="pooled: the models trained in each order")
    option(
        "--scene",
        nargs=2,
        metavar=("IMAGES", "MASKS"),
        default=[str(BENCHES.parent / "data" / layer) for layer in ("image", "mask")],
        help="pooled: what to train on",
    )
    arguments = vars(parser.parse_args())
    suites = arguments.pop("suites")

    if unknown := set(suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}: choose among {', '.join(SUITES)}")
    for name, value in arguments.items():
        if name not in ("workloads", "scene", "further_runs") and not value > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    if not shutil.which(QUADRAT):
        parser.error(f"{QUADRAT} is missing: run `make build`, or set QUADRAT")
    return suites, Settings(**arguments)


def describe_machine() -> dict[str, object]:
    installed = {package.name.lower(): package.version for package in distributions()}
    return {
        "platform": platform.platform(),
        "cores": CORES,
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
        "python": platform.python_version(),
        **{package: installed.get(package) for package in PACKAGES.split()},
    }


def run_suite(referee: Referee, name: str) -> None:
    """A failure or Ctrl-C keeps the figures and tables that were finished."""
    referee.records.clear()
    tables, started = [], time.perf_counter()
    print(f"## {name}\n", flush=True)
    try:
        for table in SUITES[name](referee):
            tables.append(table)
            print(table, end="\n\n", flush=True)
    except Exception:
        traceback.print_exc()
        referee.failures.append(f"the rest of {name}")
    finally:
        seconds = time.perf_counter() - started
        results = {
            "machine": describe_machine(),
            "settings": asdict(referee.settings),
            "seconds": seconds,
            "measurements": referee.records,
        }
        (RESULTS / f"{name}.json").write_text(json.dumps(results, indent=2) + "\n")
        (RESULTS / f"{name}.md").write_text("\n\n".join(tables) + "\n")
        print(f"Saved {RESULTS / name}.json and .md after {seconds:.0f} s", file=sys.stderr)


def main() -> None:
    suites, settings = parse_arguments()
    RESULTS.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir()
    with closing(Referee(settings)) as referee:
        for name in dict.fromkeys(suites):
            run_suite(referee, name)
    if referee.failures:
        sys.exit(f"error: these failed: {'; '.join(referee.failures)}")


if __name__ == "__main__":
    main()
