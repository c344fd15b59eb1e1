"""Lists of places, single windows and tables, judged by rasterio and NumPy."""

import csv
import os
import pickle
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import quadrat as q
from series import PATTERN, Series, cut, every, point, samples
from support import CRS, LEFT, TOP, coordinates, python, read, write_raster

pytestmark = pytest.mark.filterwarnings("ignore:.*(leaves out|no samples come|pixel sizes)")


def plots(pixels, **columns):
    places = [shapely.Point(point(*pixel)) for pixel in pixels]
    return geopandas.GeoDataFrame(columns, geometry=places, crs=CRS)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Two tiles side by side, whose values are their pixels' rows and columns."""
    folder = tmp_path_factory.mktemp("grid")
    for column in (0, 256):
        write_raster(folder / f"{column}.tif", coordinates(256, column), column)
    return q.Dataset(image=q.Image(folder))


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return Series(tmp_path_factory.mktemp("series"), every(16, 9), side=200)


@pytest.fixture(scope="module")
def scenes_folder():
    if "QUADRAT_CORPUS" not in os.environ:
        pytest.skip("QUADRAT_CORPUS is not set")
    return Path(os.environ["QUADRAT_CORPUS"], "scenes")


@pytest.mark.parametrize("size", [1, 5, 33])
@pytest.mark.parametrize("form", ["frame", "gpkg", "csv"])
def test_each_place_comes_once_with_its_id_and_columns(grid, tmp_path, form, size):
    pixels = np.random.default_rng(0).integers(20, [230, 490], (300, 2))
    names = [f"{number:03}" for number in range(300)]
    places = plots(pixels, plot=names, mass=np.arange(300) / 4, kind=["=a", "b", "c"] * 100)
    places = places.to_crs(4326)
    if form == "gpkg":
        places.to_file(places := tmp_path / "plots.gpkg")
    elif form == "csv":
        table = places.assign(Lon=places.geometry.x, Lat=places.geometry.y).drop(columns="geometry")
        table.to_csv(places := tmp_path / "plots.csv", sep=";", decimal=",", index=False)
    settings = {"id_field": "plot", "columns": ["mass", "kind"]}
    found = samples(pickle.loads(pickle.dumps(q.ListSampler(grid, places, size, **settings))))
    assert [it["meta"].id for it in found] == names
    assert found[3]["meta"].columns == {"mass": 0.75, "kind": "=a"}
    assert_array_equal([it["mass"] for it in found], np.arange(300) / 4)
    around = np.indices((size, size)) - size // 2
    assert_array_equal([it["image"] for it in found], pixels[..., None, None] + around)

    shuffled = q.ListSampler(grid, places, size, shuffle=True, **settings)
    ranks = [samples(shuffled, rank=rank, world_size=3) for rank in range(3)]
    order = [it["meta"].id for own in ranks for it in own]
    assert sorted(order) == names != order
    for sample in ranks[1]:
        assert_array_equal(sample["image"], found[int(sample["meta"].id)]["image"])


@pytest.mark.parametrize("pad", [False, True])
def test_places_obey_the_split(grid, pad):
    split = q.split.grid_cells(grid, {"a": 0.5, "b": 0.5}, cell_size="64px", size=9)
    places = plots(np.random.default_rng(1).integers(4, [252, 508], (400, 2)))
    shown, ids = {}, []
    for name in split:
        own = samples(q.ListSampler(split[name], places, 9, pad=pad), valid=True)
        shown[name] = {tuple(at) for it in own for at in it["image"][:, it["image_valid"]].T}
        ids += [it["meta"].id for it in own]
    assert not shown["a"] & shown["b"]
    assert len(set(ids)) == len(ids)
    assert len(ids) == 400 if pad else 250 < len(ids) < 400


def test_places_that_cannot_be_read_are_listed(grid):
    places = plots([(50, 50), (-40, 3), (1, 1), (9, 9)], plot=["good", "far", "edge", "none"])
    places.loc[3, "geometry"] = None
    with pytest.raises(q.DataError, match=r"\(none\) without.*\(far\) outside.*\(edge\) whose"):
        q.ListSampler(grid, places, 16, id_field="plot")
    with pytest.warns(q.QuadratWarning, match="left out"):
        sampler = q.ListSampler(grid, places, 16, id_field="plot", skip=True, pad=True)
    _, edge = samples(sampler, valid=True)
    assert edge["image_valid"].sum() == 10 * 10


