"""Write workloads into $BENCH_DIR, unless an earlier call finished them."""

import argparse
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from job import BENCH_DIR, FINISHED
from workloads import climate, cover, crowds, rasters, series, volumes

WORKLOADS: dict[str, Callable[[Path], None]] = {
    "strips": partial(rasters.write_rasters, rasters.strips(height=3000)),
    "strips-full": partial(rasters.write_rasters, rasters.strips(height=23_500)),
    "cog": partial(rasters.write_rasters, rasters.cog()),
    "warp": partial(rasters.write_rasters, rasters.warp()),
    "many": partial(rasters.write_rasters, rasters.many()),
    "nodata": partial(rasters.write_rasters, rasters.nodata()),
    "files-10000": partial(crowds.write_tiny_files, 100, 100),
    "files-100000": partial(crowds.write_tiny_files, 400, 250),
    "polygons": crowds.write_polygons,
    "country": crowds.write_country,
    "cover": cover.write_cover,
    "dates": crowds.write_dates,
    "rows": crowds.write_rows,
    "overlaps": crowds.write_overlaps,
    "climate": climate.write_months,
    "hours": climate.write_hours,
    "series": series.write_series,
    "crops": volumes.write_crops,
    "slices": volumes.write_slices,
    "array": volumes.write_array,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=WORKLOADS)
    for name in parser.parse_args().names:
        folder = BENCH_DIR / name
        if not (folder / FINISHED).exists():
            print(f"Writing {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            WORKLOADS[name](folder)
            (folder / FINISHED).touch()


if __name__ == "__main__":
    main()
