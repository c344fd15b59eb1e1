"""Run a program, and account for its time, memory and writes."""

import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from job import BENCH_DIR, BENCHES, FINISHED

Figures = dict[str, float]
Word = str | Path | int | float

# A measurement that takes longer has hung.
TIME_LIMIT_S = float(os.environ.get("BENCH_TIME_LIMIT", 300))


class MeasurementError(Exception):
    """One measurement went wrong. The others go on."""


def run_command(command: Sequence[Word]) -> tuple[str, Figures]:
    """Its standard output, `seconds`, `cpu_seconds`, `memory_mib` (peak) and `bytes_written`."""
    words, this = list(map(str, command)), psutil.Process()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        # Linux adds a child's counts to its parent's when it is waited for.
        written, started = this.io_counters().write_chars, time.perf_counter()
        try:
            process = subprocess.Popen(words, stdout=output, stderr=errors)
        except OSError as error:
            raise MeasurementError(error) from error
        watchdog = threading.Timer(TIME_LIMIT_S, process.kill)
        watchdog.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            watchdog.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        figures = {
            "seconds": time.perf_counter() - started,
            "cpu_seconds": usage.ru_utime + usage.ru_stime,
            # This is at least our own peak, so the driver imports nothing large.
            "memory_mib": usage.ru_maxrss / 1024,
            "bytes_written": this.io_counters().write_chars - written - output.tell(),
        }
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise MeasurementError(
                f"{errors.read()}status {process.returncode} from: {shlex.join(words)}"
            )
        return output.read(), figures


def ensure_workload(name: str) -> Path:
    """The workload's folder, written first unless an earlier call finished it."""
    if not (BENCH_DIR / name / FINISHED).exists():
        environment = {**os.environ, "BENCH_DIR": str(BENCH_DIR)}
        command = [sys.executable, "-m", "workloads", name]
        subprocess.run(command, cwd=BENCHES, env=environment, check=True)
    return BENCH_DIR / name
