"""The range of dependence, on fields whose range is known."""

import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio
from numpy.typing import NDArray
from rasterio.transform import from_origin

import quadrat as q
from fields import MODELS, field, range_of_halves
from support import CRS, LEFT, PIXEL, TOP, python, write_boxes, write_raster
from volumes.kit import write_zarr

pytestmark = pytest.mark.filterwarnings("error::quadrat.QuadratWarning", "ignore:part `")
SHAPE = (640, 640)
REACH = 24


def near(expected: float) -> Any:
    return pytest.approx(expected, rel=0.3)


def image(folder: Path, values: NDArray[Any], **profile: Any) -> q.Dataset:
    return q.Dataset(image=q.Image(write_raster(folder / "image.tif", values[None], **profile)))


def write_chips(folder: Path, values: NDArray[Any], side: int, step: int) -> None:
    for y in range(0, len(values), step):
        for x in range(0, len(values), step):
            place = from_origin(LEFT + x * PIXEL, TOP - y * PIXEL, PIXEL, PIXEL)
            chip = values[None, y : y + side, x : x + side]
            write_raster(folder / f"{y}_{x}.tif", chip, transform=place)


@pytest.mark.parametrize("model", MODELS)
def test_images_and_classes(tmp_path: Path, model: str) -> None:
    values = field(SHAPE, REACH, 1, model)
    noisy = values + np.random.default_rng(2).normal(size=SHAPE)
    data = q.Dataset(
        image=q.Image(write_raster(tmp_path / "image.tif", noisy[None])),
        mask=q.Mask(write_raster(tmp_path / "mask.tif", (values > 0)[None].astype(np.uint8))),
    )
    found = q.split.suggest(data, size=32)
    assert found.layers["image"].range == near(REACH * PIXEL)
    assert found.layers["image"].nugget == pytest.approx(0.5, abs=0.1)
    assert found.layers["mask"].range == near(range_of_halves(REACH, model) * PIXEL)
    assert found.range_m == max(layer.range or 0 for layer in found.layers.values())
    assert found.buffer_m == pytest.approx(found.range_m, rel=0.1)
    split = q.split.grid_cells(data, cell_size=found.cell_size, buffer=found.buffer, size=32)
    assert all((pair.distance or 0) >= found.range_m for pair in split.audit().pairs)


@pytest.mark.parametrize(
    ("crs", "corner", "steps"),
    [
        # Each has pixels of about 100 m on the ground, at 60° north or at the pole.
        ("EPSG:4326", (179.5, 60.3), (1 / 558, 1 / 1114)),
        ("EPSG:3857", (0, 8_460_000), (200, 200)),
        ("EPSG:3413", (-31_000, 31_000), (97, 97)),
        ("EPSG:2263", (900_000, 300_000), (328, 328)),
    ],
)
def test_metres_are_on_the_ground(
    tmp_path: Path, crs: str, corner: tuple[float, float], steps: tuple[float, float]
) -> None:
    values = field(SHAPE, REACH, 3, "gaussian")
    data = image(tmp_path, values, crs=crs, transform=from_origin(*corner, *steps))
    assert q.split.suggest(data).range_m == pytest.approx(REACH * 100, rel=0.1)


def test_a_range_longer_than_any_file(tmp_path: Path) -> None:
    write_chips(tmp_path, field((960, 960), 60, 4, "spherical"), side=16, step=40)
    assert q.split.suggest(q.Dataset(image=q.Image(tmp_path))).range_m == near(60 * PIXEL)


def test_a_part_is_measured_alone(tmp_path: Path) -> None:
    write_raster(tmp_path / "fine.tif", field(SHAPE, 8, 5)[None])
    write_raster(tmp_path / "coarse.tif", field(SHAPE, 32, 6)[None], column=SHAPE[1])
    (tmp_path / "files.csv").write_text("image,part\nfine.tif,a\ncoarse.tif,b\n")
    split = q.split.manifest(q.Dataset(image=q.Image(), manifest=tmp_path / "files.csv"))
    assert [q.split.suggest(split[name]).range_m for name in "ab"] == [near(80), near(320)]


