"""What STAC items say of values, place and time, beside what their files say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quadrat as q

from .band_support import catalogue, item, pixels, samples, write

OLD = [{"scale": 0.5, "nodata": 4}, {"scale": 2, "offset": 10, "nodata": 6}]
NEW = [
    {"name": "a", "raster:scale": 0.5, "nodata": 4},
    {"name": "b", "raster:scale": 2, "raster:offset": 10, "nodata": 6},
]
NAMES = [{"name": "a"}, {"name": "b"}]


def image(folder, facts, properties=None, **settings):
    one = item("a", {"data": {"href": "a.tif"} | facts}, properties)
    return q.Image(stac=catalogue(folder / "items.json", one), **settings)


@pytest.mark.parametrize("tags", [{}, {"scales": [0.5, 2], "offsets": [0, 10]}])
@pytest.mark.parametrize(
    ("facts", "properties"),
    [
        ({"raster:bands": OLD, "eo:bands": NAMES}, {}),
        ({"bands": NEW}, {}),
        ({}, {"bands": NEW}),
        ({"bands": NAMES}, {"bands": NEW[::-1]}),
        ({"bands": [NEW[0], {"name": "b", "raster:offset": 10}], "nodata": 6}, {"raster:scale": 2}),
    ],
)
def test_each_band_has_its_own_scale_offset_nodata_and_name(tmp_path, facts, properties, tags):
    values = np.random.default_rng(0).integers(1, 9, (2, 16, 16))
    write(tmp_path / "a.tif", values, **tags)
    meant = values * [[[0.5]], [[2]]] + [[[0]], [[10]]]
    valid = values != [[[4]], [[6]]]
    [sample] = samples(image(tmp_path, facts, properties))
    assert_allclose(sample["image"], meant * valid.all(axis=0))
    [sample] = samples(image(tmp_path, facts, properties, bands=["b"]))
    assert_allclose(sample["image"], (meant * valid)[1:])


def test_the_tags_of_a_file_beat_its_item(tmp_path):
    write(tmp_path / "a.tif", [100], scales=[3])
    assert_allclose(pixels(image(tmp_path, {"raster:scale": 2, "raster:offset": 1})), [[300]])
    with pytest.raises(q.DataError, match="set `offset`"):
        q.Dataset(image=image(tmp_path, {"raster:scale": 3, "raster:offset": 1}))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("options", "west"),
    [({}, 500_000), ({"crs": None}, 500_000), ({"crs": None, "transform": None}, 500_080)],
)
def test_an_item_places_only_what_its_file_does_not(tmp_path, options, west):
    write(tmp_path / "a.tif", [1], **options)
    place = {"proj:code": "EPSG:32633", "proj:shape": [16, 16]}
    place["proj:transform"] = [10, 0, 500_080, 0, -10, 5_000_000]
    [sample] = samples(image(tmp_path, place))
    assert (sample["meta"].transform[2], sample["meta"].crs) == (west, "EPSG:32633")


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("{0}-01-01T00:00:00Z", "{1}-01-01T00:00:00Z"),
        ("{0}-01-01T00:00:00Z", "{0}-12-31T23:59:59.999Z"),
        ("{0}-01-01T00:00:00.000+09:00", "{1}-01-01T00:00:00.000+09:00"),
        ("{0}-01-01T00:00:00-08:00", "{0}-12-31T23:59:59-08:00"),
        ("{0}-01-01", "{0}-12-31"),
    ],
)
def test_a_year_has_its_first_and_last_day_and_no_other(tmp_path, start, end):
    def of(name, year, times):
        return item(name, {"data": {"href": write(tmp_path / f"{name}.tif", [year]).name}}, times)

    def span(year):
        first, last = (text.format(year, year + 1) for text in (start, end))
        return {"datetime": None, "start_datetime": first, "end_datetime": last}

    masks = [of(f"mask{year}", year, span(year)) for year in (2019, 2020, 2021)]
    days = ["2019-12-31T23:00:00Z", "2020-01-01T00:00:00Z", "2020-12-31T12:00:00Z"]
    images = [of(day[:10], int(day[:4]), {"datetime": day}) for day in days]
    found = samples(
        q.Image(stac=catalogue(tmp_path / "images.json", *images, of("all", 2021, span(2021)))),
        mask=q.Mask(stac=catalogue(tmp_path / "masks.json", *masks)),
    )
    years = [(sample["image"].max(), sample["mask"].max()) for sample in found]
    assert_array_equal(years, [[year] * 2 for year in (2019, 2020, 2020, 2021)])


def test_an_item_that_ends_before_it_starts_is_refused(tmp_path):
    times = {"start_datetime": "2021-01-01T00:00:00Z", "end_datetime": "2020-01-01T00:00:00Z"}
    with pytest.raises(q.DataError, match=r"ends .* before it starts"):
        q.Dataset(image=image(tmp_path, {}, times))


def test_links_that_differ_only_in_their_query_are_refused(tmp_path):
    urls = [f"https://example.invalid/get.tif?id={number}" for number in (1, 2)]
    stac = catalogue(tmp_path / "items.json", *(item(it[-1], {"a": {"href": it}}) for it in urls))
    with pytest.raises(q.Error, match="quer"):
        q.Dataset(image=q.Image(stac=stac))
