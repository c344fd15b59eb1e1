"""Stacks, steps, periods and composites, judged by NumPy and xarray."""

import warnings

import numpy as np
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.transform import from_origin

import quadrat as q
from series import PATTERN, Series, cut, every, samples
from support import CRS, LEFT, PIXEL, TOP, write_raster

pytestmark = pytest.mark.filterwarnings("ignore:.*(All-NaN|empty slice|no samples come)")


@pytest.fixture(scope="module")
def optical(tmp_path_factory):
    # April has no scene.
    dates = [date for date in every(9, 40) if str(date)[5:7] != "04"]
    return Series(tmp_path_factory.mktemp("optical"), dates)


@pytest.fixture(scope="module")
def radar(tmp_path_factory):
    return Series(tmp_path_factory.mktemp("radar"), every(24, 12, "2020-01-02"), seed=1)


def clearest(masked):
    order = sorted(range(len(masked)), key=lambda date: (np.isfinite(masked[date]).sum(), date))
    result = np.full(masked.shape[1:], np.nan)
    for date in order:
        result = np.where(np.isfinite(masked[date]), masked[date], result)
    return result


JUDGES = {
    "median": lambda masked: np.nanmedian(masked, 0),
    "mean": lambda masked: np.nanmean(masked, 0),
    "max": lambda masked: np.nanmax(masked, 0),
    "least-cloudy": clearest,
}


@pytest.mark.parametrize("method", JUDGES)
def test_each_month_is_the_composite_of_its_clear_pixels(optical, method):
    data = q.Dataset(image=optical.image(period="1month", composite=method, dates=5))
    firsts = set()
    for sample in samples(q.RandomSampler(data, (20, 13), count=12), valid=True):
        months = np.array(sample["meta"].dates["image"], "datetime64[M]")
        assert_array_equal(np.diff(months).astype(int), 1)
        firsts.add(months[0])
        for step, month in enumerate(months):
            own = optical.masked(sample["meta"])[optical.dates.astype("datetime64[M]") == month]
            wanted = JUDGES[method](own) if len(own) else np.full((2, 20, 13), np.nan)
            valid = sample["image_valid"][step]
            assert_array_equal(valid, np.isfinite(wanted[0]))
            assert_allclose(sample["image"][step][:, valid], wanted[:, valid], rtol=1e-6)
            assert sample["image_present"][step] == valid.any()
    assert len(firsts) > 2


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
def test_a_composite_without_a_period_is_one_image(tmp_path, dtype):
    series = Series(tmp_path, every(3, 37), side=32, dtype=dtype)
    data = q.Dataset(image=series.image(composite="median", scale=0.5))
    (sample,) = samples(q.GridSampler(data, 32), cast=True)
    wanted = np.nanmedian(series.masked(sample["meta"]), 0) / 2
    assert_allclose(sample["image"], np.nan_to_num(wanted), rtol=1e-6)


def test_periods_agree_with_xarray_and_line_up_across_sensors(optical, radar):
    data = q.Dataset(a=optical.image(period="20d"), b=radar.image(period="20d", composite="max"))
    (sample,) = samples(q.GridSampler(data, 96))
    cube = xr.DataArray(optical.masked(sample["meta"]), {"time": optical.dates}, ("time", *"cyx"))
    wanted = cube.resample(time="20D").median()
    assert_allclose(sample["a"], wanted, rtol=1e-6)
    days = [str(day)[:10] for day in wanted.time.values]
    assert sample["meta"].dates == {"a": days, "b": days}
    starts = np.array(days, "datetime64[D]")
    has_radar = [((radar.dates >= day) & (radar.dates < day + 20)).any() for day in starts]
    assert_array_equal(sample["b_present"], has_radar)


def test_all_dates_are_padded_and_marked(tmp_path):
    left = Series(tmp_path / "a", every(10, 6), side=32)
    far = from_origin(LEFT + 100 * PIXEL, TOP, PIXEL, PIXEL)
    right = Series(tmp_path / "b", every(7, 4), side=32, seed=2, transform=far)
    data = q.Dataset(image=q.Image(tmp_path, pattern=PATTERN, bands=[1, 2], dates="all"))
    for sample in samples(q.GridSampler(data, 32)):
        own = left if sample["meta"].transform[2] == LEFT else right
        count = len(own.dates)
        assert sample["meta"].dates["image"] == [*map(str, own.dates), *[""] * (6 - count)]
        assert_array_equal(sample["image_present"], np.arange(6) < count)
        assert_array_equal(sample["image"][:count], own.values)
        assert not sample["image"][count:].any()


