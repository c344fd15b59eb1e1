"""Outputs that are coarser or finer than the windows, and models with other inputs and outputs."""

import nibabel
import numpy as np
import pytest
import rasterio
import torch
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.transform import from_origin
from scipy.ndimage import map_coordinates
from torch.nn.functional import avg_pool2d

import quadrat as q
from support import LEFT, PIXEL, TOP, read, write_raster

VALUES = np.random.default_rng(0).random((2, 150, 203), np.float32) + 1


@pytest.fixture
def image(tmp_path):
    return q.Dataset(image=q.Image(write_raster(tmp_path / "in/a.tif", VALUES)))


def patch_means(values, side):
    """With 0 beyond the edge, as a cast gives."""
    _, height, width = values.shape
    padded = np.pad(values, [(0, 0), (0, -height % side), (0, -width % side)])
    return padded.reshape(len(values), -1, side, padded.shape[2] // side, side).mean((2, 4))


def tokens(images):
    patches = avg_pool2d(images, 8).flatten(2).transpose(1, 2)
    return torch.cat([torch.full_like(patches[:, :1], 99), patches], 1)


@pytest.mark.parametrize("overlap", [0, 16])
@pytest.mark.parametrize("model", [lambda images: avg_pool2d(images, 8), tokens])
def test_tokens_lie_on_their_patches(image, tmp_path, model, overlap):
    path = tmp_path / "map.tif"
    q.torch.predict(model, image, path, size=64, overlap=overlap, output_scale=1 / 8, flips=True)
    assert_allclose(read(path), patch_means(VALUES, 8), 1e-5)
    with rasterio.open(path) as file:
        assert file.transform == from_origin(LEFT, TOP, 8 * PIXEL, 8 * PIXEL)


def test_scenes_that_lie_apart_share_the_tokens_of_one_map(tmp_path):
    whole = np.zeros((2, 150, 420), np.float32)
    for column in (0, 217):
        write_raster(tmp_path / f"in/{column}.tif", VALUES, column)
        whole[..., column : column + 203] = VALUES
    data, path = q.Dataset(image=q.Image(tmp_path / "in")), tmp_path / "map.tif"
    q.torch.predict(tokens, data, path, size=32, output_scale=1 / 8)
    expected = patch_means(whole, 8)
    assert_allclose(read(path), np.where(expected == 0, np.nan, expected), 1e-5)


def test_a_vector_stands_for_its_window(image, tmp_path):
    def model(images):
        return images.mean((2, 3))

    q.torch.predict(model, image, tmp_path / "map.tif", size=50, output_scale=1 / 50)
    assert_allclose(read(tmp_path / "map.tif"), patch_means(VALUES, 50), 1e-5)
    with pytest.raises(q.ConfigError, match=r"a.tif at \[0, 0\].*`output_scale` to 1/50"):
        q.torch.predict(model, image, tmp_path / "other.tif", size=50)


def test_super_resolution_has_smaller_pixels(image, tmp_path):
    path = tmp_path / "map.tif"
    q.torch.predict(
        torch.nn.Upsample(scale_factor=3), image, path, size=64, overlap=7, output_scale=3
    )
    assert_array_equal(read(path), VALUES.repeat(3, 1).repeat(3, 2))
    with rasterio.open(path) as file:
        assert file.transform.almost_equals(from_origin(LEFT, TOP, PIXEL / 3, PIXEL / 3))


def test_embeddings_as_int8_read_back_as_floats(image, tmp_path):
    settings = {"size": 64, "output_scale": 1 / 8}
    (path,) = q.torch.predict(tokens, image, tmp_path / "map.zarr", int8=2, **settings)
    stored = xr.open_zarr(path, consolidated=False, chunks=None)["data"]
    assert stored.encoding["dtype"] == np.int8
    assert_allclose(stored, patch_means(VALUES, 8), atol=1.001 / 127)
    with pytest.raises(q.DataError, match=r"a.tif at \[0, 0\].*reach 1.5.*`int8`"):
        q.torch.predict(tokens, image, tmp_path / "other.zarr", int8=True, **settings)


def test_a_resampled_scan_gets_its_own_grid_back(tmp_path):
    shape, affine = (31, 26, 13), np.diag([-0.8, 0.9, 3.0, 1])
    affine[:3, 3] = 10, -20, 5
    ramp = np.tensordot([1, 2, 5], np.indices(shape), 1).astype(np.float32)
    nibabel.save(nibabel.Nifti1Image(ramp, affine), tmp_path / "scan.nii")
    data = q.Dataset(
        image=q.Image(tmp_path / "scan.nii", resampling="bilinear"), resolution="0.5mm"
    )
    (path,) = q.torch.predict(
        torch.clone, data, tmp_path / "out/map.nii.gz", size=32, overlap=8, source_grid=True
    )
    made = nibabel.load(path)
    assert made.shape == shape
    assert_allclose(made.affine, affine, atol=1e-4)
    assert np.isfinite(made.get_fdata()).all()
    assert_allclose(made.get_fdata()[1:-1, 1:-1, 1:-1], ramp[1:-1, 1:-1, 1:-1], atol=0.1)


def test_scores_are_interpolated_to_the_files_before_a_class_is_picked(tmp_path):
    path = write_raster(tmp_path / "in/a.tif", VALUES[:, :120, :120])
    data = q.Dataset(image=q.Image(path, resampling="average"), resolution=3 * PIXEL)
    q.torch.predict(
        torch.clone, data, tmp_path / "map.tif", size=40, source_grid=True, classes=True
    )
    places = (np.indices((120, 120)) + 0.5) / 3 - 0.5
    coarse = patch_means(VALUES[:, :120, :120], 3)
    scores = [map_coordinates(band, places, order=1, mode="nearest") for band in coarse]
    is_clear = abs(scores[0] - scores[1]) > 1e-5
    assert_array_equal(read(tmp_path / "map.tif")[0][is_clear], np.argmax(scores, 0)[is_clear])


@pytest.mark.parametrize("inputs", [["s2", "dem"], {"dem": "dem", "s2": "s2"}])
def test_a_model_takes_several_inputs_and_returns_several_outputs(tmp_path, inputs):
    for day in (1, 2, 3):
        write_raster(tmp_path / f"s2/2020010{day}.tif", VALUES * day)
    data = q.Dataset(
        s2=q.Image(tmp_path / "s2", pattern=r"(?<date>\d{8})", dates=3),
        dem=q.Image(write_raster(tmp_path / "dem.tif", VALUES[:1] ** 2)),
    )

    def model(s2, dem):
        return {"sum": s2.sum(1) + dem, "other": dem}

    settings = {"size": 64, "overlap": 8, "inputs": inputs, "flips": True}
    (path,) = q.torch.predict(model, data, tmp_path / "maps", output_key="sum", **settings)
    assert_allclose(read(path), 6 * VALUES + VALUES[:1] ** 2, 1e-5)
    with pytest.raises(q.ConfigError, match=r"`output_key` to one of \['sum', 'other'\]"):
        q.torch.predict(model, data, tmp_path / "map.tif", **settings)


def test_nan_over_valid_input_names_its_window(image, tmp_path):
    def model(images):
        return torch.where(images == VALUES[0, 70, 130], torch.nan, images)

    with pytest.raises(q.DataError, match=r"a.tif at \[64, 128\].*NaN.*allow_nan"):
        q.torch.predict(model, image, tmp_path / "map.tif", size=64)
    assert not list(tmp_path.glob("*map*"))
    q.torch.predict(model, image, tmp_path / "map.tif", size=64, allow_nan=True)
    assert np.isnan(read(tmp_path / "map.tif")[0, 70, 130])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"size": 60, "output_scale": 1 / 8}, "window is 60.*multiple of 8"),
        ({"size": 64, "overlap": 4, "output_scale": 1 / 8}, "stride is 60.*multiple of 8"),
        ({"size": 64, "output_scale": 0}, "give a fraction"),
        ({"size": 64, "output_scale": 1 / 4}, r"a.tif at \[0, 0\].*\[16, 16\]"),
        ({"size": 64, "inputs": "radar"}, "names radar, but a batch has image"),
    ],
)
def test_settings_that_do_not_suit_the_model_are_refused(image, tmp_path, settings, cause):
    with pytest.raises(q.ConfigError, match=cause):
        q.torch.predict(lambda x: avg_pool2d(x, 8), image, tmp_path / "map.tif", **settings)


@pytest.mark.parametrize(("size", "patch"), [(56, 14), (32, 32), (72, 9)])
def test_patches_are_not_taken_for_registers(image, tmp_path, size, patch):
    with pytest.raises(q.ConfigError, match=r"a.tif at \[0, 0\]"):
        q.torch.predict(tokens, image, tmp_path / "map.tif", size=size, output_scale=1 / patch)
