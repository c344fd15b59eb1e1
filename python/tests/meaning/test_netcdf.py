"""netCDF in all its formats, against xarray, netCDF4 and the same data in Zarr."""

import os
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio.shutil
import xarray as xr
import zarr
from numpy.typing import NDArray

import quadrat as q
from support import coordinates, read, write_raster

pytestmark = pytest.mark.filterwarnings("ignore")

CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA"]
CHUNKS = {"chunksizes": (2, 4, 4)}
STORAGES: list[tuple[Any, dict[str, Any]]] = [
    *((form, {}) for form in [*CLASSIC, "NETCDF4", "NETCDF4_CLASSIC"]),
    ("NETCDF4", {"zlib": True, "shuffle": True, "fletcher32": True, **CHUNKS}),
    ("NETCDF4", {"compression": "zstd", **CHUNKS}),
    ("NETCDF4", {"compression": "szip", "szip_coding": "nn", "szip_pixels_per_block": 8, **CHUNKS}),
    ("NETCDF4", {"chunksizes": (1, 2, 1)}),
]


def cube(year: int = 2020, steps: int = 5) -> xr.Dataset:
    """Packed, with gaps, rising latitudes, and steps of an odd number of values."""
    rng = np.random.default_rng(year)
    values = rng.integers(0, 4000, (steps, 9, 15)) / 8 + 100
    values[rng.random(values.shape) < 0.1] = np.nan
    days = np.datetime64(f"{year}-03-01", "ns") + np.arange(steps) * np.timedelta64(1, "D")
    data = xr.Dataset(
        {"t2m": (("time", "lat", "lon"), values, {"units": "K"})},
        {
            "time": days,
            "lat": ("lat", 40 + np.arange(9) / 2, {"units": "degrees_north"}),
            "lon": ("lon", 10 + np.arange(15) / 2, {"units": "degrees_east"}),
        },
    )
    data.t2m.encoding.update(dtype="i2", scale_factor=0.125, add_offset=year - 2000, _FillValue=-99)
    return data


def samples(path: Path | str, size: Any = 3, **layer: Any) -> dict[str, Any]:
    """All that a grid of windows gives."""
    sampler = q.GridSampler(q.Dataset(x=q.Image(path, **layer)), size)
    (batch,) = q.Loader(sampler, len(sampler), cast=True, valid=True)
    places = [(meta.time, meta.origin, meta.crs, meta.transform) for meta in batch["meta"]]
    return {**{key: batch[key] for key in batch if key != "meta"}, "places": places}


def whole(path: Path | str, **options: Any) -> NDArray[Any]:
    sampler = q.GridSampler(q.Dataset(x=q.Image(path)), "all")
    return np.concatenate([batch["x"] for batch in q.Loader(sampler, 8, **options)])


def quantities(path: Path | str) -> NDArray[Any]:
    """The one band of each step, with NaN where it is not valid."""
    found = samples(path, "all")
    return np.where(found["x_valid"].reshape(found["x"].shape), found["x"], np.nan)[:, 0]


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize(("form", "storage"), STORAGES)
def test_a_cube_reads_as_in_xarray_and_as_its_zarr_twin(
    tmp_path: Path, form: Any, storage: dict[str, Any], unlimited: list[str]
) -> None:
    data = cube()
    data["other"] = (("time", "lat", "lon"), np.ones((5, 9, 15), "i1"))
    data.to_zarr(tmp_path / "a.zarr")
    data.t2m.encoding.update(storage)
    if storage.get("compression") == "zstd":
        data.lat.encoding.update(compression="zstd", chunksizes=(4,))
    data.to_netcdf(tmp_path / "a.nc", format=form, engine="netcdf4", unlimited_dims=unlimited)
    np.testing.assert_array_equal(quantities(tmp_path / "a.nc/t2m"), data.t2m)
    twin = samples(tmp_path / "a.zarr/t2m")
    assert twin["places"][0][0].startswith("2020-03-01")
    assert twin["places"][0][3] == (0.5, 0, 9.75, 0, 0.5, 39.75)
    for name in ["a.nc/t2m", 'NETCDF:"a.nc":t2m']:
        np.testing.assert_equal(samples(tmp_path / name), twin)


