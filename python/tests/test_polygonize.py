"""Polygons from maps, judged by GDAL's polygonizer, GEOS, SQLite and brute force."""

import json
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import rasterio
import rasterio.features
import scipy.ndimage
import scipy.special
import shapely
from numpy.typing import NDArray
from rasterio.transform import Affine, from_origin

import quadrat as q
from manual import quadrat
from support import CRS, LEFT, PATIENCE, PIXEL, TOP, read, write_raster
from vectors import NODATA, PLACE, assert_equals_gdal, canonical, read_layer

FORMATS = ["gpkg", "parquet", "fgb", "geojson"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def cover(seed: int, shape: tuple[int, int], classes: int = 3, blur: float = 0) -> NDArray[Any]:
    scores = np.random.default_rng(seed).random((classes, *shape))
    return np.asarray(scipy.ndimage.gaussian_filter(scores, (0, blur, blur)).argmax(0), np.uint8)


def write_map(values: NDArray[Any], name: str = "map.tif", **profile: Any) -> Path:
    return write_raster(Path(name), values[None] if values.ndim == 2 else values, **profile)


def polygons(source: Any, name: str = "out.parquet", **settings: Any) -> Any:
    made = q.polygonize(source, name, force=True, **settings)
    layer = read_layer(made.path)
    assert len(layer) == made.features
    return layer


@pytest.mark.parametrize("seed", range(24))
def test_regions_equal_gdals(seed: int) -> None:
    random = np.random.default_rng(seed)
    height, width = random.choice([1, 2, 7, 33, 64, 90], 2)
    values = cover(seed, (height, width), random.integers(2, 5), random.choice([0, 0, 0.7, 2]))
    values[random.random(values.shape) < random.choice([0, 0.05, 0.4])] = NODATA
    layer = polygons(write_map(values, nodata=NODATA))
    assert_equals_gdal(layer, values)
    assert np.array_equal(layer["area"], layer.area)
    assert shapely.coverage_is_valid(layer.geometry.values)


def test_holes_that_touch_at_corners_are_rings_of_their_own() -> None:
    values = np.ones((5, 5), np.uint8)
    values[[0, 1, 2, 1], [0, 1, 2, 3]] = 0
    (shape,) = polygons(write_map(values), ignore=0).geometry
    assert shape.is_valid and len(shape.interiors) == 3 and shape.area == 21 * PIXEL**2


@pytest.mark.parametrize("extension", FORMATS)
def test_every_format_has_the_regions_and_their_names(extension: str) -> None:
    values = cover(1, (70, 90), 4, 1)
    names = {0: "007", 1: 'it\'s "x"; DROP TABLE,\n\\ é', 2: "1e3"}
    layer = polygons(write_map(values), f"gpkg it's.{extension}", class_names=names)
    assert layer.crs == ("EPSG:4326" if extension == "geojson" else CRS)
    assert list(layer.columns) == ["class", "name", "area", "geometry"]
    assert layer["name"].fillna("null").tolist() == [names.get(it, "null") for it in layer["class"]]
    assert layer.is_valid.all() and layer.exterior.is_ccw.all()
    assert_equals_gdal(layer.to_crs(CRS).assign(geometry=lambda it: it.set_precision(1)), values)


@pytest.mark.parametrize("extension", FORMATS)
def test_a_layer_may_be_empty_or_have_no_crs(extension: str) -> None:
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        source = write_map(np.full((4, 6), 3, np.uint8), crs=None, transform=None)
    assert polygons(source, f"out.{extension}", ignore=[3]).empty
    layer = polygons(source, f"out.{extension}")
    assert layer.total_bounds.tolist() == [0, 0, 6, 4] and layer["area"].tolist() == [24]
    assert layer.crs is None or extension == "geojson"


@pytest.mark.parametrize("shape", [(1, 1), (3, 17), (4, 13), (60, 60), (370, 370), (460, 600)])
def test_a_geopackage_is_a_sound_database_with_an_index(shape: tuple[int, int]) -> None:
    """The sizes give an index of one node, of several levels and of several batches."""
    values = (np.indices(shape).sum(0) % 2).astype(np.uint8)
    name = "long " * (2000 if shape == (60, 60) else 1)
    q.polygonize(write_map(values), "out.gpkg", class_names=["", name])
    info = pyogrio.read_info("out.gpkg")
    assert info["features"] == values.size and info["capabilities"]["fast_spatial_filter"]
    assert info["total_bounds"] == rasterio.transform.array_bounds(*shape, PLACE)
    near = geopandas.read_file("out.gpkg", bbox=(LEFT + 1, TOP - 29, LEFT + 49, TOP - 1))
    assert len(near) == values[:3, :5].size and set(near["name"]) <= {"", name}
    with closing(sqlite3.connect("out.gpkg")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT seq FROM sqlite_sequence").fetchall() == [(values.size,)]
        database.execute("DELETE FROM out WHERE fid % 50 = 1")
        assert database.execute("SELECT rtreecheck('rtree_out_geom')").fetchone() == ("ok",)
        counts = "SELECT count(*) FROM out UNION SELECT count(*) FROM rtree_out_geom"
        assert len(database.execute(counts).fetchall()) == 1


def test_tiles_of_a_folder_are_one_map() -> None:
    values = cover(2, (150, 200), 2, 3)
    for row, column in [(0, 0), (0, 100), (75, 0)]:
        place = PLACE @ Affine.translation(column, row)
        tile = values[row : row + 75, column : column + 100]
        write_map(tile, f"maps/{row}_{column}.tif", transform=place)
    values[75:, 100:] = NODATA
    assert_equals_gdal(polygons("maps"), values)


def test_a_small_budget_gives_the_same_regions() -> None:
    """A row of blocks then has more runs than a reader may hold."""
    values = np.tile(cover(3, (1, 6000), 2), (300, 1))
    values[100:200] = cover(4, (100, 6000), 2, 6)
    source = write_map(values, blockxsize=256, blockysize=256)
    assert_equals_gdal(polygons(source, memory="36MiB"), values)


def test_maps_in_two_zones_need_a_crs() -> None:
    values = cover(4, (20, 20))
    maps = [write_map(values, f"{code}.tif", crs=f"EPSG:{code}") for code in (32633, 32634)]
    with pytest.raises(q.ConfigError, match=r"different CRSs.*`crs`"):
        polygons(maps)
    layer = polygons(maps, crs=3035)
    assert layer.crs == "EPSG:3035"
    second = layer[len(layer) // 2 :].to_crs(32634)
    assert_equals_gdal(second.assign(geometry=second.set_precision(1)), values)


def test_maps_of_the_same_ground_need_dates() -> None:
    maps = [write_map(np.full((4, 4), year, np.uint16), f"{year}.tif") for year in (2020, 2021)]
    with pytest.raises(q.DataError, match="same ground"):
        polygons(maps)
    for path in maps:
        with rasterio.open(path, "r+") as file:
            file.update_tags(TIFFTAG_DATETIME=f"{path.stem}:06:01 00:00:00")
    layer = polygons(maps)
    assert layer["date"].str[:4].astype(int).tolist() == layer["class"].tolist() == [2020, 2021]


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("EPSG:4326", from_origin(10, 70, 0.5, 0.5)),
        ("EPSG:4326", from_origin(10, -40, 0.001, 0.001)),
        ("EPSG:3857", from_origin(1e6, 9e6, 3000, 3000)),
        ("EPSG:3413", from_origin(1e6, -2e6, 5000, 5000) @ Affine.rotation(20)),
    ],
)
def test_areas_are_on_the_ground(crs: str, place: Affine) -> None:
    source = write_map(cover(5, (40, 50), 2, 2), crs=crs, transform=place)
    layer = polygons(source)
    outlines = layer.segmentize(abs(place.a) / 20).to_crs(4326)
    areas = [abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(it)[0]) for it in outlines]
    assert layer["area"].tolist() == pytest.approx(areas, rel=1e-4)
    least = np.median(areas) * 1.01
    assert len(polygons(source, min_area=f"{least}m2")) == (np.array(areas) >= least).sum()


