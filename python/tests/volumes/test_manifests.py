"""Label crops inside one raw volume, a row each."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from .kit import Array, Chip, cut, least_gap, numbered, run, sample, write_zarr

RAW = numbered(40, 48, 60) + 1
VOXEL, CORNER = np.array([8, 4, 4]), np.array([80, 40, -40])
# Each crop's first voxel in the raw volume, and its voxel size beside the raw volume's.
CROPS = [((0, 0, 2), 0.5), ((22, 24, 20), 1), ((4, 28, 4), 2), ((22, 24, 38), 1)]
SIDE = 16
ROWS = [
    "image,mask,part,group,weight,age,dose",
    "raw.zarr,crop0.zarr,train,a,1,0,0.5",
    "raw.zarr,crop1.zarr,train,b,3,1,1.5",
    "raw.zarr,crop2.zarr,val,a,1,2,2.5",
    "raw.zarr,crop3.zarr,val,c,0.5,3,",
]
CONFIG = """manifest = "crops.csv"
layers.image = { size = 12 }
layers.mask = {}
layers.facts = { kind = "target", columns = ["age", "dose"] }
"""
DATA = "--config q.toml --size 4"


@pytest.fixture(autouse=True)
def labels(_in_an_empty_folder: None) -> list[Array]:
    """Writes the data, and gives each crop on the raw volume's grid."""
    write_zarr("raw.zarr", RAW, voxel_size=VOXEL.tolist(), offset=CORNER.tolist())
    rng, crops = np.random.default_rng(0), []
    for number, (start, scale) in enumerate(CROPS):
        coarse = rng.integers(1, 200, [SIDE // int(max(scale, 1))] * 3, dtype=np.uint8)
        doubled = np.kron(coarse, np.ones((2, 2, 2), np.uint8))
        place = {
            "resolution": (VOXEL * scale).tolist(),
            "offset": (CORNER + VOXEL * start).tolist(),
        }
        write_zarr(f"crop{number}.zarr", doubled if scale < 1 else coarse, **place)
        crops.append(doubled if scale > 1 else coarse)
    Path("crops.csv").write_text("\n".join(ROWS))
    Path("q.toml").write_text(CONFIG)
    return crops


def row_of(chip: Chip) -> int:
    return int(chip.arrays["facts"][0])


def wide_start(chip: Chip) -> list[int]:
    return [at - 4 for at in chip.start]


@pytest.mark.parametrize("pad", ["", "--pad"])
def test_a_wide_input_surrounds_its_labels(labels: list[Array], pad: str) -> None:
    chips = sample(f"{DATA} --count 120 --valid {pad}")
    assert {row_of(chip) for chip in chips} == {0, 1, 2, 3}
    for chip in chips:
        row, expected = row_of(chip), cut(RAW, wide_start(chip), [12] * 3)
        inside = [at - first for at, first in zip(chip.start, CROPS[row][0], strict=True)]
        assert_array_equal(chip.arrays["image"][0], expected)
        assert_array_equal(chip.arrays["image_valid"], expected > 0)
        assert_array_equal(chip.arrays["mask"], cut(labels[row], inside, [4] * 3))
        assert chip.arrays["mask_valid"].all()
        assert_array_equal(chip.arrays["facts"], [row, [0.5, 1.5, 2.5, np.nan][row]])
    assert any(not chip.arrays["image_valid"].all() for chip in chips) == bool(pad)


def test_a_padded_grid_counts_each_label_once() -> None:
    seen = np.zeros(RAW.size + 1, int)
    for chip in sample("--config q.toml --size 10 --sampler grid --pad --counted"):
        np.add.at(seen, chip.arrays["image"][0, 1:-1, 1:-1, 1:-1][chip.arrays["counted"]], 1)
    expected = np.zeros_like(seen)
    for start, _ in CROPS:
        expected[cut(RAW, start, [SIDE] * 3)] = 1
    assert_array_equal(seen, expected)


def test_a_crop_smaller_than_the_window_is_padded(labels: list[Array]) -> None:
    Path("q.toml").write_text(CONFIG.replace("12", "24"))
    assert "pad" in run("sample --config q.toml --size 20 -o chips", status=1)
    chips = sample("--config q.toml --size 20 --sampler grid --pad --valid")
    assert sorted(map(row_of, chips)) == [0, 1, 2, 3]
    for chip in chips:
        expected = cut(labels[row_of(chip)], [0] * 3, [20] * 3)
        assert_array_equal(chip.arrays["mask"], expected)
        assert_array_equal(chip.arrays["mask_valid"], expected > 0)
        start = [at - 2 for at in chip.start]
        assert_array_equal(chip.arrays["image"][0], cut(RAW, start, [24] * 3))


def test_rows_are_drawn_by_weight() -> None:
    draws = Counter(map(row_of, sample(f"{DATA} --count 550")))
    for row, expected in enumerate([100, 300, 100, 50]):
        assert abs(draws[row] - expected) < 4 * expected**0.5


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ("--by manifest", [{0, 1}, {2, 3}]),
        ("--by manifest --buffer 2px", [{0, 1}, {2, 3}]),
        ("--by group --group group --fractions train=1,val=1", [{0, 2}, {1, 3}]),
    ],
)
def test_parts_share_no_voxel_of_the_raw_volume(rule: str, rows: list[set[int]]) -> None:
    run(f"split --config q.toml {rule} -o split.geojson")
    parts = [
        sample(f"{DATA} --split split.geojson --part {part} --count 150")
        for part in ("train", "val")
    ]
    assert sorted(({*map(row_of, chips)} for chips in parts), key=min) == rows
    train, val = ([wide_start(chip) for chip in chips] for chips in parts)
    assert least_gap(train, val, 12) >= (2 if "buffer" in rule else 0)
    assert "No leak" in run("audit --config q.toml --split split.geojson")