def test_dates_are_not_mixed(tmp_path: Path) -> None:
    for year in range(3):
        write_raster(tmp_path / f"{2020 + year}.tif", field(SHAPE, REACH, year)[None])
    found = q.split.suggest(q.Dataset(image=q.Image(tmp_path, pattern=r"(?P<date>\d{4})")))
    assert found.range_m == near(REACH * PIXEL)
    assert found.layers["image"].nugget == pytest.approx(0, abs=0.1)


def test_nodata_is_no_value(tmp_path: Path) -> None:
    values = np.where(field(SHAPE, 200, 7) > 0, field(SHAPE, 12, 8), -9999)
    assert q.split.suggest(image(tmp_path, values, nodata=-9999)).range_m == near(12 * PIXEL)


def test_labels_on_a_small_part_of_the_ground(tmp_path: Path) -> None:
    place = from_origin(LEFT, TOP, PIXEL, PIXEL)
    profile = {"crs": CRS, "transform": place, "dtype": "uint8", "tiled": True, "sparse_ok": True}
    rasterio.open(tmp_path / "image.tif", "w", "GTiff", 16_384, 16_384, 1, **profile).close()
    random = np.random.default_rng(17)
    corners = [(x, y) for x in range(9000, 9400, 10) for y in range(3000, 3400, 10)]
    squares = [((x, y, x + 10, y + 10), {"crop": int(random.integers(4))}) for x, y in corners]
    path = write_boxes(tmp_path / "fields.geojson", squares)
    mask = q.Mask(path, class_field="crop", outside="unlabelled")
    data = q.Dataset(image=q.Image(tmp_path / "image.tif"), mask=mask)
    # Two places share a square one time in twenty when they are 0.97 of its side apart.
    assert q.split.suggest(data, layers="mask").range_m == near(9.7 * PIXEL)


def test_chips_all_over_the_world(tmp_path: Path) -> None:
    random = np.random.default_rng(18)
    # Waves through space make a Gaussian field on the sphere, with a range of 2,000 km.
    waves = random.normal(size=(500, 3)) * np.sqrt(2 * np.log(20)) / 2000
    phases = random.uniform(0, 2 * np.pi, 500)
    for number in range(500):
        east, north = random.uniform(-np.pi, np.pi), np.arcsin(random.uniform(-1, 1))
        place = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
        value = np.cos(waves @ place * 6371 + phases).sum()
        transform = from_origin(np.degrees(east), np.degrees(north), 0.001, 0.001)
        path = tmp_path / f"{number}.tif"
        write_raster(path, np.full((1, 4, 4), value), crs="EPSG:4326", transform=transform)
    with pytest.warns(q.QuadratWarning, match="pixel sizes"):
        data = q.Dataset(image=q.Image(tmp_path))
    found = q.split.suggest(data)
    assert found.range_m == near(2e6)
    assert found.buffer_m == pytest.approx(found.range_m, rel=0.1)


def test_the_answer_depends_on_the_seed_alone(tmp_path: Path) -> None:
    values = field(SHAPE, REACH, 9)
    tiled = q.split.suggest(image(tmp_path / "tiled", values))
    path = write_raster(tmp_path / "strips.tif", values[None], tiled=False, compress=None)
    one_thread = q.Dataset(image=q.Image(path), memory="32MiB")
    assert q.split.suggest(one_thread) == tiled
    assert q.split.suggest(one_thread, seed=1) != tiled
    assert pickle.loads(pickle.dumps(tiled)).to_png() == tiled.to_png()


def test_targets(tmp_path: Path) -> None:
    values = field(SHAPE, 40, 10, "gaussian")
    rows, columns = np.random.default_rng(11).integers(SHAPE[0], size=(2, 1500)).tolist()
    features = [
        {
            "type": "Feature",
            "properties": {"height": float(values[y, x])},
            "geometry": {
                "type": "Point",
                "coordinates": [LEFT + x * PIXEL + 5, TOP - y * PIXEL - 5],
            },
        }
        for y, x in zip(rows, columns, strict=True)
    ]
    crs = {"type": "name", "properties": {"name": CRS}}
    plots = tmp_path / "plots.geojson"
    plots.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    data = q.Dataset(
        image=q.Image(write_raster(tmp_path / "image.tif", values[None])),
        height=q.Target(plots, class_field="height"),
    )
    found = q.split.suggest(data, layers="height")
    assert list(found.layers) == ["height"]
    assert found.range_m == near(40 * PIXEL)


