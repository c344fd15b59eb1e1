"""Two years of scenes: series at points, and monthly medians of windows."""

from collections.abc import Iterator
from functools import partial

import page_cache
from commands import ensure_workload
from contenders import CORES
from job import POINT_COUNT, SERIES_SIDE
from referee import Referee, python_loader
from report import LOADER_HEADER, at_least, loader_row, markdown_table, target_table

# rasterio takes seconds for each file, so it reads only those of two dates.
RASTERIO_FILES = 10
BATCH_SIZE = 2


def run(referee: Referee) -> Iterator[str]:
    workload = ensure_workload("series")
    warm = partial(page_cache.warm, workload)
    warm()
    call = partial(referee.plain.call, workload=str(workload))
    peer = partial(call, "peers.point_series:extract", workers=CORES)
    points = referee.in_turns(
        "points",
        {
            "quadrat": partial(call, "quadrat_series:extract"),
            "xarray": partial(peer, reader="xarray"),
            "rasterio": partial(peer, reader="rasterio", files=RASTERIO_FILES),
        },
    )
    rows = [[name, f"{own['seconds']:.1f}"] for name, own in points.items()]
    yield markdown_table([f"{POINT_COUNT:,} point series", "Seconds"], rows)
    ours = points["quadrat"]
    blocks = len(list(workload.glob("*.tif"))) * (SERIES_SIDE // 512) ** 2
    yield f"quadrat decoded each block {ours['blocks'] / blocks:.2f} times."

    loader = partial(python_loader, referee.torch, workload=str(workload), batch_size=BATCH_SIZE)
    contenders = {
        "quadrat.torch": loader("quadrat_series"),
        f"odc-stac, {CORES} workers": loader("peers.odc_loader", workers=CORES),
    }
    medians = referee.race("medians", contenders, warm)
    yield markdown_table(LOADER_HEADER, [loader_row(*each) for each in medians.items()])
    own, theirs = (figures["patches_per_s"] for figures in medians.values())
    yield target_table(
        [
            at_least(
                "Points: speed ÷ rasterio", points["rasterio"]["seconds"] / ours["seconds"], 20
            ),
            at_least("Points: speed ÷ xarray", points["xarray"]["seconds"] / ours["seconds"], 5),
            at_least("Medians: speed ÷ odc-stac", own / theirs, 5),
        ]
    )