@pytest.mark.parametrize("form", CLASSIC)
@pytest.mark.parametrize("is_stream", [False, True])
def test_a_lone_record_variable_has_no_padding(tmp_path: Path, form: Any, is_stream: bool) -> None:
    path, values = tmp_path / "a.nc", np.arange(4 * 3 * 5, dtype="i1").reshape(4, 3, 5)
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, side in [("time", None), ("y", 3), ("x", 5)]:
            file.createDimension(name, side)
        file.createVariable("v", "i1", ("time", "y", "x"))[:] = values
    if is_stream:
        with path.open("r+b") as raw:
            raw.seek(4)
            raw.write(b"\xff" * (8 if form.endswith("DATA") else 4))
    np.testing.assert_array_equal(whole(path)[:, 0], values)


@pytest.mark.parametrize("form", ["NETCDF3_64BIT", "NETCDF4"])
def test_a_file_stands_for_its_only_data(tmp_path: Path, form: Any) -> None:
    for year in [2020, 2021]:
        data = cube(year)
        data["lat_bnds"] = (("lat", "nv"), data.lat.values[:, None] + [-0.25, 0.25])
        data.lat.attrs["bounds"] = "lat_bnds"
        data.coords["area"] = (("lat", "lon"), np.ones((9, 15)))
        data.coords["stray"] = (("a", "b"), np.ones((2, 2)))
        data["label"] = ("time", np.array(list("abcde"), "S3"))
        data.to_netcdf(tmp_path / f"{year}.nc", format=form)
    expected = np.concatenate([cube(2020).t2m, cube(2021).t2m])
    for path in [tmp_path, tmp_path / "*.nc", tmp_path / "*.nc/t2m"]:
        np.testing.assert_array_equal(quantities(path), expected)
    data.assign(rain=data.t2m).to_netcdf(tmp_path / "two.nc", format=form)
    with pytest.raises(q.Error, match=r"two\.nc: holds several arrays.*: rain, t2m$"):
        samples(tmp_path / "two.nc")
    with pytest.raises(q.Error, match="did you mean `rain`"):
        samples(tmp_path / "two.nc/rains")


def test_coordinates_are_found_in_outer_groups_and_by_scales(tmp_path: Path) -> None:
    data = cube()
    data.to_netcdf(tmp_path / "flat.nc")
    data.drop_vars("t2m").to_netcdf(tmp_path / "deep.nc")
    stored = xr.load_dataset(tmp_path / "flat.nc", decode_cf=False)
    with netCDF4.Dataset(tmp_path / "deep.nc", "a") as file:
        array = file.createVariable("/a/b/t2m", "i2", ("time", "lat", "lon"), fill_value=-99)
        array[:] = stored.t2m.values
        array.setncatts({"scale_factor": 0.125, "add_offset": 20.0})
        array.setncattr_string("units", "K")
    with h5py.File(tmp_path / "plain.h5", "w") as plain:
        values = plain.create_dataset("data/t2m", data=stored.t2m.values)
        values.attrs.update(stored.t2m.attrs)
        for axis, name in zip(values.dims, stored.t2m.dims, strict=True):
            scale = plain.create_dataset(f"axes/{name}", data=stored[name].values)
            scale.attrs.update(stored[name].attrs)
            scale.make_scale()
            axis.attach_scale(scale)
    for name in ["deep.nc/a/b/t2m", "deep.nc", "plain.h5"]:
        np.testing.assert_equal(samples(tmp_path / name), samples(tmp_path / "flat.nc"))


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "i4"])
def test_what_was_never_written_is_missing(tmp_path: Path, form: Any, dtype: str) -> None:
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=form) as file:
        for name in "yx":
            file.createDimension(name, 4)
        file.createVariable("v", dtype, ("y", "x"))[:2] = 7
        expected = file["v"][:].astype(float).filled(np.nan)
    np.testing.assert_array_equal(quantities(tmp_path / "a.nc")[0], expected)


def test_a_variable_that_lags_keeps_its_dates(tmp_path: Path) -> None:
    cube().to_netcdf(tmp_path / "a.nc", unlimited_dims=["time"])
    before = samples(tmp_path / "a.nc")
    with netCDF4.Dataset(tmp_path / "a.nc", "a") as file:
        file["time"][5] = 5
    np.testing.assert_equal(samples(tmp_path / "a.nc"), before)


