"""`predict` into vector files, judged by GDAL's polygons and by arithmetic."""

import numpy as np
import pytest
import rasterio.features
import torch
from numpy.testing import assert_allclose
from scipy import ndimage
from torch.nn.functional import avg_pool2d

import quadrat as q
from support import write_raster
from vectors import PLACE, assert_equals_gdal, assert_same, layer_of, read_layer

SCORES = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 30, (3, 150, 203)), (0, 5, 5))
SCORES = SCORES.astype(np.float32)
NAMES = ["007", "a, 'b'", "é"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def image(tmp_path):
    return q.Dataset(image=q.Image(write_raster(tmp_path / "in/a.tif", SCORES)))


def assert_has_the_regions(layer):
    assert_equals_gdal(layer, SCORES.argmax(0).astype(np.uint8))
    assert list(layer["name"]) == [NAMES[it] for it in layer["class"]]


@pytest.mark.parametrize("name", ["out.gpkg", "out.parquet"])
def test_polygons_have_no_seams_and_their_confidence(image, tmp_path, name):
    settings = {"size": 48, "overlap": 8, "classes": True, "class_names": NAMES}
    (path,) = q.torch.predict(torch.clone, image, name, **settings)
    layer = read_layer(path)
    assert_has_the_regions(layer)
    chances = torch.tensor(SCORES).softmax(0).amax(0).numpy()
    for outline, confidence in zip(layer.geometry, layer.confidence, strict=True):
        inside = rasterio.features.geometry_mask([outline], chances.shape, PLACE, invert=True)
        assert confidence == pytest.approx(chances[inside].mean(), abs=1e-4)
    assert {path.name for path in tmp_path.iterdir()} == {"in", name}
    with pytest.raises(q.WriteError, match="force"):
        q.torch.predict(torch.clone, image, name, **settings)


def test_jobs_export_polygons(image):
    settings = {"size": 48, "overlap": 8, "classes": True, "class_names": NAMES, "job_size": 64}
    _, path = q.torch.predict(torch.clone, image, "map.zarr", export="out.fgb", **settings)
    assert_has_the_regions(read_layer(path))


def test_polygons_are_ranked_by_their_confidence(tmp_path):
    chances = np.zeros((1, 64, 64), np.float32)
    chances[:, :9, :9], chances[:, 20:29, :9] = 0.6, 0.9
    layer_of([[0, 20, 9, 29]]).to_file("truth.gpkg")
    path = write_raster(tmp_path / "in/a.tif", chances)
    data = q.Dataset(image=q.Image(path), roofs=q.Instances("truth.gpkg"))
    q.torch.predict(torch.clone, data, "out.gpkg", size=32, classes=True, ignore=0)
    with pytest.warns(q.QuadratWarning, match="too few"):
        scores = q.evaluate(data, "out.gpkg").objects
    assert (scores.precision.value, scores.ap.value) == (0.5, 1)


@pytest.mark.parametrize("int8", [None, 9])
def test_embeddings_are_squares_on_their_patches(image, int8):
    settings = {"size": 64, "output_scale": 1 / 16, "int8": int8}
    (path,) = q.torch.predict(lambda x: avg_pool2d(x, 16), image, "out.parquet", **settings)
    layer = read_layer(path)
    assert len(layer) == 10 * 13
    padded = np.pad(SCORES, [(0, 0), (0, 16), (0, 16)])
    for row in layer.itertuples():
        left, _, _, top = row.geometry.bounds
        x, y = map(round, ~PLACE @ (left, top))
        values = row.embedding * row.scale + row.offset if int8 else row.embedding
        expected = padded[:, y : y + 16, x : x + 16].mean((1, 2))
        assert_allclose(values, expected, atol=0.04 if int8 else 1e-5)


def test_boxes_that_windows_cut_are_merged(tmp_path):
    boxes, values = (
        [[10, 10, 90, 30], [55, 50, 70, 120], [120, 60, 130, 70]],
        np.zeros((1, 150, 203)),
    )
    for left, top, right, bottom in boxes:
        values[:, top:bottom, left:right] = 1

    def detect(images):
        found = [ndimage.find_objects(ndimage.label(it[0])[0]) for it in images.numpy()]
        return [{"boxes": [[x.start, y.start, x.stop, y.stop] for y, x in it]} for it in found]

    data = q.Dataset(image=q.Image(write_raster(tmp_path / "in/a.tif", values)))
    (path,) = q.torch.predict(detect, data, "out.gpkg", size=64, overlap=16, boxes=True)
    assert_same(layer_of(boxes), read_layer(path))


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("out.gpkg", {"classes": True, "min_area": "ten"}, "min_area"),
        ("out.gpkg", {"classes": True, "simplify": "-1m"}, "simplify"),
        ("out.gpkg", {"classes": True, "crs": "nowhere"}, "nowhere"),
        ("out.gpkg", {"boxes": True, "flips": True}, "`flips` is a setting of maps"),
        ("out.zarr", {"classes": True, "export": "out.gpkg", "min_area": "ten"}, "min_area"),
    ],
)
def test_wrong_settings_fail_before_the_model_runs(image, name, settings, cause):
    with pytest.raises(q.ConfigError, match=cause):
        q.torch.predict(pytest.fail, image, name, size=64, model_name="none", **settings)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("truth.gpkg", {"classes": True}),
        ("truth.gpkg", {"boxes": True}),
        ("map.zarr", {"export": "truth.gpkg"}),
        ("map.zarr", {"export": "in/a.tif"}),
    ],
)
def test_force_replaces_no_input(image, name, settings):
    layer_of([[0, 20, 9, 29]]).to_file("truth.gpkg")
    data = q.Dataset(image=q.Image("in/a.tif"), roofs=q.Mask("truth.gpkg"))
    with pytest.raises(q.ConfigError, match="input"):
        q.torch.predict(pytest.fail, data, name, size=64, model_name="none", force=True, **settings)


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (lambda x: x[:, :1], {"classes": True}, "`threshold`"),
        (lambda x: avg_pool2d(x, 4), {"output_scale": 0.25}, "parquet"),
    ],
)
def test_outputs_that_give_no_polygons_fail_in_the_first_batch(image, model, settings, cause):
    calls = []
    with pytest.raises(q.ConfigError, match=cause):
        q.torch.predict(lambda x: calls.append(0) or model(x), image, "a.gpkg", size=16, **settings)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (lambda x: (x * 1e6).int(), {"classes": True}),
        (lambda x: x.argmax(1), {}),
        (lambda x: x.argmax(1), {"output_scale": 1}),
    ],
)
def test_whole_numbers_give_polygons(image, model, settings):
    (path,) = q.torch.predict(model, image, "a.gpkg", size=64, class_names=NAMES, **settings)
    assert_has_the_regions(read_layer(path))


