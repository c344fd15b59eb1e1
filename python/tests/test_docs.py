"""The manual's snippets run as they are printed, and what it names exists.

A page whose snippets need more files than `data/` has a test of its own name, which makes them.
"""

import csv
import json
import re
import runpy
from pathlib import Path

import h5py
import numpy as np
import PIL.Image
import pytest
import rasterio.shutil
import rasterio.warp
import xarray as xr
from numpy.testing import assert_allclose

import quadrat as q
from manual import PAGES, commands, flags, prose, run_page, snippets
from series import Series, every
from support import CRS, LEFT, PIXEL, ROOT, TOP, coordinates, read, write_boxes, write_raster
from volumes.kit import numbered, write_zarr

DOCS = ROOT / "docs"


@pytest.fixture(autouse=True)
def checkout(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)


def write_tile(path: str, place: int = 0, bands: int = 1, side: int = 64) -> Path:
    return write_raster(Path(path), np.ones((bands, side, side), np.uint8), place * side)


def parts(path: str) -> set[str]:
    return {each["properties"]["part"] for each in json.loads(Path(path).read_text())["features"]}


def test_readme() -> None:
    assert run_page(ROOT / "README.md").names["batch"]["image"].shape[1:] == (3, 64, 64)
    assert len(list(Path("chips/mask").iterdir())) == 100


def test_python() -> None:
    run_page(DOCS / "python.md")
    assert read("map.tif").shape == read("brightness.tif").shape == (1, 1024, 1024)


def test_torchgeo() -> None:
    pytest.importorskip("torchgeo")
    trainer = run_page(DOCS / "torchgeo.md").names["trainer"]
    assert trainer.global_step == 4
    assert trainer.callback_metrics["test_loss"].isfinite()


def test_config() -> None:
    write_tile("imagery/a.tif", bands=4)
    write_boxes(Path("fields.geojson"), [((8, 8, 24, 24), {"crop": "wheat"})])
    for path in ("em.zarr/raw", "other.zarr/raw"):
        write_zarr(path, numbered(8, 8, 16), voxel_size=[4, 4, 4])
    for number in (1, 2, 3):
        place = {"voxel_size": [4, 4, 4], "offset": [0, 0, 16 * number]}
        write_zarr(f"crops/{number}.zarr", numbered(2, 2, 2), None, **place)
    printed = run_page(DOCS / "config.md").printed
    assert "3 bands" in printed and "1 = wheat" in printed and "3 scenes" in printed


def test_layers() -> None:
    for band in ("B2", "B3", "B4", "B8"):
        write_tile(f"scenes/a_20200101_{band}.tif")
    assert "B4, B3, B8" in run_page(DOCS / "layers.md").printed


def test_jobs() -> None:
    """Its lines for Ray need a cluster, which test_jobs.py starts."""
    run_page(DOCS / "jobs.md")
    assert read("country.tif").shape == (1, 1024, 1024)
    assert xr.open_zarr("years.zarr", consolidated=False, chunks=None).sizes["time"] == 2


def test_places() -> None:
    run_page(DOCS / "places.md")
    with Path("values.csv").open() as file:
        first, *others = csv.DictReader(file)
    with rasterio.open("data/image/tile_0_0.tif") as file:
        (x,), (y,) = rasterio.warp.transform("EPSG:4326", file.crs, [15.0021], [48.7511])
        (wanted,) = file.sample([(x, y)])
    assert [float(first[f"image_{band}"]) for band in ("red", "green", "blue")] == wanted.tolist()
    assert [row["id"] for row in others] == ["A2", "B1"]
    assert len(list(Path("chips/image").iterdir())) == 3


@pytest.mark.filterwarnings("ignore:.*no samples come")
def test_time() -> None:
    Series(Path("optical"), every(15, 24), side=32)
    Series(Path("radar"), every(24, 15, "2020-01-02"), side=32)
    hours = np.datetime64("2021-01-01", "ns") + np.arange(24) * np.timedelta64(1, "h")
    place = {"time": hours, "lat": np.arange(60.0, 20, -1), "lon": np.arange(40.0)}
    cube = xr.DataArray(np.indices((24, 40, 40), np.float32)[0], place, name="t2m")
    Path("era5").mkdir()
    cube.to_netcdf("era5/2021.nc")
    cube.isel(time=0, drop=True).to_netcdf("land.nc")
    batch = run_page(DOCS / "time.md").names["batch"]
    assert (batch["future"][:, 0] == batch["past"][:, -1] + 6).all()


@pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")
def test_models() -> None:
    pytest.importorskip("kornia")
    models = pytest.importorskip("torchgeo.models")
    # Their ISO weeks. The first is in the last week of the year before, and 2024 is a leap year.
    weeks = {"20230101": 52, "20230301": 9, "20240301": 9}
    bands = ["B02", "B03", "B04", "B08", "B8A", "B11", "B12"]
    for day in weeks:
        for number, band in enumerate(bands):
            # Each date and band has its own slope, which a normalised sample still shows.
            values = 2000 + (10 * list(weeks).index(day) + number + 1) * coordinates(224)[:1]
            write_raster(Path(f"sentinel2/T33TWM_{day}T100000_{band}.tif"), values)
    names = run_page(DOCS / "models.md").names
    centre = [LEFT + 112 * PIXEL], [TOP - 112 * PIXEL]
    (lon,), (lat,) = rasterio.warp.transform(CRS, "EPSG:4326", *centre)

    prithvi = names["prithvi"]
    assert prithvi["x"].shape == (2, 6, 3, 224, 224)
    slopes = prithvi["x"][0, 0, :, 1, 0] - prithvi["x"][0, 0, :, 0, 0]
    assert_allclose(slopes / slopes[0], [1, 11, 21], rtol=1e-2)
    assert prithvi["temporal_coords"].tolist() == [[[2023, 0], [2023, 59], [2024, 60]]] * 2
    assert_allclose(prithvi["location_coords"], [[lat, lon]] * 2, rtol=1e-6)
    formatted = names["first_batch"](names["HLS"], dates=3, format="terratorch")
    for name, values in prithvi.items():
        assert formatted["image" if name == "x" else name].equal(values)

    def circle(*angles: float) -> list[float]:
        return [part(angle) for angle in angles for part in (np.sin, np.cos)]

    data = q.Dataset(image=q.Image("sentinel2/*_B04.tif", pattern=r"_(?<date>\d{8}T\d{6})_"))
    batch = next(iter(q.torch.Loader(q.GridSampler(data, 224), 3, metadata=True)))
    wanted = [circle(2 * np.pi * week / 52, 2 * np.pi * 10 / 24) for week in weeks.values()]
    assert_allclose(names["for_clay"](batch)["time"], wanted, atol=1e-6)
    clay = names["clay"]
    assert_allclose(clay["latlon"], [circle(*np.radians([lat, lon]))] * 2, atol=1e-6)
    assert_allclose(clay["waves"], [0.49, 0.56, 0.665, 0.842])
    assert clay["gsd"] == PIXEL

    assert_allclose(names["dofa"]["wavelengths"], [0.665, 0.56, 0.49, 1.61])
    dofa = models.DOFA(embed_dim=16, depth=1, num_heads=1, num_classes=5)
    assert dofa(**names["dofa"]).shape == (2, 5)


def test_labels() -> None:
    Path("images/train").mkdir(parents=True)
    PIL.Image.new("RGB", (64, 64)).save("images/train/1.png")
    Path("labels/train").mkdir(parents=True)
    Path("labels/train/1.txt").write_text("0 0.5 0.5 0.25 0.25")
    assert "features   1\n" in run_page(DOCS / "labels.md").printed


def test_values() -> None:
    (shown,) = snippets(DOCS / "values.md")
    Path("quadrat.toml").write_text(f'layers.image.paths = "labels"\n{shown.text}')
    colours = np.zeros((3, 8, 8), np.uint8)
    colours[2, :4] = colours[1, 4:] = 255
    write_raster(Path("labels/a.tif"), colours)
    (batch,) = q.Loader(q.GridSampler(q.Dataset.from_config("quadrat.toml"), 8))
    assert batch["mask"][0, :, 0].tolist() == [1] * 4 + [2] * 4


def test_splits() -> None:
    write_tile("large.tif", side=2048)
    Path("quadrat.toml").write_text('layers.image.paths = "large.tif"')
    for place, city in enumerate(["bern", "graz", "linz", "lyon", "pisa", "riga"]):
        write_tile(f"tiles/{city}_1.tif", place)
    halves = [((0, 0, 1024, 2048), {"role": "west"}), ((1024, 0, 2048, 2048), {"role": "east"})]
    write_boxes(Path("regions.geojson"), halves)
    for date in ("20190601", "20200301", "20200901"):
        write_tile(f"scenes/{date}.tif")
    write_tile("chips/train/0.tif")
    write_tile("chips/test/0.tif", place=2)

    assert run_page(DOCS / "splits.md").printed.count("No leak") == 2
    for name in ("split", "files", "periods", "larger"):
        assert parts(f"{name}.geojson") == {"train", "val", "test"}
    assert len(parts("folds.geojson")) == 5
    assert parts("drawn.geojson") == {"west", "east"}