def test_small_regions_and_ignored_classes_are_left_out() -> None:
    source = write_map(cover(6, (50, 50), 3, 0.6))
    whole = polygons(source)
    wanted = whole[(whole["area"] >= 500) & (whole["class"] != 1)]
    for least in ("500m2", "0.05ha", "5px"):
        made = q.polygonize(source, "out.fgb", min_area=least, ignore=1, force=True)
        assert made.too_small == (whole["class"] != 1).sum() - len(wanted) > 0
        layer = read_layer(made.path)
        assert canonical(layer.geometry, layer["class"]) == canonical(
            wanted.geometry, wanted["class"]
        )


def test_geojson_is_cut_at_180_degrees() -> None:
    values = cover(7, (40, 40), 2, 1.5)
    source = write_map(values, crs="EPSG:32601", transform=from_origin(330e3, 6660e3, 200, 200))
    layer = polygons(source, "out.geojson")
    assert "crs" not in json.loads(Path("out.geojson").read_text())
    assert layer.is_valid.all() and layer.total_bounds[[0, 2]].tolist() == [-180, 180]
    assert layer.to_crs(32601).area.tolist() == pytest.approx(layer["area"].tolist(), rel=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_simplified_regions_are_valid_and_share_their_borders(seed: int) -> None:
    shape, blur = [((45, 45), 0), ((70, 70), 0.8), ((90, 90), 2), ((1200, 40), 5)][seed % 4]
    pixels = [1, 2.5, 30][seed % 3]
    values = cover(seed, shape, 2 + seed % 3, blur)
    if seed % 4 == 3:
        values[:, :20][np.arange(20) < 10 + 6 * np.sin(np.arange(1200)[:, None] / 9)] = 7
    source = write_map(values)
    ignore = [0] * (seed % 2)
    exact = polygons(source, ignore=ignore)
    simple = polygons(source, ignore=ignore, simplify=f"{pixels * PIXEL}m")
    assert simple.drop(columns="geometry").equals(exact.drop(columns="geometry"))
    assert simple.is_valid.all() and shapely.coverage_is_valid(simple.geometry.values)
    assert simple.count_interior_rings().equals(exact.count_interior_rings())
    assert simple.count_coordinates().sum() < 0.9 * exact.count_coordinates().sum()
    assert simple.boundary.hausdorff_distance(exact.boundary).max() <= pixels * PIXEL + 1e-6
    together = simple.union_all()
    assert together.area == pytest.approx(simple.area.sum())
    assert ignore or not together.interiors


def test_a_staircase_becomes_a_line_in_degrees_too() -> None:
    values = np.tri(100, dtype=np.uint8)
    source = write_map(values, crs="EPSG:4326", transform=from_origin(10, 60, 2e-4, 1e-4))
    assert polygons(source, simplify="12m").count_coordinates().max() <= 6
    assert polygons(source, simplify="3m").count_coordinates().min() > 190


def assert_confidence(layer: Any, classes: NDArray[Any], chances: NDArray[Any]) -> None:
    assert_equals_gdal(layer, classes.astype(np.uint8))
    numbered = zip(layer.geometry, range(1, len(layer) + 1), strict=True)
    regions = rasterio.features.rasterize(numbered, classes.shape, transform=PLACE)
    means = scipy.ndimage.mean(chances, regions, range(1, len(layer) + 1))
    assert layer["confidence"].tolist() == pytest.approx(means.tolist(), abs=1e-5)


@pytest.mark.parametrize("holds", ["probabilities", "logits"])
@pytest.mark.parametrize("bands", [1, 4])
def test_scores_give_classes_and_confidence(holds: str, bands: int) -> None:
    logits = np.random.default_rng(8).normal(size=(bands, 70, 40)).astype(np.float32)
    # Only the last rows show that these are no probabilities.
    logits[:, :66] = abs(logits[:, :66]) % 1
    both = logits if bands > 1 else np.concatenate([np.zeros_like(logits), logits])
    chances = scipy.special.softmax(both, 0)
    scores = logits if holds == "logits" else chances[-bands:].copy()
    classes = chances.argmax(0)
    scores[:, 5:9, 5:9], classes[5:9, 5:9] = np.nan, NODATA
    threshold = 0 if (holds, bands) == ("logits", 1) else None
    made = q.polygonize(write_map(scores), "out.gpkg", threshold=threshold)
    assert made.holds == holds
    assert_confidence(read_layer(made.path), classes, chances.max(0))


@pytest.mark.parametrize(("bands", "threshold"), [(1, 0.3), (3, None)])
def test_a_stitched_zarr_of_scores_gives_the_stitchers_classes(bands: int, threshold: Any) -> None:
    scores = np.random.default_rng(9).integers(0, 11, (bands, 40, 64)).astype(np.float32) / 10
    sampler = q.GridSampler(q.Dataset(image=q.Image(write_map(scores))), size=(40, 64))
    jobs: dict[str, dict[str, Any]] = {
        "scores.zarr": {"band_names": ["a", "b", "c"][:bands]},
        "classes.zarr": {"classes": True, "threshold": threshold},
        "classes.tif": {"classes": True, "threshold": threshold},
    }
    for name, settings in jobs.items():
        with q.Stitcher(sampler, name, **settings) as stitcher:
            for batch in q.Loader(sampler):
                stitcher.add(batch, batch["image"])
    (classes,) = read("classes.tif")
    assert_equals_gdal(polygons("classes.zarr"), classes)
    layer = polygons("scores.zarr", threshold=threshold)
    assert_equals_gdal(layer, classes)
    assert set(layer.get("name", [])) == ({"a", "b", "c"} if bands > 1 else set())


def test_heights_above_a_threshold_have_no_confidence() -> None:
    heights = cover(10, (20, 20), 9).astype(np.float32)
    layer = polygons(write_map(heights), threshold=4.5)
    assert_equals_gdal(layer, (heights > 4.5).astype(np.uint8))
    assert "confidence" not in layer
    assert_equals_gdal(polygons("map.tif", holds="classes"), heights.astype(np.uint8))


@pytest.mark.parametrize("kind", ["int8", "float32", "uint16"])
def test_pixels_become_squares_with_their_bands(kind: str) -> None:
    values = np.random.default_rng(11).integers(2, 100, (24, 70, 90)).astype(kind)
    values[:, 3, 4] = 1
    with rasterio.open(write_map(values, nodata=1), "r+") as file:
        file.scales = [0.25] * 24
    layer = polygons("map.tif", pixels=True)
    rows, columns = rasterio.transform.rowcol(PLACE, layer.centroid.x, layer.centroid.y)
    assert len(set(zip(rows, columns, strict=True)) - {(3, 4)}) == len(layer) == 70 * 90 - 1
    assert (layer.area == PIXEL**2).all()
    stored = pq.read_schema("out.parquet").field("embedding").type.value_type
    assert stored == (pa.int8() if kind == "int8" else pa.float32())
    vectors = np.stack(layer["embedding"]) * np.array(layer.get("scale", 1))[..., None]
    assert np.array_equal(vectors, 0.25 * values[:, rows, columns].T)


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (np.uint8([[1]]), {"name": "out.shp"}, "end it in .gpkg"),
        (np.uint8([[1]]), {"name": "out.gpkg", "pixels": True}, "end the name in .parquet"),
        (np.uint8([[1]]), {"pixels": True, "simplify": "1px"}, "applies to regions"),
        (np.uint8([[1]]), {"min_area": 10}, "not an area with a unit"),
        (np.uint8([[1]]), {"memory": "1MiB"}, "set memory to at least"),
        (np.uint8([[[1]]] * 3), {}, "colours or scores"),
        (np.float32([[2]]), {}, "map.tif: has scores that are not from 0 to 1"),
        (np.float32([[0.5]]), {"holds": "classes"}, "map.tif: has the value 0.5"),
        (np.float32([[[1]]] * 2), {"threshold": 0.5}, "applies to one band"),
    ],
)
def test_what_is_wrong_is_refused(values: Any, settings: dict[str, Any], message: str) -> None:
    with pytest.raises(q.Error, match=message):
        polygons(write_map(values), **settings)
    assert [path.name for path in Path().iterdir()] == ["map.tif"]


