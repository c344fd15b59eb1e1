"""Arrays and tables in memory give what their files give."""

import pickle
import tracemalloc

import geopandas
import numpy as np
import pytest
import rioxarray
import shapely
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.transform import from_origin

import quadrat as q
from series import cut, every, samples
from support import CRS, LEFT, PIXEL, TOP, coordinates, write_raster

PLACE = from_origin(LEFT, TOP, PIXEL, PIXEL)
VALUES = np.random.default_rng(0).integers(0, 999, (3, 40, 50)).astype(np.uint16)
LAYOUTS = {
    "plain": (VALUES, None),
    "interleaved": (np.ascontiguousarray(VALUES.transpose(1, 2, 0)), "yxc"),
    "transposed": (np.asfortranarray(VALUES), None),
    "strided": (VALUES.repeat(2, 2)[..., ::2], None),
    "reversed": (VALUES[:, ::-1].copy()[:, ::-1], None),
    "big-endian": (VALUES.astype(">u2"), None),
    "half": (VALUES.astype("f2"), None),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_a_numpy_array_is_read(layout):
    array, axes = LAYOUTS[layout]
    data = q.Dataset(image=q.Image(array, transform=PLACE, crs=CRS, axes=axes))
    for sample in samples(q.RandomSampler(data, 16, count=6)):
        assert_array_equal(sample["image"], cut(VALUES, sample["meta"]))
        assert sample["meta"].crs == CRS


def test_an_array_is_not_copied():
    array = np.broadcast_to(np.float32(7), (3, 100_000, 100_000))
    tracemalloc.start()
    data = q.Dataset(image=q.Image(xr.DataArray(array, dims=("band", "y", "x"))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 24
    assert (samples(q.RandomSampler(data, 8, count=1))[0]["image"] == 7).all()


def test_a_numpy_stack_has_its_dates_and_its_mask():
    dates = every(10, 3)
    array = np.ma.masked_less(VALUES, 100)
    data = q.Dataset(image=q.Image(array, transform=PLACE, crs=CRS, times=dates, dates="all"))
    (sample,) = samples(q.GridSampler(data, (40, 50)), valid=True)
    assert sample["meta"].dates["image"] == list(map(str, dates))
    assert_array_equal(sample["image_valid"], VALUES >= 100)


@pytest.mark.parametrize("masked", [False, True])
def test_a_slice_of_rioxarray_lies_where_its_file_does(tmp_path, masked):
    path = write_raster(tmp_path / "a.tif", coordinates(64), nodata=20)
    part = rioxarray.open_rasterio(path, masked=masked)[:, 10:40, 5:45]
    data = q.Dataset(memory=None, file=q.Image(path), array=q.Image(part))
    (sample,) = samples(q.GridSampler(data, (30, 40)), cast=True, valid=True)
    assert_array_equal(sample["array"], sample["file"])
    assert_array_equal(sample["array_valid"], sample["file_valid"])


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_an_xarray_dataset_gives_what_its_netcdf_file_gives(tmp_path, calendar):
    times = xr.date_range("2020-02-27", periods=5, calendar=calendar)
    place = {"time": times, "lat": np.arange(10, 20, dtype="f4") / 10, "lon": np.arange(12.0)}
    values = np.random.default_rng(1).random((2, 5, 10, 12), np.float32)
    cube = xr.Dataset(
        {name: (list(place), own) for name, own in zip("vu", values, strict=True)}, place
    )
    cube.to_netcdf(tmp_path / "a.nc")
    data = q.Dataset(both=q.Image(cube), u=q.Image(tmp_path / "a.nc/u"))
    found = samples(q.GridSampler(pickle.loads(pickle.dumps(data)), (10, 12)))
    assert [it["meta"].time for it in found] == list(times.strftime("%Y-%m-%d"))
    assert_allclose([it["both"] for it in found], values.swapaxes(0, 1))
    assert_array_equal([it["u"][0] for it in found], values[1])


def test_a_geodataframe_is_a_layer_and_a_region(tmp_path):
    square = shapely.box(LEFT + 100, TOP - 200, LEFT + 300, TOP - 100)
    frame = geopandas.GeoDataFrame({"kind": ["wood"]}, geometry=[square], crs=CRS).to_crs(4326)
    image = q.Image(VALUES, transform=PLACE, crs=CRS)
    data = q.Dataset(image=image, mask=q.Mask(frame, class_field="kind"))
    wanted = np.zeros((40, 50))
    wanted[10:20, 10:30] = 1
    assert_array_equal(samples(q.GridSampler(data, (40, 50)))[0]["mask"], wanted)
    inside = q.Dataset(image=image, region=frame.to_crs(CRS).buffer(1, join_style="mitre"))
    assert len(q.GridSampler(inside, 10)) == 2


@pytest.mark.parametrize(
    ("array", "settings", "cause"),
    [
        (np.ones((64, 64, 3)), {}, "name them with `axes`"),
        (np.ones((0, 4)), {}, "is empty"),
        (np.ones((4, 4)), {"crs": CRS}, "add a `transform`"),
        (np.ones((4, 4)), {"transform": PLACE.to_gdal()}, "GDAL's order"),
        (np.ones((2, 4, 4)), {"times": every(1, 3)}, "3 dates for 2 steps"),
        ("a.tif", {"transform": PLACE}, "describe an array in memory"),
    ],
)
def test_an_unclear_array_is_refused(array, settings, cause):
    with pytest.raises(q.Error, match=cause):
        q.Dataset(image=q.Image(array, **settings))
