"""What the attributes of an array say of its values, judged by xarray and netCDF4."""

from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr
import zarr

import quadrat as q
from support import write_raster

from .cf import samples, store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
STORED = np.arange(-8, 8).reshape(4, 4)


def expect(path: Path, values: Any, **layer: Any) -> None:
    [sample] = samples(path, **layer)
    assert np.array_equal(np.squeeze(sample["image_valid"]), ~np.isnan(values))
    np.testing.assert_allclose(np.squeeze(sample["image"]), np.nan_to_num(values), rtol=1e-6)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i2", {"scale_factor": 0.01, "add_offset": 270.5, "_FillValue": -3}),
        ("f4", {"_FillValue": -2.0}),
        ("f8", {"_FillValue": np.nan, "missing_value": 5.0}),
        ("i4", {"missing_value": [1, 2, 7]}),
        ("i2", {"_Unsigned": "true", "_FillValue": -1, "scale_factor": 0.5}),
        ("u1", {"_Unsigned": "false"}),
        ("i2", {"offset": [3.0], "resolution": [30.0], "units": "mm"}),
    ],
)
def test_values_are_xarrays(tmp_path: Path, version: int, dtype: str, attributes: Any) -> None:
    data = xr.Dataset({"v": (("y", "x"), STORED.astype(dtype), attributes)})
    path = store(data, tmp_path, version)
    expect(path, xr.open_zarr(path.parent, consolidated=False).v.values)


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i2", {"valid_range": np.int16([-2, 5]), "scale_factor": 2.0}),
        ("i2", {"valid_min": np.int16(0)}),
        ("f4", {"valid_max": np.float32(2.5)}),
    ],
)
def test_valid_ranges_are_netcdfs(tmp_path: Path, dtype: str, attributes: Any) -> None:
    data = xr.Dataset({"v": (("y", "x"), STORED.astype(dtype), attributes)})
    data.to_netcdf(tmp_path / "judge.nc")
    with netCDF4.Dataset(tmp_path / "judge.nc") as file:
        expect(store(data, tmp_path), file["v"][:].astype(float).filled(np.nan))


@pytest.mark.parametrize("scale", [0.1, -0.1])
def test_a_range_of_floats_on_packed_integers_is_one_of_quantities(
    tmp_path: Path, scale: float
) -> None:
    attributes = {"scale_factor": scale, "add_offset": 280.0, "valid_range": [279.7, 280.5]}
    data = xr.Dataset({"v": (("y", "x"), STORED.astype("i2"), attributes)})
    kelvin = (STORED * scale + 280).round(1)
    expect(store(data, tmp_path), np.where((kelvin >= 279.7) & (kelvin <= 280.5), kelvin, np.nan))


def test_a_fill_of_64_bits_masks_no_neighbour(tmp_path: Path) -> None:
    values = np.uint64(2**64 - 1) - np.arange(16, dtype="u8").reshape(4, 4)
    data = xr.Dataset({"v": (("y", "x"), values, {"_FillValue": 2**64 - 2})})
    [sample] = samples(store(data, tmp_path))
    assert np.flatnonzero(~sample["image_valid"].astype(bool)).tolist() == [1]


def test_the_background_of_a_label_volume_is_not_missing(tmp_path: Path) -> None:
    labels = zarr.create_array(tmp_path / "a.zarr", shape=(2, 4, 4), dtype="u4", zarr_format=2)
    labels.attrs["_ARRAY_DIMENSIONS"] = ["z", "y", "x"]
    assert samples(tmp_path / "a.zarr")[0]["image_valid"].all()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["U", "S", "O"])
def test_a_coordinate_of_text_names_the_bands(tmp_path: Path, version: int, dtype: str) -> None:
    names = np.array(["red", "nir", "swir16"]).astype(dtype)
    values = np.stack([STORED + 100 * band for band in range(3)])
    data = xr.Dataset({"v": (("variable", "y", "x"), values)}, {"variable": names})
    path = store(data, tmp_path, version, variable={"chunks": (2,)})
    expect(path, STORED + 200.0, bands=["swir16"])


def test_a_copy_keeps_the_scale_of_each_band(tmp_path: Path) -> None:
    source = write_raster(tmp_path / "a.tif", np.stack([STORED, STORED]).astype("i2"))
    with rasterio.open(source, "r+") as file:
        file.scales, file.offsets = (0.5, 2), (1, -1)
    q.convert(source, tmp_path / "a.zarr")
    expect(tmp_path / "a.zarr", STORED * 2 - 1.0, bands=[2])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("stored", "nodata"), [(np.finfo("f4").min, -3.402823e38), (np.float32(-9999.9), -9999.9)]
)
def test_nodata_that_was_rounded_in_text_masks_as_in_gdal(
    tmp_path: Path, dtype: str, stored: float, nodata: float
) -> None:
    values = np.where(STORED < 0, stored, STORED).astype(dtype)
    path = write_raster(tmp_path / "a.tif", values[None], nodata=nodata)
    with rasterio.open(path) as file:
        judged = file.read(1, masked=True).filled(np.nan)
    assert np.isnan(judged).sum() == 8
    expect(path, judged)


def test_a_scale_that_is_no_number_is_refused(tmp_path: Path) -> None:
    zarr.create_array(tmp_path / "a.zarr", data=STORED, attributes={"scale_factor": "high"})
    with pytest.raises(q.DataError, match=r"a\.zarr.*scale_factor"):
        samples(tmp_path / "a.zarr")


def test_a_list_of_scales_goes_with_one_offset(tmp_path: Path) -> None:
    attributes: Any = {"scales": [2, 3], "add_offset": 1.0, "axes": "cyx"}
    zarr.create_array(tmp_path / "a.zarr", data=np.ones((2, 4, 4), "u1"), attributes=attributes)
    data = q.Dataset(image=q.Image(tmp_path / "a.zarr", axes="cyx"))
    assert q.Loader(q.GridSampler(data, 4), cast=True).get(0, 0)["image"][
        ..., 0, 0
    ].ravel().tolist() == [3, 4]