def test_a_region_that_outgrows_the_budget_is_named() -> None:
    values = np.full((800, 800), 5, np.uint8)
    values[1::2, 1::2] = 1
    with pytest.raises(q.BudgetError, match=r"map.tif: at row .* class 5 .* `ignore`"):
        q.polygonize(write_map(values), "out.fgb", memory="40MiB")
    assert [path.name for path in Path().iterdir()] == ["map.tif"]
    assert q.polygonize("map.tif", "out.fgb", memory="40MiB", ignore=5).features == 400**2


def test_the_command_names_classes_and_keeps_an_earlier_output() -> None:
    write_map(np.int16([[-1, 5, 6]]))
    flags = ["--class-names", "5=a=b,007", "--ignore", "-1", "--json"]
    assert json.loads(quadrat("polygonize", "map.tif", "-o", "out.gpkg", *flags))["features"] == 2
    with pytest.raises(q.WriteError, match="already exists"):
        q.polygonize("map.tif", "out.gpkg")
    assert read_layer(Path("out.gpkg"))["name"].tolist() == ["a=b", "007"]


def test_ctrl_c_stops_it_and_leaves_nothing() -> None:
    write_map(np.tile(cover(12, (64, 64)), (64, 64)))
    command = [sys.executable, "-m", "quadrat", "polygonize", "map.tif", "-o", "out.geojson"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(Path().glob(".quadrat-*/output")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
    assert [path.name for path in Path().iterdir()] == ["map.tif"]


@pytest.mark.parametrize("pixel", [10, 0.3, 0.05])
def test_neighbours_keep_their_borders_across_180_degrees(pixel: float) -> None:
    x, y = pyproj.Transformer.from_crs(4326, 32760, always_xy=True).transform(180, -17)
    place = from_origin(round(x, 1) - 20 * pixel, round(y, 1), pixel, pixel)
    layer = polygons(write_map(cover(1, (40, 50), 2, 0.7), crs=32760, transform=place), "a.geojson")
    assert layer.is_valid.all()
    areas = shapely.area(np.asarray(layer.geometry))
    assert areas.sum() == pytest.approx(layer.union_all().area, rel=1e-4, abs=0)
    assert areas / areas.sum() == pytest.approx(layer["area"] / layer["area"].sum(), rel=0.01)
