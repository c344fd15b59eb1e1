"""Layers pair by date, stores join into series, and stacks share their dates."""

import numpy as np
import pytest
import xarray as xr

import quadrat as q
from support import write_raster

from .cubes import SIDE, days, on_the_map, samples, save, series

pytestmark = pytest.mark.filterwarnings("ignore")


def day_numbers(dates):
    return np.asarray(dates, "datetime64[D]").astype(int).tolist()


@pytest.mark.parametrize("extension", ["zarr", "nc"])
def test_stores_by_year_are_one_series_that_splits_by_date(tmp_path, extension):
    dates = days("2019-12-28", 10)
    series(tmp_path / f"b.{extension}", dates[:4])
    series(tmp_path / f"a.{extension}", dates[4:])
    data = q.Dataset(image=q.Image(tmp_path / f"*.{extension}/v"))
    found = [(sample["meta"].time, sample["image"].max()) for sample in samples(data)]
    assert found == list(zip(map(str, dates), day_numbers(dates), strict=True))
    split = q.split.time(data, {"train": "..2019", "val": "2020.."})
    assert [len(samples(split[part])) for part in ("train", "val")] == [4, 6]


def test_steps_still_split_a_dated_array(tmp_path):
    data = q.Dataset(image=q.Image(series(tmp_path / "a.zarr", days("2020-01-01", 10))))
    q.split.time(data, {"train": "0..6", "val": "7.."}).save(tmp_path / "split.geojson")
    val = samples(q.Split.load(tmp_path / "split.geojson", data)["val"])
    assert [sample["meta"].time for sample in val] == ["2020-01-08", "2020-01-09", "2020-01-10"]


def test_layers_pair_by_date_and_not_by_position(tmp_path):
    image = series(tmp_path / "i.zarr", days("2020-01-01", 5))
    mask = series(tmp_path / "m.nc", days("2020-01-03", 5)[::-1])
    found = samples(q.Dataset(image=q.Image(image), mask=q.Mask(mask)))
    assert [sample["mask"].max() for sample in found] == day_numbers(days("2020-01-03", 3))
    assert all(sample["image"].max() == sample["mask"].max() for sample in found)


def test_steps_without_dates_pair_only_if_they_are_as_many(tmp_path):
    image = q.Image(series(tmp_path / "i.zarr", days("2020-01-01", 3)))
    steps = np.arange(4, dtype="u1")[:, None, None] * np.ones((SIDE, SIDE), "u1")
    data = q.Dataset(image=image, mask=q.Mask(save(on_the_map(steps[:3]), tmp_path / "3.zarr")))
    assert [sample["mask"].max() for sample in samples(data)] == [0, 1, 2]
    with pytest.raises(q.Error, match="steps without dates"):
        q.Dataset(image=image, mask=q.Mask(save(on_the_map(steps), tmp_path / "4.zarr")))


def test_a_map_with_one_date_must_say_whether_it_holds_for_all(tmp_path):
    image = q.Image(series(tmp_path / "i.zarr", days("2020-01-01", 3)))
    land = series(tmp_path / "land.nc", ["2020-01-01"], [7])
    with pytest.raises(q.Error, match="`undated`"):
        q.Dataset(image=image, mask=q.Mask(land))
    assert len(samples(q.Dataset(image=image, mask=q.Mask(land, undated=True)))) == 3
    assert len(samples(q.Dataset(image=image, mask=q.Mask(land, date_tags=True)))) == 1


def test_stores_that_repeat_a_date_are_refused(tmp_path):
    series(tmp_path / "a.zarr", days("2020-01-01", 3))
    series(tmp_path / "b.zarr", days("2020-01-03", 3))
    for dates in (None, 2):
        with pytest.raises(q.Error, match=r"a\.zarr.*b\.zarr.*2020-01-03"):
            q.Dataset(image=q.Image(tmp_path / "*.zarr/v", dates=dates))


def stacked(data, count=30):
    for batch in q.Loader(q.RandomSampler(data, 4, count=count, seed=1)):
        yield [batch[name][0].reshape(len(batch[name][0]), -1)[:, 0].tolist() for name in "ab"]


def test_stacks_share_the_dates_that_both_have(tmp_path):
    a = q.Image(series(tmp_path / "a.zarr", days("2020-01-01", 20)), dates=3)
    every_other = series(tmp_path / "b.zarr", days("2020-01-01", 12, step=2))
    found = list(stacked(q.Dataset(a=a, b=q.Mask(every_other, dates=3))))
    assert all(first == second for first, second in found)
    assert {day for first, _ in found for day in first} == set(
        day_numbers(days("2020-01-01", 10, step=2))
    )
    fewer = stacked(q.Dataset(a=a, b=q.Mask(every_other, dates=1)))
    assert all(second == first[1:2] for first, second in fewer)


def test_each_date_of_a_stack_has_the_mask_of_its_year(tmp_path):
    dates = days("2019-12-25", 14)
    years = dates.astype("datetime64[Y]").astype(int) + 1970
    a = q.Image(series(tmp_path / "a.zarr", dates, years), dates=4)
    b = q.Mask(series(tmp_path / "b.zarr", ["2019-01-01", "2020-01-01"], [2019, 2020]), dates=4)
    assert all(first == second for first, second in stacked(q.Dataset(a=a, b=b)))