def test_split_file(data: q.Dataset) -> None:
    (shown,) = (json.loads(snippet.text) for snippet in snippets(DOCS / "split-file.md"))
    q.split.grid_cells(data, [0.75, 0.25], cell_size="64px").save("split.geojson")
    real = json.loads(Path("split.geojson").read_text())
    assert shown["quadrat"].keys() == real["quadrat"].keys()
    assert shown["quadrat"]["version"] == real["quadrat"]["version"]
    assert shown["features"][0]["properties"].keys() == real["features"][0]["properties"].keys()


def test_remote() -> None:
    write_tile("bucket/imagery/a.tif")
    write_tile("bucket/labels/a.tif")
    bands = ["red", "green", "blue", "nir"]
    for name, clouds in [("clear", 5), ("cloudy", 50)]:
        files = {band: write_tile(f"assets/{name}_{band}.tif").absolute() for band in bands}
        item = {
            "type": "Feature",
            "id": name,
            "collection": "sentinel-2-l2a",
            "bbox": [7, 46, 8, 47],
            "properties": {"datetime": "2023-07-01T00:00:00Z", "eo:cloud_cover": clouds},
            "assets": {band: {"href": str(path)} for band, path in files.items()},
        }
        Path("example.com/stac/v1").mkdir(parents=True, exist_ok=True)
        Path(f"example.com/stac/v1/{name}.json").write_text(json.dumps(item))
    printed = run_page(DOCS / "remote.md").printed
    assert "image (image, 4 files)" in printed and "red, green, blue, nir" in printed


def test_writing() -> None:
    values = coordinates()
    write_raster(Path("strips.tif"), values, tiled=False, blockysize=1)
    Path("bucket").mkdir()
    rasterio.shutil.copy("strips.tif", "bucket/scene.jp2", reversible=True, quality=100)
    with h5py.File("scan.h5", "w") as file:
        file["raw"] = numbered(8, 16, 16)
    for column in (0, 32):
        scores = np.float32([0.2, 0.7, 0.1])[:, None, None] * np.ones((64, 64), np.float32)
        write_raster(Path(f"predictions/{column}.tif"), scores, column)

    run_page(DOCS / "writing.md")
    np.testing.assert_array_equal(read("tiles.tif"), values)
    np.testing.assert_array_equal(read("scene.tif"), values)
    np.testing.assert_array_equal(read("map.tif"), np.ones((1, 64, 96)))
    assert Path("scan.zarr/zarr.json").exists()


@pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")
def test_volumes() -> None:
    runpy.run_path(f"{ROOT}/examples/microscopy.py")["make_data"](Path())
    Path("scans").mkdir()
    runpy.run_path(f"{ROOT}/examples/mri.py")["make_data"](Path("scans"))
    names = run_page(DOCS / "volumes.md").names
    assert names["kspace"].dtype == np.complex64
    assert names["undersampled"][..., ::2].any() and not names["undersampled"][..., 1::2].any()
    assert np.load("chips/image/000015.npy").shape == (1, 16, 16, 16)
    assert Path("slices.png").exists()


def test_recipes() -> None:
    """Only their keys and flags: tests/layers/recipes.rs runs them, given the public scenes."""
    for snippet in snippets(DOCS / "recipes.md"):
        if snippet.language == "toml":
            Path("quadrat.toml").write_text(snippet.text)
            with pytest.raises(q.NotFoundError):
                q.Dataset.from_config("quadrat.toml")
        else:
            for _, command, *words in commands(snippet.text):
                assert {word for word in words if word.startswith("--")} <= flags()[command]


OTHER_PAGES = [
    page for page in PAGES if f"test_{page.stem.lower().replace('-', '_')}" not in globals()
]


@pytest.mark.parametrize("page", OTHER_PAGES, ids=lambda page: page.stem)
def test_a_page_that_needs_only_the_checkout(page: Path) -> None:
    run_page(page)


def test_the_flags_and_commands_in_the_prose_exist() -> None:
    known = set().union(*flags().values())
    # That page's flags are the benchmark's own.
    for page in set(PAGES) - {DOCS / "benchmarks.md"}:
        for span in re.findall(r"`([^`]+)`", prose(page)):
            named = set(re.findall(r"--[\w-]+", span)) - {"--help"}
            if command := re.match(r"quadrat\s+([a-z]+)", span):
                assert named <= flags()[command[1]], f"{page.name}: {span}"
            elif span.startswith("--"):
                assert named <= known, f"{page.name}: {span}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page: Path) -> None:
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
