"""A mask is a raster or vectors by what its file holds."""

import shutil
import zipfile
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pytest
import rasterio.shutil

import quadrat as q
from support import write_boxes, write_raster

from .labelled import image, whole

SQUARE = np.pad(np.ones((32, 32), "u1"), 16)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def square() -> Any:
    return geopandas.read_file(write_boxes(Path("square.geojson"), [((16, 16, 48, 48), {"n": 1})]))


def write(path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    if path.stem == "raster":
        source = write_raster(Path("square.tif"), SQUARE[None].astype("i2"))
        rasterio.shutil.copy(source, path, driver={".gpkg": "GPKG", ".rst": "RST"}[path.suffix])
    elif path.suffix == ".kmz":
        square().to_crs(4326).to_file("doc.kml", driver="KML")
        with zipfile.ZipFile(path, "w") as archive:
            archive.write("doc.kml")
    elif path.name == "a.zip":
        Path("packed/inner").mkdir(parents=True)
        square().to_file("packed/inner/b.shp")
        Path("packed/inner/._b.shp").write_bytes(b"\0")
        shutil.make_archive(str(path.with_suffix("")), "zip", "packed")
    else:
        drivers = {".tab": "MapInfo File", ".mif": "MapInfo File", ".gdb": "OpenFileGDB"}
        square().to_file(
            path, driver=drivers.get(path.suffix, {".gmt": "OGR_GMT"}.get(path.suffix))
        )


def mask(paths: Any, **settings: Any) -> Any:
    return whole(q.Dataset(image=image(), mask=q.Mask(paths, **settings)))["image"]["mask"]


@pytest.mark.filterwarnings("error::quadrat.errors.QuadratWarning")
@pytest.mark.parametrize(
    "name",
    ["a.shp.zip", "a.zip", "a.kmz", "a.tab", "a.mif", "a.gdb", "a.gml", "a.gmt", "raster.gpkg"],
)
def test_a_file_is_read_by_name_in_a_folder_and_from_a_shell(name: str) -> None:
    path = Path("labels", name)
    write(path)
    for paths in [path, "labels", sorted(Path("labels").iterdir())]:
        assert (mask(paths) == SQUARE).all()


def test_an_archive_beside_its_files_is_read_once() -> None:
    write(Path("labels/a.zip"))
    shutil.unpack_archive("labels/a.zip", "labels")
    boxes = whole(q.Dataset(image=image(), boxes=q.Boxes("labels")))["image"]["boxes"]
    assert boxes.tolist() == [[16, 16, 48, 48]]


def test_an_unusual_raster_among_others_is_data() -> None:
    write(Path("labels/raster.rst"))
    write_raster(Path("labels/far.tif"), SQUARE[None].astype("u2"), 100)
    with pytest.warns(q.errors.QuadratWarning):
        Path("labels/notes.docx").write_bytes(b"\0")
        assert (mask("labels") == SQUARE).all()


def test_a_choice_is_asked_for() -> None:
    write(Path("labels/raster.gpkg"))
    square().translate(80).to_file("labels/raster.gpkg", layer="moved")
    with pytest.raises(q.errors.ConfigError, match="both vectors and a raster"):
        mask("labels")
    assert (mask("labels", bands=[1]) == SQUARE).all()
    assert (mask("labels", table="moved") == np.roll(SQUARE, 8, 1)).all()

    Path("two").mkdir()
    square().to_file("two/first.shp")
    square().translate(80).to_file("two/second.shp")
    shutil.make_archive("two", "zip", "two")
    with pytest.raises(q.errors.ConfigError, match="`table` to one of first, second"):
        mask("two.zip")
    assert (mask("two.zip", table="first") == SQUARE).all()