def test_targets_of_a_manifest(tmp_path: Path) -> None:
    values = field((640, 640), 64, 12, "gaussian")
    write_chips(tmp_path, values, side=2, step=20)
    corners = [(y, x) for y in range(0, 640, 20) for x in range(0, 640, 20)]
    rows = "".join(f"{y}_{x}.tif,{values[y, x]}\n" for y, x in corners)
    (tmp_path / "chips.csv").write_text("image,height\n" + rows)
    data = q.Dataset(image=q.Image(), height=q.Target(), manifest=tmp_path / "chips.csv")
    assert q.split.suggest(data, layers="height").range_m == near(64 * PIXEL)


def test_a_volume_of_thick_slices(tmp_path: Path) -> None:
    write_zarr(tmp_path / "volume.zarr", field((64, 192, 192), (3, 12, 12), 13))
    layer = q.Image(tmp_path / "volume.zarr", axes="zyx", voxel_size=(16, 4, 4))
    found = q.split.suggest(q.Dataset(image=layer))
    assert (found.range_m, found.cell_size_m, found.buffer_m) == (None, None, None)
    assert found.range_px == near(12)
    assert found.buffer.endswith("px")


def test_noise_needs_no_buffer(tmp_path: Path) -> None:
    found = q.split.suggest(image(tmp_path, np.random.default_rng(14).normal(size=SHAPE)))
    assert (found.range_m, found.buffer_m) == (0, 0)
    assert found.layers["image"].dependence == "independent"


def test_a_constant_layer_has_no_range(tmp_path: Path) -> None:
    with pytest.warns(q.QuadratWarning, match="one value"):
        found = q.split.suggest(image(tmp_path, np.ones(SHAPE, np.uint8)))
    assert found.layers["image"].range is None


def test_a_trend_gets_what_the_data_can_afford(tmp_path: Path) -> None:
    data = image(tmp_path, field(SHAPE, 8, 15) + np.arange(SHAPE[1]) / 40)
    with pytest.warns(q.QuadratWarning) as caught:
        found = q.split.suggest(data, size=32)
    assert "does not level off" in str(caught[0].message)
    assert "can afford" in str(caught[1].message)
    assert 0 < (found.buffer_m or 0) < (found.range_m or 0)
    split = q.split.grid_cells(data, cell_size=found.cell_size, buffer=found.buffer, size=32)
    assert list(split) == ["train", "val", "test"]


def test_automatic_cells_suit_a_buffer_that_is_given(tmp_path: Path) -> None:
    data = image(tmp_path, field(SHAPE, 4, 0))
    split = q.split.grid_cells(data, cell_size="auto", buffer="30px", size=8)
    assert split.summary().cell_size >= 4 * 30 * PIXEL


def test_a_wide_buffer_leaves_the_low_latitudes(tmp_path: Path) -> None:
    place = {"crs": "EPSG:4326", "transform": from_origin(0, 90, 1, 1)}
    data = image(tmp_path, np.zeros((180, 360), np.uint8), **place)
    split = q.split.grid_cells(data, cell_size="5200km", buffer="1300km")
    # Cells of four buffers keep (3/4)² of their ground, and 0.71 of the Earth lies below 45°.
    assert sum(part.after_buffer for part in split.summary().parts.values()) > 0.4


def test_refusals(tmp_path: Path) -> None:
    empty = image(tmp_path, np.zeros((64, 64), np.uint8), nodata=0)
    with pytest.raises(q.DataError, match="too few valid pixels"):
        q.split.suggest(empty)
    with pytest.raises(q.ConfigError, match="did you mean `image`"):
        q.split.suggest(empty, layers="imag")
    with pytest.raises(q.BudgetError, match="set memory to at least"):
        q.split.suggest(q.Dataset(image=q.Image(tmp_path), memory=1))


def test_the_command(tmp_path: Path) -> None:
    found = q.split.suggest(image(tmp_path, field(SHAPE, REACH, 16)), size=32)
    plot = tmp_path / "plot.png"
    command = ["-m", "quadrat", "suggest", "--image", tmp_path / "image.tif", "--size", 32]
    assert json.loads(python(*command, "--json", "--plot", plot).stdout) == found.to_dict()
    assert plot.read_bytes() == found.to_png()
    assert "already exists" in python(*command, "--plot", plot, status=1).stderr
