"""The dates of an array's steps, judged by cftime."""

from pathlib import Path
from typing import Any

import cftime
import numpy as np
import pytest
import xarray as xr
import zarr

import quadrat as q

from .cf import samples, store

CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]


def cube(counts: Any, units: str, bounds: Any = None, **attributes: Any) -> Any:
    """Each step is filled with its number."""
    values = np.arange(len(counts), dtype="i4")[:, None, None] + np.zeros((2, 2), "i4")
    data = xr.Dataset({"v": (("when", "lat", "lon"), values)}, {"lat": [1, 2], "lon": [3, 4]})
    if bounds is not None:
        data["ends"], attributes["bounds"] = (("when", "end"), bounds), "ends"
    return data.assign_coords(when=("when", counts, {"units": units, **attributes}))


def dates(path: Path) -> list[str]:
    """In the file's order."""
    found = {int(sample["image"].max()): sample["meta"].time for sample in samples(path)}
    return [found[step] for step in range(len(found))]


def judged(counts: Any, units: str, calendar: str = "standard") -> list[str]:
    return [f"{date.isoformat()[:19]}Z" for date in cftime.num2date(counts, units, calendar)]


@pytest.mark.parametrize("calendar", CALENDARS)
def test_any_time_is_cftimes(tmp_path: Path, calendar: str) -> None:
    units = "minutes since 1582-10-01 06:30:00"
    anywhere = np.random.default_rng(0).integers(-8e8, 8e8, 40)
    februaries = [cftime.datetime(year, 2, 28, calendar=calendar) for year in (1500, 1900, 2000)]
    around = cftime.date2num(februaries, units)[:, None] + 610 * np.arange(-1, 9)
    counts = np.concatenate([anywhere, around.ravel(), 1440 * np.arange(6)])
    path = store(cube(counts, units, calendar=calendar), tmp_path)
    assert dates(path) == judged(counts, units, calendar)


@pytest.mark.parametrize(
    ("units", "counts"),
    [
        ("hours since 1-1-1 00:00:0.0", [17522904.0, 17522910.0]),
        ("seconds since 1992-10-8 15:15:42 -06:00", [0, 100]),
        ("days since 2000-01-01T00:00:00+05:30", [0.25, 1 / 24]),
        ("Hours since 1900-01-01 00:00:00.0 UTC", np.int32([1051896, 1051897])),
        ("milliseconds since 1970-01-01T00:00:00Z", [1600000000500, 1600000009000]),
        ("microseconds since 2020-02-29", [-1000000, 3600000000]),
    ],
)
def test_units_are_cftimes(tmp_path: Path, units: str, counts: Any) -> None:
    assert dates(store(cube(counts, units), tmp_path, 2)) == judged(counts, units)


def test_single_floats_give_the_hours_that_they_were_rounded_from(tmp_path: Path) -> None:
    path = store(cube(np.float32(44000 + np.arange(1, 6) / 24), "days since 1900-01-01"), tmp_path)
    assert dates(path) == judged(44000 * 24 + np.arange(1, 6), "hours since 1900-01-01")


@pytest.mark.parametrize(
    ("days", "bounds", "calendar", "expected"),
    [
        ([0, 365], None, "standard", ["2001", "2002"]),
        ([0, 31, 59], None, "standard", ["2001-01", "2001-02", "2001-03"]),
        ([15.5, 45], None, "noleap", ["2001-01", "2001-02"]),
        ([30, 58], None, "standard", ["2001-01", "2001-02"]),
        ([0, 59], None, "standard", ["2001-01-01", "2001-03-01"]),
        ([0.5, 8.5], None, "standard", ["2001-01-01", "2001-01-09"]),
        ([58, 59, 60], None, "360_day", ["2001-02-29", "2001-02-30", "2001-03-01"]),
        ([31, 59], [[0, 31], [31, 59]], "noleap", ["2001-01", "2001-02"]),
        ([180], [[0, 360]], "360_day", ["2001"]),
        ([59.5, 60.5], [[59, 60], [60, 61]], "360_day", ["2001-02-30", "2001-03-01"]),
        ([40], None, "standard", ["2001-02-10"]),
    ],
)
def test_a_step_stands_for_a_period(
    tmp_path: Path, days: Any, bounds: Any, calendar: str, expected: list[str]
) -> None:
    data = cube(days, "days since 2001-01-01", bounds, calendar=calendar)
    assert dates(store(data, tmp_path)) == expected


@pytest.mark.filterwarnings("ignore::Warning")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("unit", ["D", "ns", "10s"])
def test_numpy_dates(tmp_path: Path, version: Any, unit: str) -> None:
    path, days = store(cube([0, 1], ""), tmp_path, version), ["1969-12-30", "2024-02-29"]
    values = np.array(days, f"M8[{unit}]")
    zarr.create_array(path.parent / "when", data=values, overwrite=True, zarr_format=version)
    assert dates(path) == days


def test_a_forecast_has_its_valid_time(tmp_path: Path) -> None:
    start = np.datetime64("2020-01-01T00", "ns")
    steps = np.array([6, 12], "m8[h]").astype("m8[ns]")
    data = cube(steps, "").assign_coords(when=steps, time=start, valid_time=("when", start + steps))
    assert dates(store(data, tmp_path)) == ["2020-01-01T06:00:00Z", "2020-01-01T12:00:00Z"]
    assert dates(store(data.isel(when=0), tmp_path)) == ["2020-01-01T06:00:00Z"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (cube([0, 1, 0], "days since 2001-01-01"), "2001-01-01T00:00:00Z twice"),
        (cube([0, np.nan], "days since 2001-01-01"), "missing"),
        (cube([0, 1e300], "days since 2001-01-01"), "out of range"),
        (cube([0, 1], "days since launch"), "not understood"),
        (cube([0, 1], "days since 2001-02-30"), "not understood"),
        (cube([0, 1], "days since 2001-01-01", calendar="lunar"), "lunar"),
    ],
)
def test_times_that_cannot_be_told_are_refused(tmp_path: Path, data: Any, cause: str) -> None:
    with pytest.raises(q.DataError, match=rf"0\.zarr/v.*{cause}"):
        samples(store(data, tmp_path))


def test_a_saved_index_keeps_even_steps_short_and_sees_a_change(tmp_path: Path) -> None:
    path = store(cube(np.arange(300), "hours since 2001-01-01"), tmp_path, when={"chunks": (100,)})

    def last() -> Any:
        data = q.Dataset(image=q.Image(path), index=tmp_path / "index")
        return q.Loader(q.GridSampler(data, 2)).get(0, 299)["meta"].time

    assert [last(), last()] == 2 * judged([299], "hours since 2001-01-01")
    assert sum(file.stat().st_size for file in (tmp_path / "index").iterdir()) < 2000
    zarr.open_array(path.parent / "when")[-1] = 5000
    assert [last()] == judged([5000], "hours since 2001-01-01")
