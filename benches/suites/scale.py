"""Very many files, very many polygons, and very little valid data."""

import math
from collections.abc import Iterator
from functools import partial

import page_cache
from commands import Figures, ensure_workload
from job import POLYGON_COUNTS, layer_files
from quadrat_cli import SCRATCH, Job, baseline_mib, layers, split, write_config
from referee import Referee
from report import (
    LOADER_HEADER,
    at_least,
    at_most,
    loader_row,
    markdown_table,
    no_target,
    number,
    target_table,
)

FILE_COUNTS = (10_000, 100_000)
SPLIT_LIMIT_S = 10
# "No slower", less the noise between two runs.
POLYGON_SHARE = 0.9
NODATA_SHARE = 0.5


def split_files(referee: Referee, count: int) -> Figures:
    name = f"files-{count}"
    images = ensure_workload(name) / "image"
    config = write_config(name, {"index": SCRATCH / f"{name}-index", **layers(image=images)})
    page_cache.warm(images)
    first = referee.once(f"{name}, no index", partial(split, config))
    saved = referee.in_turns(name, {"saved index": partial(split, config)})["saved index"]
    saved["first_s"] = first["seconds"]
    saved["added_mib"] = saved["memory_mib"] - baseline_mib()
    return saved


def file_tables(referee: Referee) -> Iterator[str]:
    results = {count: split_files(referee, count) for count in FILE_COUNTS}
    yield markdown_table(
        ["Files", "First split (s)", "From the index (s)", "Peak (MiB)", "Added a raster (KiB)"],
        [
            [
                f"{count:,}",
                number(figures["first_s"]),
                number(figures["seconds"]),
                number(figures["memory_mib"], 0),
                number(figures["added_mib"] * 1024 / count),
            ]
            for count, figures in results.items()
        ],
    )
    (few, small), (many, large) = results.items()
    n_log_n = many * math.log(many) / (few * math.log(few))
    growth = f"{many:,} files ÷ {few:,}"
    yield target_table(
        [
            at_most(f"Split of {many:,} files from the index (s)", large["seconds"], SPLIT_LIMIT_S),
            at_most(f"Time, {growth}", large["seconds"] / small["seconds"], n_log_n),
            at_most(f"Added memory, {growth}", large["added_mib"] / small["added_mib"], n_log_n),
        ]
    )


def rate_tables(referee: Referee) -> Iterator[str]:
    images, polygons = ensure_workload("cog") / "image", ensure_workload("polygons")
    measurements = {}
    for count in (POLYGON_COUNTS[0], POLYGON_COUNTS[-1]):
        labels = polygons / f"{count}.gpkg"
        keys = {**layers(image=images, mask=labels), "layers.mask.class_field": "class"}
        job, warm = Job(write_config(f"polygons-{count}", keys)), page_cache.warm
        measurements[f"{count:,} polygons"] = referee.timed(
            job.bench, partial(warm, images, labels)
        )

    sparse, small = layer_files(ensure_workload("nodata"), "image")
    for name, scene, min_valid in [
        ("full scene", min(images.iterdir()), 0),
        ("full scene a tenth the size", small, 0),
        ("nine-tenths nodata", sparse, 0.9),
    ]:
        job = Job(write_config(name, layers(image=scene))).sampled(min_valid=min_valid)
        measurements[name] = referee.timed(job.bench, partial(page_cache.warm, scene))

    results = referee.in_turns("scale", measurements)
    yield markdown_table(["Data", *LOADER_HEADER[1:]], [loader_row(*x) for x in results.items()])

    def ratio(ours: str, usual: str) -> tuple[str, float]:
        return f"{ours} ÷ {usual}", results[ours]["patches_per_s"] / results[usual]["patches_per_s"]

    few, many, full, full_small, mostly_nodata = results
    yield target_table(
        [
            at_least(*ratio(many, few), POLYGON_SHARE),
            at_least(*ratio(mostly_nodata, full), NODATA_SHARE),
            no_target(*ratio(mostly_nodata, full_small)),
        ]
    )


def run(referee: Referee) -> Iterator[str]:
    yield from file_tables(referee)
    yield from rate_tables(referee)
