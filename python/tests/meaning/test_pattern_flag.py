"""`--pattern` dates the masks too, if it fits them."""

import subprocess
import sys

import numpy as np
import pytest

from .band_support import write

BANDS = r"s2_(?<date>\d{4})_(?<band>B\d)"


def sample(folder, pattern, masks):
    for year in (2019, 2020):
        write(folder / f"image/s2_{year}_B1.tif", [year])
    for name, value in masks.items():
        write(folder / f"mask/{name}.tif", [value])
    flags = [
        "--image",
        "image",
        "--mask",
        "mask",
        "--sampler",
        "grid",
        "--size",
        "16",
        "--format",
        "npy",
        "-o",
        "chips",
    ]
    command = [sys.executable, "-m", "quadrat", "sample", *flags, "--pattern", pattern]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("pattern", "masks", "expected"),
    [
        (r"(?<date>\d{4})", {"b_2019": 1, "a_2020": 2}, [1, 2]),
        (BANDS, {"s2_2019_B9": 1, "s2_2020_B9": 2}, [1, 2]),
        (BANDS, {"b_2019_00012345": 1, "a_2020_00012345": 2}, [1, 2]),
        (BANDS, {"landcover_2015": 1}, [1, 1]),
        (r"(?<date>\d{4})", {"tile_0007": 1}, [1, 1]),
    ],
)
def test_each_image_has_the_mask_of_its_year(tmp_path, pattern, masks, expected):
    ended = sample(tmp_path, pattern, masks)
    assert ended.returncode == 0, ended.stderr
    pairs = [
        (np.load(path).max(), np.load(tmp_path / "chips/mask" / path.name).max())
        for path in (tmp_path / "chips/image").iterdir()
    ]
    assert sorted(pairs) == list(zip((2019, 2020), expected, strict=True))


def test_masks_of_which_only_some_have_dates_are_refused(tmp_path):
    ended = sample(tmp_path, r"(?<date>\d{4})", {"a_2019": 1, "a_2020": 2, "latest": 3})
    assert ended.returncode != 0
    assert "latest.tif" in ended.stderr