def test_without_a_size_a_window_spans_its_place(grid):
    boxes = [(LEFT + 2500, TOP - 130, LEFT + 2700, TOP - 100), (LEFT + 5, TOP - 45, LEFT + 20, TOP)]
    sampler = q.ListSampler(grid, boxes)
    wide, small = samples(sampler, alone=True)
    assert_array_equal(wide["image"], np.mgrid[10:13, 250:270])
    assert_array_equal(small["image"], np.mgrid[0:5, 0:2])
    assert next(iter(q.Loader(sampler, 2, ragged=True)))["image"].shape == (2, 2, 5, 20)
    assert_array_equal(grid.read(boxes[0])["image"], wide["image"])


def test_a_place_takes_the_image_nearest_to_its_date(series):
    data = q.Dataset(image=series.image())
    dates = np.array(["2020-01-07", "2020-03-20", "2020-05-12"], "datetime64[s]")
    places = plots([(9, 9)] * 3, day=dates)
    sampler = q.ListSampler(data, places, 4, date_field="day", within="6d")
    wanted = ["2020-01-05", "2020-03-25", "2020-05-12"]
    for sample, date in zip(samples(sampler), wanted, strict=True):
        assert_array_equal(sample["image"], cut(series.values, sample["meta"])[series.number(date)])
    split = q.split.time(data, {"early": "..2020-03-22", "late": "2020-03-23.."})
    parts = [q.ListSampler(split[it], places, 4, date_field="day", within="20d") for it in split]
    assert list(map(len, parts)) == [1, 2]
    with pytest.raises(q.DataError, match=r"\(0, 1\) without enough images"):
        q.ListSampler(data, places, 4, date_field="day")
    with pytest.raises(q.ConfigError, match="several dates"):
        q.ListSampler(data, places, 4)


def test_a_stack_keeps_to_the_dates_of_its_place(series):
    places = plots([(9, 9), (70, 5)], a=["2020-01", "2020-03-01"], b=["2020-02", "2020-03-31"])
    data = q.Dataset(image=series.image(dates="all"))
    first, second = samples(q.ListSampler(data, places, 2, date_field="a", end_field="b"))
    assert first["meta"].dates["image"] == list(map(str, series.dates[:4]))
    assert second["meta"].dates["image"] == ["2020-03-09", "2020-03-25", "", ""]
    assert_array_equal(second["image"][:2], cut(series.values, second["meta"])[4:6])


def test_a_list_in_no_order_decodes_each_block_once(tmp_path):
    blocks = {"blockxsize": 512, "blockysize": 512}
    series = Series(tmp_path, every(5, 12), side=1024, **blocks)
    pixels = np.random.default_rng(2).integers(0, 1024, (4000, 2))
    data = q.Dataset(image=q.Image(tmp_path, pattern=PATTERN, dates="all"))
    loader = q.Loader(q.ListSampler(data, [point(*it) for it in pixels], 1), 64, memory="32MiB")
    values = np.concatenate([batch["image"][..., :2, 0, 0] for batch in loader])
    assert_array_equal(values, series.values[..., pixels[:, 0], pixels[:, 1]].transpose(2, 0, 1))
    assert loader.budget.blocks_decoded == 12 * 4


def test_small_windows_are_the_same_in_an_epoch_and_alone(series, tmp_path):
    coarse = write_raster(tmp_path / "a.tif", coordinates(200).astype("f4"), crs=CRS)
    data = q.Dataset(
        a=series.image(dates=3),
        b=series.image(period="2months", own_dates=True),
        c=q.Image(coarse, size=8),
        resolution=13,
    )
    pixels = np.random.default_rng(3).integers(20, 180, (500, 2))
    sampler = q.ListSampler(data, plots(pixels), 4, shuffle=True)
    loader = q.Loader(sampler, 7, flips=True, valid=True, memory="24MiB")
    other = q.Loader(sampler, flips=True, valid=True)
    for batch in loader:
        alone = other.get(0, batch["meta"][0].index)
        for name in alone.keys() - {"meta"}:
            assert_array_equal(batch[name][0], alone[name])


