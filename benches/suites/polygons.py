"""Polygons from a map of land cover, beside gdal_polygonize and contourrs."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from commands import Figures, Word, ensure_workload, run_command
from quadrat_cli import DEFAULT_BUDGET_MIB, QUADRAT
from referee import Referee
from report import at_least, at_most, markdown_table, number, target_table
from suites.write import OUTPUT, writing

# Our row, the peer's, and how many times as fast ours should be.
TARGETS = [
    ("quadrat, GeoPackage", "gdal_polygonize, GeoPackage", 3),
    ("quadrat, GeoParquet", "contourrs, GeoParquet", 1),
]


def quadrat(name: str, source: Path, simplify: str | None = None) -> Figures:
    command: list[Word] = [QUADRAT, "polygonize", source, "-o", OUTPUT / name, "--json"]
    command += ["--simplify", simplify] if simplify else []
    printed, figures = run_command([*command, "--memory", f"{DEFAULT_BUDGET_MIB}MiB"])
    return {**figures, "polygons": json.loads(printed)["features"]}


def gdal_polygonize(source: Path) -> Figures:
    output = OUTPUT / "cover.gpkg"
    _, figures = run_command(["gdal_polygonize.py", "-q", source, "-f", "GPKG", output])
    (count,) = re.findall(
        r"Feature Count: (\d+)", run_command(["ogrinfo", "-so", "-al", output])[0]
    )
    return {**figures, "polygons": int(count)}


def run(referee: Referee) -> Iterator[str]:
    def contourrs(source: Path) -> Figures:
        output = OUTPUT / "cover.parquet"
        return referee.plain.call(
            "peers.contourrs_polygons:polygonize", source=source, output=output
        )

    sources = [ensure_workload("cover") / "cover.tif"]
    results = referee.in_turns(
        "polygons",
        {
            "quadrat, GeoPackage": writing(sources, partial(quadrat, "cover.gpkg")),
            "gdal_polygonize, GeoPackage": writing(sources, gdal_polygonize),
            "quadrat, GeoParquet": writing(sources, partial(quadrat, "cover.parquet")),
            "contourrs, GeoParquet": writing(sources, contourrs),
            "quadrat, FlatGeobuf": writing(sources, partial(quadrat, "cover.fgb")),
            "quadrat, GeoPackage, simplified by 10 m": writing(
                sources, partial(quadrat, "cover.gpkg", simplify="10m")
            ),
        },
    )
    header = ["Polygons", "Time (s)", "CPU time (s)", "Output (MB)", "Peak memory (MiB)"]
    yield markdown_table(
        ["10,980² pixels", *header],
        [
            [
                name,
                *map(number, (each["polygons"], each["seconds"], each["cpu_seconds"])),
                *map(number, (each["output_bytes"] / 1e6, each["memory_mib"])),
            ]
            for name, each in results.items()
        ],
    )
    rows = []
    for name, peer, target in TARGETS:
        ours, theirs = results[name], results[peer]
        rows += [
            at_least(f"{name}: speed ÷ {peer}", theirs["seconds"] / ours["seconds"], target),
            at_most(f"{name}: peak memory (MiB)", ours["memory_mib"], DEFAULT_BUDGET_MIB),
        ]
    yield target_table(rows)
