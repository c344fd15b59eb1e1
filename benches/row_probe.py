"""The ceiling on striped files: what row_probe.c fetches without being a loader."""

import os
from functools import cache
from pathlib import Path

from commands import Figures, Word, run_command
from contenders import CORES
from job import BENCHES, PATCH_SIZE, STRIP_WIDTH, layer_files
from quadrat_cli import SCRATCH

METHODS = ("io_uring", "pread", "mmap-release", "mmap")


@cache
def program() -> Path:
    path, compiler = SCRATCH / "row_probe", os.environ.get("CC", "cc")
    run_command([compiler, "-O2", "-pthread", BENCHES / "row_probe.c", "-o", path])
    return path


def fetch_rows(workload: Path, method: str, seconds: float) -> Figures:
    pairs = zip(layer_files(workload, "image"), layer_files(workload, "mask"), strict=True)
    command: list[Word] = [program(), method, seconds, CORES, STRIP_WIDTH, PATCH_SIZE]
    rate, figures = run_command([*command, *(path for pair in pairs for path in pair)])
    return {"patches_per_s": float(rate), "memory_mib": figures["memory_mib"]}