def test_a_window_as_xarray_has_its_place_and_dates(series):
    import rioxarray

    data = q.Dataset(image=series.image(dates="all"))
    bounds = (LEFT + 100, TOP - 300, LEFT + 250, TOP - 200)
    window = data.read(bounds, time=("2020-02", "2020-03"), xarray=True)["image"]
    assert_array_equal(window.time, series.dates[2:6])
    judge = rioxarray.open_rasterio(series.folder / "s_20200206.tif").rio.clip_box(*bounds)
    assert_array_equal(window[0], judge[:2])
    assert (window.rio.crs, window.rio.transform()) == (judge.rio.crs, judge.rio.transform())


def test_sizes_and_strides_take_lengths(grid):
    sampler = q.GridSampler(grid, "0.64km", stride=("320m", 64))
    assert len(sampler) == 7 * 8
    assert samples(sampler)[0]["image"].shape == (2, 64, 64)
    with pytest.raises(q.ConfigError, match="does not say how large its pixels are"):
        q.GridSampler(q.Dataset(image=q.Image(np.ones((9, 9)))), "10m")


def test_the_command_writes_a_row_for_each_place_and_date(series, tmp_path):
    plots([(3, 4), (150, 9)], plot=["=1+1", "b"]).to_file(places := tmp_path / "plots.gpkg")
    data = ["--image", series.folder, "--pattern", PATTERN, "--dates", "all"]
    output = ["--places", places, "--id-field", "plot", "-o", tmp_path / "out.csv"]
    python("-m", "quadrat", "extract", *data, *output)
    with (tmp_path / "out.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "image_date", "image_1", "image_2", "image_3"]
    assert [row[:2] for row in rows] == [[a, str(b)] for a in ("'=1+1", "b") for b in series.dates]
    assert [int(row[3]) for row in rows[9:]] == series.values[:, 1, 150, 9].tolist()


def test_landsat_series_at_real_points_agree_with_rasterio(scenes_folder):
    folder = scenes_folder / "landsat8-newyork-timeseries"
    pattern = r"_(?<date>\d{8})_(?<band>B\w+)\.TIF$"
    image = q.Image(
        folder, pattern=pattern, bands="B5", nodata=0, dates="all", resampling="nearest"
    )
    sampler = q.ListSampler(q.Dataset(image=image), folder / "ny_samples.gpkg", 1, columns="class")
    places, compared = geopandas.read_file(folder / "ny_samples.gpkg").to_crs(32618), 0
    for sample in samples(sampler):
        place = places.geometry[sample["meta"].id]
        for date, value in zip(sample["meta"].dates["image"], sample["image"].flat, strict=True):
            judged = {0}
            for path in folder.glob(f"*_{date.replace('-', '')}_B5.TIF"):
                with rasterio.open(path) as file:
                    judged.add(next(file.sample([(place.x, place.y)]))[0])
            assert value in (judged - {0} or {0})
            compared += value > 0
    assert len(sampler) == 39
    assert compared > 200


def test_elktons_pan_band_keeps_its_resolution(scenes_folder):
    red, pan = (scenes_folder / f"landsat8-elkton-bands/L8-B{n}-Elkton-VA.tiff" for n in (4, 8))
    data = q.Dataset(red=q.Image(red), pan=q.Image(pan, resolution="native", resampling="nearest"))
    for sample in samples(q.RandomSampler(data, 32, count=4)):
        assert sample["pan"].shape == (1, 64, 64)
        place = rasterio.Affine(*sample["meta"].transforms["pan"])
        with rasterio.open(pan) as file:
            judged = [*file.sample(place @ (x + 0.5, y + 0.5) for y, x in np.ndindex(64, 64))]
        assert (sample["pan"].ravel() == np.ravel(judged)).mean() > 0.99


def test_mt_hood_reads_as_rasterio_does(scenes_folder):
    dem, fuel = (
        scenes_folder / f"mt-hood-dem-fuel/lf_{n}_220_mt_hood_utm.tif" for n in ("elev", "fbfm40")
    )
    with rasterio.open(dem) as file:
        bounds = file.window_bounds(((300, 340), (500, 570)))
    window = q.Dataset(dem=q.Image(dem), fuel=q.Mask(fuel)).read(bounds)
    assert_allclose(window["dem"], read(dem)[:, 300:340, 500:570])
    assert_array_equal(window["fuel"], read(fuel)[0, 300:340, 500:570])


def test_a_place_across_the_edge_of_a_global_grid_is_not_the_other_side_of_the_earth():
    longitudes = np.tile(np.arange(360, dtype="f4"), (180, 1))
    data = q.Dataset(a=q.Image(longitudes, transform=(1, 0, 0, 0, -1, 90), crs="EPSG:4326"))
    assert data.read((-12, 0, -10, 1))["a"].ravel().tolist() == [348, 349]
    edges = samples(q.ListSampler(data, [(0, 5), (360, 5), (-0.1, 5)], 1))
    assert [it["a"].item() for it in edges] == [0, 0, 359]
    with pytest.raises(q.DataError, match="runs past the data"):
        data.read((-10, 35, 30, 60))
    with pytest.raises(q.DataError, match="runs past the data"):
        q.ListSampler(data, [(-2, 0, 2, 1)], 4)


@pytest.mark.parametrize("alone", [False, True])
def test_a_point_gets_the_pixel_under_it_on_every_grid(tmp_path, alone):
    random = np.random.default_rng(1)
    grids = {"a": (10, 0), "b": (10, 3), "c": (4, 1), "d": (60, 0)}
    layers = {}
    for name, (side, shift) in grids.items():
        place = rasterio.Affine(side, 0, LEFT - shift, 0, -side, TOP + shift)
        path = write_raster(
            tmp_path / f"{name}.tif", random.random((1, 99, 99), "f4"), transform=place
        )
        layers[name] = q.Image(path, resolution="native" if name == "d" and alone else None)
    places = (random.random((60, 2)) * (370, -370) + (LEFT + 10, TOP - 10)).tolist()
    found = samples(q.ListSampler(q.Dataset(**layers), places, 1), alone=alone)
    for name in grids:
        with rasterio.open(tmp_path / f"{name}.tif") as file:
            assert [it[name].item() for it in found] == [it.item() for it in file.sample(places)]


def test_bounds_are_read_beside_a_layer_at_its_own_resolution(grid, tmp_path):
    coarse = coordinates(40)
    path = write_raster(
        tmp_path / "a.tif", coarse, transform=rasterio.Affine(60, 0, LEFT, 0, -60, TOP)
    )
    data = q.Dataset(
        a=q.Image(coordinates(240), transform=(10, 0, LEFT, 0, -10, TOP), crs=CRS),
        b=q.Image(path, resolution="native"),
    )
    window = data.read((LEFT + 60, TOP - 120, LEFT + 180, TOP))
    assert window["a"].shape == (2, 12, 12)
    assert_array_equal(window["b"], coarse[:, :2, 1:3])

    split = q.split.grid_cells(data, [0.5, 0.5], cell_size="54px", seed=1)
    places = [point(*pixel) for pixel in np.random.default_rng(0).integers(20, 220, (600, 2))]
    for settings in ({"size": 24, "pad": True}, {"size": 6}):
        train, test = (
            {it["meta"].id for it in samples(q.ListSampler(split[part], places, **settings))}
            for part in split
        )
        assert not train & test
        assert len(train | test) > 300


def test_a_dated_place_is_in_one_part_of_a_split_by_time(series):
    data = q.Dataset(image=series.image(composite="median"))
    split = q.split.time(data, {"train": "..2020-02-29", "test": "2020-03-01.."})
    places = plots([(9, 9)] * 3, day=["2020-02-20", "2020-02-29", "2020-03-02"])
    found = [
        samples(q.ListSampler(split[it], places, 4, date_field="day", within="20d")) for it in split
    ]
    assert [[it["meta"].id for it in part] for part in found] == [[0, 1], [2]]


def test_ids_come_back_as_they_were_typed(grid, tmp_path):
    ids, (x, y) = ["1.1", "1.10", "12E3"], point(5, 5)
    (tmp_path / "a.csv").write_text("plot,x,y\n" + "".join(f"{it},{x},{y}\n" for it in ids))
    sampler = q.ListSampler(grid, tmp_path / "a.csv", 1, id_field="plot", assume_crs=CRS)
    assert [it["meta"].id for it in samples(sampler)] == ids


def test_padding_keeps_a_point_in_the_last_pixel(grid):
    (sample,) = samples(q.ListSampler(grid, [shapely.Point(point(255, 511))], 4, pad=True))
    assert sample["image"][:, 2, 2].tolist() == [255, 511]
