"""Time and memory with each dimension of a job at one and at ten times its size."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from commands import Figures, Word, ensure_workload, run_command
from job import DATE_COUNTS, HOURLY_STEPS, OVERLAP_COUNTS, POLYGON_COUNTS, ROW_COUNTS
from quadrat_cli import QUADRAT, layers, write_config
from referee import Referee
from report import at_most, markdown_table, number, target_table, verdict

# Ten times the job may cost this much more, which allows for sorting and for colder caches.
MOST_GROWTH = 15
OPEN_LIMIT_S, SPLIT_LIMIT_S = 5, 3
DATED = {"layers.image.pattern": r"_(?<date>\d{8})"}


@dataclass(frozen=True)
class Dimension:
    counts: Sequence[int]
    keys: Callable[[int], Mapping[str, object]]
    # The flags of `quadrat split`.
    split: Callable[[int], Sequence[Word]] = lambda _: ()


def dated(count: int) -> dict[str, object]:
    return layers(image=ensure_workload("dates") / str(count)) | DATED


def overlapping(overlap: str, count: int) -> dict[str, object]:
    folder = ensure_workload("overlaps") / str(count)
    return layers(image=folder / "image", mask=folder / "mask") | {"overlap": overlap}


def rows(count: int) -> dict[str, object]:
    kinds = {f"layers.{name}.kind": name for name in ("image", "mask")}
    return {"manifest": ensure_workload("rows") / f"{count}.csv", **kinds}


def features(count: int) -> dict[str, object]:
    labels = ensure_workload("polygons") / f"{count}.gpkg"
    keys = layers(image=ensure_workload("cog") / "image", mask=labels)
    return keys | {"layers.mask.class_field": "class"}


def steps(count: int) -> dict[str, object]:
    return layers(image=ensure_workload("hours") / f"{count}.zarr")


DIMENSIONS = {
    "files": Dimension(
        (10_000, 100_000), lambda count: layers(image=ensure_workload(f"files-{count}") / "image")
    ),
    "dates": Dimension(DATE_COUNTS, dated),
    "stacked dates": Dimension(DATE_COUNTS, lambda n: dated(n) | {"layers.image.dates": n // 4}),
    "steps": Dimension(HOURLY_STEPS, steps),
    "stacked steps": Dimension(HOURLY_STEPS, lambda n: steps(n) | {"layers.image.dates": 4}),
    "rows": Dimension(ROW_COUNTS, rows),
    "features": Dimension(POLYGON_COUNTS[1:], features),
    "cells": Dimension(
        (16_000, 160_000),
        lambda _: layers(image=ensure_workload("cog") / "image"),
        lambda count: ("--cell-size", f"{round(21_960 / count**0.5)}px"),
    ),
    "files in a mosaic": Dimension(OVERLAP_COUNTS, partial(overlapping, "mosaic")),
    "separate files": Dimension(OVERLAP_COUNTS, partial(overlapping, "separate")),
}


def timed(command: Sequence[Word], config: Path) -> Figures:
    return run_command([QUADRAT, *command, "--config", config])[1]


def measure(referee: Referee, name: str, dimension: Dimension, count: int) -> dict[str, Figures]:
    config = write_config(f"{name}-{count}", dimension.keys(count))
    output = config.with_suffix(".geojson")
    commands: dict[str, Sequence[Word]] = {
        "info": ["info"],
        "split": ["split", "--size", 4, "-o", output, "--force", *dimension.split(count)],
        "first batch": ["bench", "--size", 4, "--batch-size", 4, "--seconds", 0.01],
    }
    measurements = {job: partial(timed, command, config) for job, command in commands.items()}
    return referee.in_turns(f"{count:,} {name}", measurements)


def run(referee: Referee) -> Iterator[str]:
    results = {
        name: [measure(referee, name, dimension, count) for count in dimension.counts]
        for name, dimension in DIMENSIONS.items()
    }
    table = []
    for name, (small, large) in results.items():
        counts = " and ".join(f"{count:,}" for count in DIMENSIONS[name].counts)
        for job in small:
            seconds, mib = (
                [each[job][key] for each in (small, large)] for key in ("seconds", "memory_mib")
            )
            growth = max(seconds[1] / seconds[0], mib[1] / mib[0])
            figures = [" and ".join(map(number, each)) for each in (seconds, mib)]
            table.append([f"{counts} {name}", job, *figures, verdict(MOST_GROWTH - growth)])
    yield markdown_table(["Size", "Job", "Seconds", "Peak (MiB)", "In proportion"], table)
    opening, splitting = results["steps"][1]["info"], results["files"][1]["split"]
    yield target_table(
        [
            at_most("Opening 40 years of hourly steps (s)", opening["seconds"], OPEN_LIMIT_S),
            at_most("Split of 100,000 files (s)", splitting["seconds"], SPLIT_LIMIT_S),
        ]
    )