def nearest(dates, wanted, days):
    away = np.abs(dates - np.datetime64(wanted)).astype(int)
    return str(dates[away.argmin()]) if away.min() <= days else ""


@pytest.mark.parametrize("optional", [False, True])
def test_within_pairs_the_nearest_date(optical, radar, optional):
    data = q.Dataset(a=optical.image(), b=radar.image(within="5d", optional=optional))
    found = {}
    for sample in samples(q.GridSampler(data, 96)):
        (found[sample["meta"].time],) = (date,) = sample["meta"].dates["b"]
        if date:
            assert_array_equal(sample["b"], radar.values[radar.number(date)])
    wanted = {str(date): nearest(radar.dates, date, 5) for date in optical.dates}
    assert found == {own: other for own, other in wanted.items() if other or optional}


def test_within_follows_each_step_of_a_stack(optical, radar):
    data = q.Dataset(a=optical.image(dates=4), b=radar.image(within="7d"))
    for sample in samples(q.RandomSampler(data, 8, count=8)):
        dates = sample["meta"].dates
        assert dates["b"] == [nearest(radar.dates, date, 7) for date in dates["a"]]
        wanted = cut(radar.values, sample["meta"])[list(map(radar.number, dates["b"]))]
        assert_array_equal(sample["b"], wanted)


def test_an_offset_gives_pairs_that_keep_to_their_part(optical):
    data = q.Dataset(after=optical.image(), before=optical.image(time_offset="-60d", within="4d"))
    split = q.split.time(data, {"train": "..2020-07", "test": "2020-08.."})
    for name, first in (("train", "2020-01-01"), ("test", "2020-08-01")):
        own = optical.dates[optical.dates >= np.datetime64(first)]
        pairs = samples(q.GridSampler(split[name], 96))
        assert len(pairs) > 3
        for sample in pairs:
            (before,) = sample["meta"].dates["before"]
            assert before == nearest(own, np.datetime64(sample["meta"].time) - 60, 4)
            assert_array_equal(sample["before"], optical.values[optical.number(before)])


def cube(hours):
    times = np.datetime64("2021-01-01", "ns") + np.array(hours) * np.timedelta64(1, "h")
    values = np.array(hours, "f4")[:, None, None] + np.zeros((1, 6, 12), "f4")
    place = {"lat": np.arange(75, -90, -30), "lon": np.arange(15, 360, 30)}
    return xr.DataArray(values, {"time": times, **place}, name="t2m")


@pytest.mark.parametrize("size", [4, "all"])
def test_steps_cross_neither_a_gap_nor_a_split(tmp_path, size):
    hours = [hour for hour in range(72) if hour != 30]
    cube(hours[:50]).to_netcdf(tmp_path / "a.nc")
    cube(hours[50:]).to_netcdf(tmp_path / "b.nc")
    files = tmp_path / "*.nc"
    with warnings.catch_warnings(action="error"):
        data = q.Dataset(
            past=q.Image(files, steps=range(-3, 1)),
            future=q.Image(files, steps=[6]),
            land=q.Image(cube([9]).isel(time=0, drop=True)),
        )
    split = q.split.time(data, {"train": "..2021-01-02", "test": "2021-01-03.."})
    for name, own in (("train", [*range(3, 24), *range(34, 42)]), ("test", range(51, 66))):
        seen = set()
        for sample in samples(q.GridSampler(split[name], size)):
            now = sample["past"][-1].max()
            assert_array_equal(sample["past"][:, 0, 0, 0], now + np.arange(-3, 1))
            assert_array_equal(sample["future"], np.full_like(sample["past"][:1], now + 6))
            assert (sample["land"] == 9).all()
            seen.add(now)
        assert seen == set(own)


def test_an_optional_layer_costs_no_ground_and_no_labels(tmp_path):
    ones = np.ones((1, 64, 128), np.uint8)
    image, mask = (write_raster(tmp_path / f"{name}.tif", ones) for name in ("image", "mask"))
    half = write_raster(tmp_path / "half.tif", 7 * ones[..., :40])
    data = q.Dataset(image=q.Image(image), extra=q.Image(half, optional=True), mask=q.Mask(mask))
    left, right = samples(q.GridSampler(data, 64, min_valid=1), cast=True, valid=True)
    assert (left["mask"] == 1).all()
    assert (right["mask"] == 1).all()
    assert_array_equal(left["extra_valid"][0], np.arange(64) < 40)
    assert (left["extra_present"], right["extra_present"]) == (True, False)

    data = q.Dataset(image=q.Image(image), mask=q.Mask(half, optional=True))
    for options, none in (({}, 255), ({"cast": True}, -100)):
        left, right = samples(q.GridSampler(data, 64), **options)
        assert_array_equal(left["mask"][0], np.where(np.arange(64) < 40, 7, none))
        assert (right["mask"] == none).all()