@pytest.mark.parametrize("form", ["NC", "NC4"])
def test_an_image_that_gdal_wrote_keeps_its_top_row_first(tmp_path: Path, form: str) -> None:
    source = write_raster(tmp_path / "a.tif", coordinates(16)[:1].astype("i2"))
    rasterio.shutil.copy(source, tmp_path / "a.nc", driver="netCDF", FORMAT=form)
    for name in ["a.nc", 'NETCDF:"a.nc":Band1']:
        np.testing.assert_array_equal(whole(tmp_path / name)[0], read(source))
    assert samples(tmp_path / "a.nc", 4)["places"] == samples(source, 4)["places"]
    pair = q.Dataset(a=q.Image(source), b=q.Image(tmp_path / "a.nc/Band1"))
    (batch,) = q.Loader(q.GridSampler(pair, 16))
    np.testing.assert_array_equal(batch["a"], batch["b"])


def test_attributes_are_those_of_netcdf(tmp_path: Path) -> None:
    own = {"title": "é", "level": 2, "range": [0.5, 1.5]}
    for form in ["NETCDF3_CLASSIC", "NETCDF4"]:
        data = xr.Dataset({"v": (("y", "x"), np.ones((2, 2), "i1"), own)}, attrs={"run": 1.5})
        data.to_netcdf(tmp_path / f"{form}.nc", format=form)  # type: ignore[call-overload]
        sampler = q.GridSampler(q.Dataset(x=q.Image(tmp_path / f"{form}.nc")), 2)
        (batch,) = q.Loader(sampler, attributes=True)
        assert batch["meta"][0].attributes == {**own, "run": 1.5}


@pytest.mark.parametrize(("form", "storage"), STORAGES[:1] + STORAGES[3:4] + STORAGES[-2:])
def test_a_file_that_is_cut_or_replaced_is_an_error(
    tmp_path: Path, form: Any, storage: dict[str, Any]
) -> None:
    path, data = tmp_path / "a.nc", cube()
    data.t2m.encoding.update(storage)
    data.to_netcdf(path, format=form)
    stored = path.read_bytes()
    for change in [lambda: cube(2021).to_netcdf(path), lambda: os.truncate(path, 900)]:
        path.write_bytes(stored)
        sampler = q.RandomSampler(q.Dataset(x=q.Image(path / "t2m")), 3, count=8)
        list(q.Loader(sampler, 8))
        change()
        with pytest.raises(q.Error, match=r"a\.nc.*has changed"):
            list(q.Loader(sampler, 8))
    for len_ in [len(stored) - 4, len(stored) // 2, 60]:
        path.write_bytes(stored[:len_])
        with pytest.raises(q.Error, match=r"a\.nc.*truncated"):
            whole(path)


def test_a_glob_matches_only_the_arrays_that_exist(tmp_path: Path) -> None:
    store = zarr.open_group(tmp_path / "crops.zarr", mode="w")
    with h5py.File(tmp_path / "crops.h5", "w") as file:
        file["loop"] = file["/"]
        for number, name in enumerate(["nuc", "mito", "nuc"]):
            values = np.full((4, 4), number, "u1")
            store.create_array(f"crop{number}/{name}", data=values)
            file[f"crop{number}/{name}"] = values
            xr.Dataset({name: (("y", "x"), values)}).to_netcdf(tmp_path / f"{number}.nc")
    patterns = ["crops.zarr/*/nuc", "crops.h5/*/nuc", "*.h5/crop?/n*", "*.h5/**/nuc", "*.nc/nuc"]
    for pattern in patterns:
        assert whole(tmp_path / pattern)[:, 0, 0, 0].tolist() == [0, 2], pattern
        with pytest.raises(q.Error, match="matches no file"):
            whole(tmp_path / f"{pattern}z")
    (tmp_path / "3.nc").write_text("<html>Sign in</html>")
    with pytest.raises(q.Error, match=r"3\.nc: is not a netCDF file"):
        whole(tmp_path / "*.nc/nuc")
