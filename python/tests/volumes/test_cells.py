"""Splits by 3-D cells, checked by brute force."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import rasterio

from .kit import least_gap, numbered, run, sample, write_zarr

PARTS = ("train", "val", "test")


@pytest.mark.parametrize("voxel", [(1, 1, 1), (40, 4, 4), (2, 8, 8)])
@pytest.mark.parametrize("buffer", [0, 3])
def test_windows_keep_their_distance(voxel: tuple[int, ...], buffer: int) -> None:
    write_zarr("raw.zarr", numbered(48, 48, 64), voxel_size=voxel, offset=[400, -80, 16])
    Path("q.toml").write_text(
        'layers.image = { paths = "raw.zarr", size = 6 }\nlayers.mask = { paths = "raw.zarr" }'
    )
    run(f"split --config q.toml --size 2 --cell-size 16px --buffer {buffer}px -o split.geojson")
    starts = [
        [chip.start for chip in sample(f"--config q.toml --size 2 --count 200 {part}")]
        for part in (f"--split split.geojson --part {part}" for part in PARTS)
    ]
    for first, second in combinations(starts, 2):
        assert least_gap(first, second, 6) >= buffer
    # Cells are cubes, not columns: one part lies above another somewhere.
    columns = [{(y // 16, x // 16) for _, y, x in part} for part in starts]
    assert columns[0] & (columns[1] | columns[2])
    audit = json.loads(run("audit --config q.toml --split split.geojson --json"))
    assert buffer <= min(pair["distance"] for pair in audit["pairs"]) <= buffer + 1


def test_the_parts_of_several_volumes_count_each_voxel_once() -> None:
    for number in range(2):
        write_zarr(f"raw/{number}.zarr", numbered(24, 24, 32) + number * 24 * 24 * 32)
    run("split --image raw --size 8 --cell-size 8px -o split.geojson")
    grid = "--image raw --size 8 --sampler grid --counted --split split.geojson"
    parts = [
        np.concatenate(
            [c.arrays["image"][0][c.arrays["counted"]] for c in sample(f"{grid} {part}")]
        )
        for part in (f"--part {part}" for part in PARTS)
    ]
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(2 * 24 * 24 * 32))
    assert len(parts[0]) / (2 * 24 * 24 * 32) == pytest.approx(0.7, abs=0.02)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_preview_may_lie_among_the_chips() -> None:
    write_zarr("raw.zarr", numbered(8, 8, 8))
    run("sample --image raw.zarr --size 4 --count 2 -o chips --preview ./chips/sheet.png")
    assert Path("chips/sheet.png").read_bytes().startswith(b"\x89PNG")


def test_the_preview_shows_the_middle_slice() -> None:
    def preview(name: str, marked: int | None) -> bytes:
        values = np.zeros((5, 8, 8), np.uint8)
        if marked is not None:
            values[marked, :4] = 1
        write_zarr(f"{name}/raw.zarr", values)
        run(f"sample --image {name}/raw.zarr --size all -o {name}/chips --preview {name}.png")
        with rasterio.open(f"{name}.png") as sheet:
            return bytes(sheet.read().tobytes())

    assert preview("blank", None) == preview("first", 0) != preview("middle", 2)
