"""Read a map whole, trace it with contourrs, and write GeoParquet as quadrat compresses it."""

import time

import contourrs
import pyarrow.parquet
import rasterio

from commands import Figures
from resident import resident_mib


def polygonize(source: str, output: str) -> Figures:
    started, cpu_started = time.perf_counter(), time.process_time()
    with rasterio.open(source) as file:
        table = contourrs.shapes_arrow(file.read(1), transform=file.transform)
    pyarrow.parquet.write_table(table, output, compression="zstd", compression_level=1)
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "memory_mib": resident_mib(peak=True),
        "polygons": table.num_rows,
    }
