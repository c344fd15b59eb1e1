"""What TIFF and GDAL files say of their bands, and files that nothing reads."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil

import quadrat as q
from support import write_raster

from .scans import samples, whole

VALUES = np.random.default_rng(2).integers(1, 200, (3, 16, 16)).astype("u1")


@pytest.mark.parametrize("name", ["a.tif", "b.vrt", "b.png"])
def test_each_band_has_its_own_name_and_scale(tmp_path: Path, name: str) -> None:
    with rasterio.open(write_raster(tmp_path / "a.tif", VALUES), "r+") as file:
        file.descriptions = ["one", "<a> & b", "three"]
        file.scales, file.offsets = [1, 0.25, 2], [0, -3, 1]
    if name != "a.tif":
        rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / name)
    data = q.Dataset(x=q.Image(tmp_path / name, bands=["<a> & b", "three"]))
    (batch,) = q.Loader(q.GridSampler(data, "all"), cast=True)
    np.testing.assert_allclose(batch["x"][0], [VALUES[1] * 0.25 - 3, VALUES[2] * 2.0 + 1])


@pytest.mark.parametrize("compress", ["deflate", "lzma"])
def test_a_nodata_colour_needs_every_band(tmp_path: Path, compress: str) -> None:
    values = VALUES.copy()
    values[:, :4], values[0, 9] = 255, 255
    with rasterio.open(write_raster(tmp_path / "a.tif", values, compress=compress), "r+") as file:
        file.update_tags(NODATA_VALUES="255 255 255")
    data = q.Dataset(x=q.Image(tmp_path / "a.tif"))
    (batch,) = q.Loader(q.GridSampler(data, "all"), valid=True)
    with rasterio.open(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(batch["x_valid"].squeeze(), file.dataset_mask() > 0)


def test_a_geopackage_holds_images_and_masks(tmp_path: Path) -> None:
    for name, values in [("x", VALUES), ("y", VALUES[:1] % 4)]:
        source = write_raster(tmp_path / f"{name}.tif", values)
        rasterio.shutil.copy(source, tmp_path / f"{name}.gpkg", TILE_FORMAT="PNG")
    (batch,) = samples(x=q.Image(tmp_path / "x.gpkg"), y=q.Mask(tmp_path / "y.gpkg"))
    np.testing.assert_array_equal(batch["x"][0], VALUES)
    np.testing.assert_array_equal(batch["y"].squeeze(), VALUES[0] % 4)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("slice", bytes(128) + b"DICM" + bytes(99), "DICOM.*dcm2niix"),
        ("a.nrrd", b"NRRD0004\n", "NRRD.*NIfTI"),
        ("a.npy", b"\x93NUMPY\x01\x00", "NumPy.*tifffile"),
        ("a.tif", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.foo", b"\x01\x02" * 99, "unknown format"),
    ],
)
def test_an_unknown_format_is_called_so(
    tmp_path: Path, name: str, content: bytes, words: str
) -> None:
    (tmp_path / name).write_bytes(content)
    with pytest.raises(q.ReadError, match=words) as caught:
        whole(tmp_path / name)
    assert "whole" not in str(caught.value)