def test_an_empty_cell_of_a_manifest_is_a_missing_layer(tmp_path):
    ones = np.ones((1, 16, 16), np.uint8)
    for name in "abs":
        write_raster(tmp_path / f"{name}.tif", ones)
    (tmp_path / "m.csv").write_text("image,radar,mask\na.tif,s.tif,\nb.tif,,s.tif\n")
    layers = {"image": q.Image(), "radar": q.Image(), "mask": q.Mask()}
    data = q.Dataset(layers, manifest=tmp_path / "m.csv")
    first, second = samples(q.GridSampler(data, 16), cast=True)
    assert [it["radar_present"] for it in (first, second)] == [True, False]
    assert [set(it["mask"].flat) for it in (first, second)] == [{-100}, {1}]


@pytest.fixture(scope="module")
def two_sizes(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("sizes"), np.random.default_rng(3)
    files = {}
    for name, pixel in (("image", 10), ("coarse", 30), ("fine", 5)):
        values = random.integers(1, 250, (1, 1800 // pixel, 1800 // pixel), np.uint8)
        place = from_origin(LEFT, TOP, pixel, pixel)
        files[name] = write_raster(folder / f"{name}.tif", values, transform=place)
    return files


def native(files):
    return q.Dataset(
        image=q.Image(files["image"]),
        coarse=q.Image(files["coarse"], resolution="native"),
        fine=q.Mask(files["fine"], resolution="native"),
    )


def test_a_native_layer_has_its_own_pixels_of_the_same_ground(two_sizes):
    part = q.split.grid_cells(native(two_sizes), [0.5, 0.5], cell_size="90px", size=24)["train"]
    for sample in samples(q.RandomSampler(part, "240m", count=20)):
        _, _, left, _, _, top = sample["meta"].transform
        for name, path in two_sizes.items():
            with rasterio.open(path) as file:
                window = file.window(left, top - 240, left + 240, top)
                assert_array_equal(sample[name].squeeze(), file.read(1, window=window))
        assert sample["meta"].transforms["coarse"] == [30, 0, left, 0, -30, top]
    with pytest.raises(q.ConfigError, match="multiple of 3 pixels, and not 32; use 33"):
        q.GridSampler(part, 32)


def test_a_native_layer_turns_with_the_others(tmp_path):
    files = {}
    for name, pixel in (("image", 10), ("coarse", 30), ("fine", 5)):
        centres = (np.indices((1800 // pixel,) * 2, np.float32) + 0.5) * pixel
        place = from_origin(LEFT, TOP, pixel, pixel)
        files[name] = write_raster(tmp_path / f"{name}.tif", centres, transform=place)
    data = q.Dataset(image=q.Image(files["image"]), b=q.Image(files["coarse"], resolution="native"))
    sampler = q.RandomSampler(data, 24, count=8, rotate=180, scale=(0.7, 1.4))
    for sample in samples(sampler, flips=True, turns=True):
        assert_allclose(sample["b"], sample["image"][:, 1::3, 1::3], atol=0.2)


def test_a_grid_counts_each_label_of_a_finer_mask_once(two_sizes):
    sampler = q.GridSampler(native(two_sizes), 48, stride=30)
    masks = np.stack([it["fine"] for it in samples(sampler, once=True, ignore=-1)])
    with rasterio.open(two_sizes["fine"]) as file:
        assert_array_equal(np.bincount(masks[masks >= 0]), np.bincount(file.read().flat))


def test_models_get_the_place_the_dates_and_the_bands_as_numbers(optical):
    from pyproj import Transformer

    data = q.Dataset(image=optical.image(dates=3, wavelengths=[0.49, 0.665]))
    for sample in samples(q.RandomSampler(data, 16, count=4), metadata=True, flips=True):
        meta = sample["meta"]
        centre = rasterio.Affine(*meta.transform) @ (8, 8)
        assert_allclose(sample["lonlat"], Transformer.from_crs(CRS, 4326).transform(*centre)[::-1])
        dates = np.array(meta.dates["image"], "datetime64[D]")
        assert_array_equal(sample["image_days"], dates.astype(int))
        wanted = [[*day.timetuple()[:3], day.timetuple().tm_yday, 0] for day in dates.tolist()]
        assert_array_equal(sample["image_date"], wanted)
        assert sample["image_gsd"] == 10
        assert_allclose(sample["image_wavelengths"], [0.49, 0.665])


def test_a_preset_knows_its_wavelengths(tmp_path):
    for band in ("B04", "B8A"):
        write_raster(tmp_path / f"T33TWM_20230101T100000_{band}.tif", np.ones((1, 8, 8), "u2"))
    data = q.Dataset(s2=q.Image(tmp_path, preset="sentinel2-l2a"))
    (sample,) = samples(q.GridSampler(data, 8), metadata=True)
    assert_allclose(sample["s2_wavelengths"], [0.665, 0.865])
    assert sample["s2_date"].ravel().tolist() == [2023, 1, 1, 1, 10]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"period": "1month", "dates": 30}, {"period": "1month"}, "30 periods of 1month in a row"),
        ({"period": "1month"}, {"period": "7d"}, "cannot line up"),
        ({"period": "1month", "dates": 2}, {"dates": 3}, "differ in `dates`"),
        ({"steps": [0, 99]}, {"within": "9d"}, r"`steps` asks for \[0, 99\]"),
        ({"within": "7d"}, {}, "put another image layer first"),
        ({"dates": 3}, {"steps": [1]}, "needs one date for each sample"),
        ({"composite": "max", "dates": 3}, {}, "add one, or remove `dates`"),
        ({}, {"within": "1m"}, "not a length of time"),
        ({}, {"time_offset": "5years"}, "the date 5year away"),
    ],
)
def test_what_nothing_can_meet_fails_at_the_start(optical, radar, first, second, cause):
    with pytest.raises(q.Error, match=cause):
        q.Dataset(a=optical.image(**first), b=radar.image(**second))


def days(dates, **settings):
    """A layer whose values are its dates, in days."""
    dates = np.array(dates, "datetime64[h]")
    values = np.broadcast_to(dates.astype("f4")[:, None, None] / 24, (len(dates), 8, 8))
    return q.Image(
        values, times=dates, transform=(10, 0, 0, 0, -10, 0), crs="EPSG:32633", **settings
    )


def as_date(values):
    return str(np.datetime64(int(values.max()), "D"))


def test_the_day_of_an_image_does_not_narrow_a_composite_beside_it():
    first, others = days(every(20, 3)), every(5, 20, "2020-01-06")
    for settings, expected in [
        ({}, ["2020-04-10"] * 3),
        ({"period": "1month"}, ["2020-01-31", "2020-01-31", "2020-02-25"]),
        ({"within": "7d"}, ["2020-01-11", "2020-01-31", "2020-02-20"]),
    ]:
        data = q.Dataset(a=first, b=days(others, composite="max", **settings))
        assert [as_date(it["b"]) for it in samples(q.GridSampler(data, 8))] == expected
    monthly = q.Dataset(a=days(others, period="1month", composite="max"))
    assert as_date(monthly.read((0, -10, 10, 0), time="2020-01-07")["a"]) == "2020-01-31"


def test_the_image_before_is_never_the_image_after():
    dates = every(16, 3)
    data = q.Dataset(after=days(dates), before=days(dates, time_offset="-16d", within="20d"))
    found = samples(q.GridSampler(data, 8))
    assert [(it["after"] - it["before"]).max() for it in found] == [16, 16]


def test_one_extra_step_hides_no_gap():
    dates = [*every(1, 20), np.datetime64("2020-01-24T12"), *every(1, 20, "2020-06-01")]
    data = q.Dataset(now=days(dates), later=days(dates, steps=[1]))
    assert max((it["later"] - it["now"]).max() for it in samples(q.GridSampler(data, 8))) == 1


@pytest.mark.parametrize(
    ("times", "expected"),
    [([2019, 2020], ["2019", "2020"]), ([20190105, "20190107"], ["2019-01-05", "2019-01-07"])],
)
def test_times_of_an_array_may_be_numbers(times, expected):
    data = q.Dataset(a=q.Image(np.ones((2, 8, 8)), times=times))
    assert [it["meta"].time for it in samples(q.GridSampler(data, 8))] == expected
