"""The grids of all parts together show each pixel once, however their borders run."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from rasterio import Affine

import quadrat as q
from support import LEFT, PIXEL, TOP, write_raster

SIDE = 120
PLACES = {
    "plain": {},
    "turned": {"transform": Affine(PIXEL, 0, LEFT, 0, -PIXEL, TOP) * Affine.rotation(27)},
    "lon/lat": {"crs": "EPSG:4326", "transform": Affine(0.2, 0, 5, 0, -0.1, 70)},
}


def numbers_in(part: q.Dataset, size: Any, **options: Any) -> tuple[list[int], set[int]]:
    """The numbers of the pixels that count, and of all that the image or the mask shows."""
    grid = q.GridSampler(part, size, **options)
    counted, shown = [], set()
    for batch in q.Loader(grid, 64, counted=True):
        counted += batch["mask"][batch["counted"]].tolist()
        shown |= {*batch["image"].ravel().tolist(), *batch["mask"].ravel().tolist()}
    assert grid.unreached[0] == 0
    return counted, shown - {0}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("buffer", [None, "7px"])
def test_a_grid_counts_all_of_its_part_and_shows_no_more(
    tmp_path: Path, place: str, buffer: str | None
) -> None:
    numbers = np.arange(1, SIDE * SIDE + 1, dtype=np.uint16).reshape(1, SIDE, SIDE)
    path = write_raster(tmp_path / "numbers.tif", numbers, **PLACES[place])
    data = q.Dataset(image=q.Image(path), mask=q.Mask(path))
    split = q.split.grid_cells(data, [0.5, 0.3, 0.2], cells_across=4, buffer=buffer)
    taken: set[int] = set()
    for name in split.names:
        # Windows of one pixel need no padding.
        _, own = numbers_in(split[name], 1)
        ever_shown = set(own)
        for size, stride in [(16, 16), (24, 10), (50, 50), ("all", None)]:
            counted, shown = numbers_in(split[name], size, stride=stride)
            assert len(counted) == len(set(counted))
            assert set(counted) == own
            assert shown == own
            ever_shown |= shown
        assert not ever_shown & taken
        taken |= ever_shown
    if (place, buffer) == ("plain", None):
        assert len(taken) == SIDE * SIDE
