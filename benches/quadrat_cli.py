"""Jobs for quadrat, and its command-line tool."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from commands import Figures, Word, run_command
from job import BATCH_SIZE, BENCH_DIR, BENCHES, EPOCH_LENGTH, PATCH_SIZE, is_split

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", BENCHES.parent / "target"))
QUADRAT = os.environ.get("QUADRAT") or str(TARGET / "release/quadrat")
# Emptied by each call of run.py: configs, splits, indexes and outputs.
SCRATCH = BENCH_DIR / "scratch"
DEFAULT_BUDGET_MIB = 512


def write_config(name: str, keys: Mapping[str, object]) -> Path:
    """Keys are dotted, such as `layers.image.paths`. JSON's values are valid in TOML."""
    path = SCRATCH / f"{name}.toml"
    lines = (f"{key} = {json.dumps(value, default=str)}\n" for key, value in keys.items())
    path.write_text("".join(lines))
    return path


def layers(**paths: object) -> dict[str, object]:
    """The keys of the layers `image` and `mask`."""
    return {
        **{f"layers.{name}.kind": name for name in paths},
        **{f"layers.{name}.paths": value for name, value in paths.items()},
    }


@dataclass(frozen=True)
class Job:
    """The same job goes to the tool and to the Python package."""

    config: Path
    # Each key is an option in Python, and with dashes a flag.
    sampling: Mapping[str, Any] = field(
        default_factory=lambda: {"size": PATCH_SIZE, "count": EPOCH_LENGTH}
    )
    loading: Mapping[str, Any] = field(default_factory=lambda: {"batch_size": BATCH_SIZE})
    split: Path | None = None

    def sampled(self, **options: object) -> "Job":
        return replace(self, sampling={**self.sampling, **options})

    def loaded(self, **options: object) -> "Job":
        return replace(self, loading={**self.loading, **options})

    def bench(self, seconds: float) -> Figures:
        command: list[Word] = [QUADRAT, "bench", "--config", self.config, "--json"]
        for key, value in {**self.sampling, **self.loading, "seconds": seconds}.items():
            command += [f"--{key.replace('_', '-')}", value]
        if self.split:
            command += ["--split", self.split, "--part", "train"]
        figures: Figures = json.loads(run_command(command)[0])
        return figures


def split(config: Path, *flags: Word) -> Figures:
    """Writes the split file beside the config."""
    output = config.with_suffix(".geojson")
    command: list[Word] = [QUADRAT, "split", "--config", config, "--size", PATCH_SIZE]
    return run_command([*command, "-o", output, "--force", *flags])[1]


@cache
def raster_job(workload: Path) -> Job:
    config = write_config(workload.name, layers(image=workload / "image", mask=workload / "mask"))
    if not is_split(workload):
        return Job(config)
    split(config)
    return Job(config, split=config.with_suffix(".geojson"))


@cache
def baseline_mib() -> float:
    """The tool's resident memory before it opens any data."""
    config = write_config("sample", layers(image=BENCHES.parent / "data/image"))
    return Job(config, {"size": 16}).bench(0.01)["baseline_mib"]