def test_padding_shows_nothing_of_another_part() -> None:
    run("split --config q.toml --by manifest -o split.geojson")
    train, val = (
        np.unique([chip.arrays["image"] for chip in sample(f"{DATA} --pad --sampler grid {part}")])
        for part in ("--split split.geojson --part train", "--split split.geojson --part val")
    )
    assert set(np.intersect1d(train, val)) <= {0}


SAVED_FORMS = {
    "bom and crlf": ("\ufeff" + "\r\n".join(ROWS) + "\r\n").encode(),
    "semicolons and decimal commas": "\n".join(ROWS).replace(",", ";").replace(".5", ",5").encode(),
    "utf-16 with tabs": "\r\n".join(ROWS).replace(",", "\t").encode("utf-16"),
    "empty rows and columns": "\n,,,,,,,,\n".join(row + ",," for row in ROWS).encode(),
    "quotes": "\n".join('"' + row.replace(",", '","') + '"' for row in ROWS).encode(),
    "capitals and spaces": "\n".join([ROWS[0].title(), *ROWS[1:]]).replace(",", " , ").encode(),
    "a title": "\n".join(["Crops of 2024,,,,,,", "", *ROWS]).encode(),
    "backslashes": "\n".join(ROWS).replace("crop", ".\\crop").encode(),
}


def test_saved_forms_equal_the_clean_one() -> None:
    def draws() -> list[tuple[tuple[int, ...], bytes]]:
        return [
            (chip.start, chip.arrays["facts"].tobytes()) for chip in sample(f"{DATA} --count 12")
        ]

    clean = draws()
    for name, content in SAVED_FORMS.items():
        Path("crops.csv").write_bytes(content)
        assert draws() == clean, name


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",crop2.zarr,val,a,1,2,2.5", "is empty"),
        ("raw.zarr,absent.zarr,val,a,1,2,2.5", "absent.zarr"),
        ("raw.zarr,crop2.zarr,val,a,-1,2,2.5", "weight"),
        ("raw.zarr,crop2.zarr,val,a,1,old,2.5", "old"),
    ],
)
def test_a_bad_row_is_named(row: str, cause: str) -> None:
    Path("crops.csv").write_text("\n".join([*ROWS[:3], row, ROWS[4]]))
    complaint = run(f"sample {DATA} -o chips", status=1)
    assert "crops.csv, row 4" in complaint
    assert cause in complaint


def test_a_crop_outside_its_volume_is_named() -> None:
    write_zarr("far.zarr", np.ones((8, 8, 8), np.uint8), resolution=[8, 4, 4], offset=[8000, 0, 0])
    Path("crops.csv").write_text("\n".join(ROWS).replace("crop2", "far"))
    assert "row 4" in json.loads(run("info --config q.toml --json"))["warnings"][0]
