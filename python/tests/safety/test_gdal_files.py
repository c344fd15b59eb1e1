"""Files that GDAL would read as zeros, mix with their successors, or decode beyond the budget."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio.shutil

import quadrat as q
from support import write_raster

VALUES = np.random.default_rng(4).integers(1, 200, (1, 600, 600)).astype("u1")


def loader(path: Path, size: Any = "all", **settings: Any) -> q.Loader:
    return q.Loader(q.GridSampler(q.Dataset(x=q.Image(path), **settings), size), threads=1)


@pytest.mark.parametrize(
    ("driver", "name", "options"),
    [
        ("ENVI", "a.img", {}),
        ("EHdr", "a.bil", {}),
        ("PCIDSK", "a.pix", {}),
        ("PCIDSK", "a.pix", {"INTERLEAVING": "PIXEL"}),
        ("PCIDSK", "a.pix", {"INTERLEAVING": "TILED"}),
        ("PCIDSK", "a.pix", {"INTERLEAVING": "TILED", "COMPRESSION": "RLE"}),
        ("PCRaster", "a.map", {"PCRASTER_VALUESCALE": "VS_NOMINAL"}),
        ("netCDF", "a.nc", {"FORMAT": "NC"}),
    ],
)
def test_a_truncated_file_is_an_error(tmp_path: Path, driver: str, name: str, options: Any) -> None:
    path, vrt = tmp_path / name, tmp_path / "a.vrt"
    rasterio.shutil.copy(write_raster(tmp_path / "a.tif", VALUES), path, driver=driver, **options)
    rasterio.shutil.copy(path, vrt, driver="VRT")
    with rasterio.open(path) as whole:
        np.testing.assert_array_equal(loader(vrt).get(0, 0)["x"], whole.read())
    os.truncate(path, path.stat().st_size * 8 // 10)
    for file in [path, vrt]:
        with pytest.raises(q.ReadError, match=name):
            list(loader(file))


@pytest.mark.parametrize("depth", [1, 2])
def test_a_vrt_watches_its_sources(tmp_path: Path, depth: int) -> None:
    source, vrt = write_raster(tmp_path / "a.tif", VALUES), tmp_path / "1.vrt"
    rasterio.shutil.copy(source, vrt, driver="VRT")
    if depth == 2:
        text, vrt = vrt.read_text(), tmp_path / "2.vrt"
        vrt.write_text(text.replace("a.tif", "1.vrt"))
    index = tmp_path / "index"
    running = loader(vrt, 64, index=index)
    running.get(0, 0)
    write_raster(source, VALUES // 2)
    with pytest.raises(q.ReadError, match=r"a\.tif has changed"):
        list(running)
    fresh = loader(vrt, index=index)
    np.testing.assert_array_equal(fresh.get(0, 0)["x"].squeeze(), VALUES[0] // 2)
    running = loader(vrt, index=index)
    source.unlink()
    with pytest.raises(q.ReadError, match=r"a\.tif is missing"):
        list(running)


def test_a_progressive_jpeg_counts_in_the_budget(tmp_path: Path) -> None:
    source = write_raster(tmp_path / "a.tif", np.zeros((1, 5000, 5000), "u1"), blockxsize=512)
    rasterio.shutil.copy(source, tmp_path / "plain.jpg")
    rasterio.shutil.copy(source, tmp_path / "progressive.jpg", PROGRESSIVE="ON")
    loader(tmp_path / "plain.jpg", 64, memory="48MiB").get(0, 0)
    with pytest.raises(q.BudgetError, match=r"progressive\.jpg"):
        loader(tmp_path / "progressive.jpg", 64, memory="48MiB").get(0, 0)


def test_a_vrt_over_a_short_raw_file_is_an_error(tmp_path: Path) -> None:
    VALUES.tofile(raw := tmp_path / "a.raw")
    (vrt := tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="600" rasterYSize="600">'
        '<VRTRasterBand dataType="Byte" band="1" subClass="VRTRawRasterBand">'
        '<SourceFilename relativeToVRT="1">a.raw</SourceFilename></VRTRasterBand></VRTDataset>'
    )
    np.testing.assert_array_equal(loader(vrt).get(0, 0)["x"], VALUES)
    os.truncate(raw, VALUES.size - 1)
    with pytest.raises(q.ReadError, match=r"a\.raw.*truncated"):
        loader(vrt)
