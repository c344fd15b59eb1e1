"""Writers, stitchers and conversions, as rasterio and zarr read their outputs."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import zarr

import quadrat as q
from support import CRS, classes_of, coordinates, read, write_raster


def test_a_writer_takes_windows_in_any_layout(tmp_path: Path) -> None:
    values = np.random.default_rng(0).random((2, 100, 90), dtype=np.float32)
    place: Any = {"crs": rasterio.CRS.from_string(CRS), "transform": rasterio.Affine.scale(2, -2)}
    options = q.WriteOptions(block=32, codec="deflate")
    path = tmp_path / "out.tif"
    with q.Writer(path, (100, 90), "f4", bands=2, mask=True, write=options, **place) as writer:
        writer.write((50, 0), np.asfortranarray(values[:, 50:]), mask=values[0, 50:] > 0.5)
        writer.write((0, 0), values[:, :50].astype(">f4"), mask=values[0, :50] > 0.5)
        assert not path.exists()
    with rasterio.open(path) as file:
        assert np.array_equal(file.read_masks(1) > 0, values[0] > 0.5)
        assert np.array_equal(file.read()[:, values[0] > 0.5], values[:, values[0] > 0.5])
        assert (file.crs, file.transform) == tuple(place.values())
        assert file.block_shapes[0] == (32, 32)


def test_a_failed_block_leaves_nothing(tmp_path: Path) -> None:
    for values, words in [(np.zeros((4, 4)), "float64"), (np.full((4, 4), "a"), "U1")]:
        writer = q.Writer(tmp_path / "out.zarr", (8, 8), np.uint8)
        with pytest.raises(q.ConfigError, match=words), writer:
            writer.write((0, 0), values)
        assert list(tmp_path.iterdir()) == []
        with pytest.raises(q.ConfigError, match="closed"):
            writer.finish()


def test_a_stitcher_undoes_flips_and_keeps_nodata(tmp_path: Path) -> None:
    values = coordinates(100).astype(np.float32)
    values[:, 20:30, 40:70] = -1
    data = q.Dataset(image=q.Image(write_raster(tmp_path / "in.tif", values, nodata=-1)))
    grid = q.GridSampler(data, 32, stride=20)
    with q.Stitcher(grid, tmp_path / "map.tif", nodata=-5) as stitcher:
        assert stitcher.sampler is not None
        for batch in q.Loader(stitcher.sampler, 7, valid=True, flips=True, turns=True):
            stitcher.add(batch, batch["image"].sum(axis=1))
    assert stitcher.finish() == [tmp_path / "map.tif"]
    assert np.array_equal(read(tmp_path / "map.tif")[0], np.where(values[0] < 0, -5, values.sum(0)))
    with pytest.raises(q.WriteError, match="model_name"):
        q.Stitcher(grid, tmp_path / "map.tif", nodata=-5, resume=True)


def test_chips_stitch_back(tmp_path: Path) -> None:
    data = q.Dataset(image=q.Image(write_raster(tmp_path / "in.tif", coordinates(100))))
    q.Loader(q.GridSampler(data, 64)).write_chips(tmp_path / "chips")
    made = q.stitch(tmp_path / "chips/image", tmp_path / "map.tif", blend="average")
    assert (made.maps, made.chips) == ([tmp_path / "map.tif"], 4)
    assert np.array_equal(read(tmp_path / "map.tif"), coordinates(100))


def test_a_conversion_keeps_the_values(tmp_path: Path) -> None:
    values = classes_of(coordinates(100))
    source, output = write_raster(tmp_path / "in.tif", values[None]), tmp_path / "out.zarr"
    made = q.convert(source, output, write=q.WriteOptions(block=32), memory="64MiB")
    assert (made.shape, made.block) == ([100, 100], [32, 32])
    store: Any = zarr.open(output, mode="r")
    arrays = [store] if isinstance(store, zarr.Array) else store.array_values()
    assert any(np.array_equal(np.squeeze(array[...]), values) for array in arrays)
    with pytest.raises(q.WriteError, match="force"):
        q.convert(source, output)
    assert q.convert(source, output, force=True).block != [32, 32]


def test_padded_batches_are_neither_stitched_nor_cut_into_chips(tmp_path: Path) -> None:
    for side in (20, 24):
        write_raster(tmp_path / f"in/{side}.tif", coordinates(side), column=side * 50)
    grid = q.GridSampler(q.Dataset(image=q.Image(tmp_path / "in")), "all")
    loader = q.Loader(grid, 2, ragged=True)
    with pytest.raises(q.ConfigError, match="batches of 1"):
        loader.write_chips(tmp_path / "chips")
    (batch,) = loader
    with pytest.raises(q.ConfigError, match="batches of 1"):
        q.Stitcher(grid, tmp_path / "maps").add(batch, batch["image"])
    assert not (tmp_path / "chips").exists()


@pytest.mark.parametrize("method", ["average", "mode"])
def test_a_copy_says_how_its_own_overviews_were_made(tmp_path: Path, method: Any) -> None:
    source = write_raster(tmp_path / "in.tif", (coordinates()[1:] % 2 * 10).astype(np.uint8))
    with rasterio.open(source, "r+") as file:
        file.update_tags(OVR_RESAMPLING_ALG="NEAREST")
    copy = tmp_path / "copy.tif"
    q.convert(source, copy, write=q.WriteOptions(block=32, resampling=method))
    with rasterio.open(copy) as file:
        assert file.tags().get("OVERVIEW_RESAMPLING") == {"mode": "MODE"}.get(method)
    data = q.Dataset(image=q.Image(source), mask=q.Mask(copy), resolution=40)
    assert set(q.Loader(q.GridSampler(data, 64)).get(0, 0)["mask"].flat) <= {0, 10}


def test_a_copy_describes_its_structure_in_the_words_of_gdal(tmp_path: Path) -> None:
    source = write_raster(tmp_path / "in.tif", coordinates())
    q.convert(source, tmp_path / "ours.tif")
    rasterio.shutil.copy(source, tmp_path / "theirs.tif", driver="COG")
    ours, theirs = (
        re.findall(rb"(?s)GDAL_STRUCTURAL.*EDITION=NO\n ", (tmp_path / name).read_bytes())[0]
        for name in ("ours.tif", "theirs.tif")
    )
    assert ours == theirs


@pytest.mark.parametrize("blend", ["smooth", "average", "crop"])
@pytest.mark.parametrize(("stride", "bands"), [(48, 3), (40, 300), (17, 5)])
def test_classes_are_the_winners_among_the_blended_scores(tmp_path, blend, stride, bands):
    image = write_raster(tmp_path / "image.tif", np.ones((1, 150, 133), np.uint8))
    sampler = q.GridSampler(q.Dataset(image=q.Image(image)), 48, stride=stride)
    for name in ("scores", "classes"):
        random = np.random.default_rng(0)
        with q.Stitcher(
            sampler, tmp_path / f"{name}.tif", blend=blend, classes=name == "classes"
        ) as it:
            for batch in q.Loader(sampler, 4):
                it.add(batch, random.standard_normal((len(batch["meta"]), bands, 48, 48), "f4"))
    assert (read(tmp_path / "classes.tif")[0] == read(tmp_path / "scores.tif").argmax(0)).all()