def test_stacks_of_unlike_dates_need_own_dates(tmp_path):
    a = q.Image(series(tmp_path / "a.zarr", days("2020-01-01", 4, step=2)), dates=2)
    b = series(tmp_path / "b.zarr", days("2020-01-02", 4, step=2))
    with pytest.raises(q.Error, match="own_dates"):
        q.Dataset(a=a, b=q.Image(b, dates=2))
    for first, second in stacked(q.Dataset(a=a, b=q.Image(b, dates=2, own_dates=True)), 5):
        assert [day % 2 for day in first + second] == [0, 0, 1, 1]


def test_a_stack_in_a_split_by_time_counts_its_ground_once(tmp_path):
    data = q.Dataset(a=q.Image(series(tmp_path / "a.zarr", days("2019-12-28", 8)), dates=2))
    train = q.split.time(data, {"train": "..2019", "val": "2020.."})["train"]
    assert len(q.RandomSampler(train, SIDE)) == 1


def test_undated_masks_take_the_dates_of_their_images(tmp_path):
    for year in (2019, 2020):
        for layer in ("image", "mask"):
            write_raster(tmp_path / layer / f"t_{year}.tif", np.full((1, 8, 8), year, "u2"))
    image = q.Image(tmp_path / "image", pattern=r"(?<date>\d{4})")
    found = samples(q.Dataset(image=image, mask=q.Mask(tmp_path / "mask")))
    assert [sample["mask"].max() for sample in found] == [2019, 2020]
    write_raster(tmp_path / "image" / "t_2021.tif", np.ones((1, 8, 8), "u2"))
    with pytest.raises(q.Error, match=r"t_2019\.tif.*t_2020\.tif"):
        q.Dataset(image=image, mask=q.Mask(tmp_path / "mask"))


@pytest.mark.parametrize(
    ("stamps", "shown"),
    [
        (["2020-01-01T00", "2020-01-01T01"], ["2020-01-01T00:00:00Z", "2020-01-01T01:00:00Z"]),
        (["2020-01-01T12", "2020-01-02T12"], ["2020-01-01", "2020-01-02"]),
        (["2020-01-01", "2020-02-01"], ["2020-01", "2020-02"]),
    ],
)
def test_a_series_has_the_same_periods_in_one_file_or_many(tmp_path, stamps, shown):
    one = series(tmp_path / "all.zarr", stamps)
    for number, stamp in enumerate(stamps):
        series(tmp_path / f"{number}.nc", [stamp])
    q.convert(one, tmp_path / "copy.zarr")
    for path in [one, tmp_path / "*.nc", tmp_path / "copy.zarr"]:
        assert [it["meta"].time for it in samples(q.Dataset(image=q.Image(path)))] == shown
    copied = xr.open_zarr(tmp_path / "copy.zarr", consolidated=False)["time"]
    assert np.array_equal(copied, np.array(stamps, "datetime64[s]"))


def numbered(path, numbers, **attributes):
    values = np.arange(len(numbers), dtype="i4")[:, None, None] * np.ones((SIDE, SIDE), "i4")
    return save(on_the_map(values, time=("time", numbers, attributes)), path)


@pytest.mark.parametrize(
    ("first", "units", "shown"),
    [
        (2015, "year", "2016"),
        (20200101, "", "2020-01-02"),
        (20200101.5, "day as %Y%m%d.%f", "2020-01-02"),
        (202001.0, "month as %Y%m.%f", "2020-02"),
    ],
)
def test_dates_in_the_digits_of_numbers_pair_as_dates(tmp_path, first, units, shown):
    image = numbered(tmp_path / "i.nc", [first, first + 1], units=units)
    mask = numbered(tmp_path / "m.nc", [first + 1, first + 2], units=units)
    (sample,) = samples(q.Dataset(image=q.Image(image), mask=q.Mask(mask)))
    assert (sample["meta"].time, sample["image"].max(), sample["mask"].max()) == (shown, 1, 0)


def test_steps_with_other_numbers_do_not_pair_by_position(tmp_path):
    image, same = (numbered(tmp_path / name, [2015, 2016]) for name in ["i.nc", "s.zarr"])
    assert len(samples(q.Dataset(image=q.Image(image), mask=q.Mask(same)))) == 2
    dated = series(tmp_path / "d.nc", ["2016-01-01", "2017-01-01"])
    for other in [numbered(tmp_path / "m.nc", [2016, 2017]), dated]:
        with pytest.raises(q.DataError, match="days since"):
            q.Dataset(image=q.Image(image), mask=q.Mask(other))


@pytest.mark.parametrize("extension", ["zarr", "nc"])
def test_a_series_holds_one_variable_in_one_unit_at_one_level(tmp_path, extension):
    def opened(folder, name="t", units="K", level=500, **settings):
        (tmp_path / folder).mkdir()
        for day, own in enumerate([("t", "K", 500), (name, units, level)], 1):
            cube = on_the_map(np.ones((1, SIDE, SIDE)), [f"2020-01-0{day}"], level=own[2])
            cube["v"].attrs["units"] = own[1]
            save(cube.rename(v=own[0]), tmp_path / folder / f"{day}.{extension}")
        return q.Dataset(image=q.Image(tmp_path / folder / f"*.{extension}", **settings))

    assert len(samples(opened("spelt", units="kelvin"))) == 2
    assert len(samples(opened("settled", units="degC", scale=1))) == 2
    for key, value in [("units", "degC"), ("name", "q"), ("level", 850)]:
        with pytest.raises(q.DataError, match=rf"1\.{extension}.*2\.{extension}.*{value}"):
            opened(key, **{key: value})
