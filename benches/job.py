"""The jobs that every contender is given, and where their data lies."""

import os
import tempfile
from pathlib import Path

BENCHES = Path(__file__).resolve().parent
BENCH_DIR = Path(
    os.environ.get("BENCH_DIR") or Path(tempfile.gettempdir(), "quadrat-bench")
).absolute()
# Marks a workload that was written to its end.
FINISHED = ".done"

PATCH_SIZE = 256
BATCH_SIZE = 16
TRAINING_BATCH_SIZE = 64
EPOCH_LENGTH = 20_000
# In MB. GDAL would take 5% of RAM in each of a peer's workers, and tie the figures to the host.
GDAL_CACHE = {"GDAL_CACHEMAX": "1200"}

MOST_ANGLE, SCALES = 180, (0.5, 2)
ELASTIC_SPACING, ELASTIC_SIGMA = 32, 4
MOST_GAIN, GAMMAS = 0.1, (0.7, 1.5)

STRIP_WIDTH = 80_888
POLYGON_COUNTS = (1000, 100_000, 1_000_000)
DATE_COUNTS = (400, 4000)
HOURLY_STEPS = (35_064, 350_640)
OVERLAP_COUNTS = (1000, 10_000)
ROW_COUNTS = (4000, 40_000)

CLIMATE_MONTHS = 6
CLIMATE_SIZE = 128

SERIES_SIDE, SERIES_DAYS, SERIES_CRS = 2048, 10, "EPSG:32633"
SERIES_BANDS = ("B02", "B03", "B04", "B08")
# The classes of SCL that are invalid.
SERIES_CLOUDS = (0, 1, 3, 8, 9, 10)
POINT_COUNT = 100_000

VOLUME_COUNT = 200
VOLUME_BATCH_SIZE = 4
RAW_SIZE = 132
LABEL_SIZE = 68
LABEL_MARGIN = (RAW_SIZE - LABEL_SIZE) // 2
# Slices, coils, rows and columns.
KSPACE_SHAPE = (12, 8, 192, 160)


def layer_files(workload: Path, layer: str) -> list[Path]:
    return sorted((workload / layer).glob("*.tif"))


def layer_urls(workload: Path, layer: str, server: str) -> list[str]:
    return [f"{server}/{path.relative_to(BENCH_DIR)}" for path in layer_files(workload, layer)]


def is_split(workload: Path) -> bool:
    """Whether loaders that can split draw from the train part of a 70/15/15 split."""
    # TorchGeo cuts each file into cells, and these files leave no cell room for a patch.
    return workload.name != "many"


def crop_paths(workload: Path, number: int) -> tuple[Path, Path]:
    store = workload / f"{number:03}.zarr"
    return store / "raw", store / "labels"


def slice_path(workload: Path, number: int) -> Path:
    return workload / f"{number:03}.h5"