def test_each_date_has_its_polygons(tmp_path):
    for year, scores in [(2020, SCORES), (2021, -SCORES[..., :99])]:
        write_raster(tmp_path / f"in/{year}0101.tif", scores)
    data = q.Dataset(image=q.Image("in", pattern=r"(?<date>\d{8})"))
    layer = read_layer(q.torch.predict(torch.clone, data, "a.parquet", size=64, classes=True)[0])
    for date, scores in [("2020-01-01", SCORES), ("2021-01-01", -SCORES[..., :99])]:
        assert_equals_gdal(layer[layer["date"] == date], scores.argmax(0).astype(np.uint8))


def test_errors_name_the_users_output(tmp_path):
    for code in (32633, 32634):
        write_raster(tmp_path / f"in/{code}.tif", SCORES, crs=code)
    with pytest.raises(q.DataError, match=r"^a.gpkg: .*grids; set the dataset's `crs`"):
        q.torch.predict(torch.clone, q.Dataset(a=q.Image("in")), "a.gpkg", size=64, classes=True)


def test_a_rerun_takes_only_its_own_export(image, tmp_path):
    def run(**settings):
        return q.torch.predict(torch.clone, image, "a.zarr", size=64, classes=True, **settings)[1]

    made = run(export="a.gpkg").stat().st_mtime_ns
    assert run(export="a.gpkg").stat().st_mtime_ns == made
    (tmp_path / "a.tif").write_text("something else")
    for settings in ({"export": "a.gpkg", "ignore": 0}, {"export": "a.tif"}):
        with pytest.raises(q.WriteError, match="is not this export"):
            run(**settings)
    (tmp_path / "a.gpkg").unlink()
    assert set(read_layer(run(export="a.gpkg", ignore=0))["class"]) == {1, 2}
