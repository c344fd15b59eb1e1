"""Each pixel is what its own file says that it is. Arithmetic and rasterio are the judges."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio
import zarr
from numpy.typing import NDArray

import quadrat as q
from support import write_raster

pytestmark = pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")


def packed(
    path: Path, values: NDArray[Any], scales: Any, offsets: Any, column: int = 0, **profile: Any
) -> Path:
    with rasterio.open(write_raster(path, values, column, **profile), "r+") as file:
        file.scales, file.offsets = scales, offsets
    return path


def whole(data: q.Dataset, size: Any = "all", **options: Any) -> dict[str, Any]:
    return q.Loader(q.GridSampler(data, size), **options).get(0, 0)


def two_packings(folder: Path, second_type: str = "int16") -> NDArray[np.float64]:
    """Two overlapping files, the upper with holes, and the quantities of their mosaic."""
    random = np.random.default_rng(1)
    lower = random.integers(1, 200, (2, 8, 16)).astype("int16")
    upper = random.integers(1, 200, (2, 8, 16)).astype(second_type)
    upper[:, :4, :4] = 222
    packed(folder / "a.tif", lower, [0.01, 2], [280, -3])
    packed(folder / "b.tif", upper, [0.5, 1], [-0.25, 0], 8, nodata=222)
    wanted = np.empty((2, 8, 24))
    wanted[:, :, 8:] = upper * np.c_[[0.5, 1]][..., None] + np.c_[[-0.25, 0]][..., None]
    below = lower * np.c_[[0.01, 2]][..., None] + np.c_[[280, -3]][..., None]
    wanted[:, :, :8], wanted[:, :4, :12] = below[:, :, :8], below[:, :4, :12]
    return wanted


@pytest.mark.parametrize("second_type", ["int16", "uint8", "float64"])
def test_a_value_does_not_depend_on_its_neighbours(tmp_path: Path, second_type: str) -> None:
    wanted = two_packings(tmp_path, second_type)
    data = q.Dataset(image=q.Image(tmp_path))
    image = whole(data, (8, 24), cast=True)["image"]
    assert np.allclose(image, wanted, rtol=1e-6)
    small = next(iter(q.Loader(q.GridSampler(data, (8, 4)), 6, cast=True)))["image"]
    assert np.array_equal(np.concatenate(small, axis=-1), image)
    stats = data.stats()
    assert np.allclose([band.mean for band in stats.layers["image"].bands], wanted.mean((1, 2)))
    normal = whole(data, (8, 24), normalize=stats)["image"]
    assert np.allclose([normal.mean((1, 2)), normal.std((1, 2))], [[0, 0], [1, 1]], atol=1e-4)


def test_unlike_stored_numbers_are_never_mixed(tmp_path: Path) -> None:
    two_packings(tmp_path)
    with pytest.raises(q.DataError, match=r"a\.tif and .*b\.tif.*`cast`"):
        whole(q.Dataset(image=q.Image(tmp_path)), 8)
    stored = whole(q.Dataset(image=q.Image(tmp_path, scale=1, offset=0)), 8)["image"]
    with rasterio.open(tmp_path / "a.tif") as file:
        assert stored.dtype == np.int16 and np.array_equal(stored, file.read()[:, :, :8])


def test_resampled_stacks_keep_each_dates_packing(tmp_path: Path) -> None:
    ramp = np.tile(np.arange(8, dtype="uint16"), (1, 8, 1))
    packed(tmp_path / "20200101.tif", ramp, [2], [1])
    packed(tmp_path / "20200102.tif", ramp * 10 + 50, [0.1], [-7])
    layer = q.Image(tmp_path, pattern=r"(?<date>\d{8})\.tif", dates=2)
    row = whole(q.Dataset(image=layer, resolution=5), 16, cast=True)["image"][:, 0, 3]
    places = np.clip(np.arange(16) / 2 - 0.25, 0, 7)
    assert np.allclose(row, [2 * places + 1, places - 2], atol=1e-5)


def test_a_setting_overrides_its_own_term(tmp_path: Path) -> None:
    path = packed(tmp_path / "a.tif", np.full((1, 4, 4), 10, "uint16"), [2], [3])
    assert whole(q.Dataset(image=q.Image(path)))["image"][0, 0, 0] == 10
    for settings, wanted in [({}, 23), ({"scale": 5}, 53), ({"offset": 0}, 20)]:
        data = q.Dataset(image=q.Image(path, **settings))
        assert whole(data, cast=True)["image"][0, 0, 0] == wanted


def test_unlike_depths_need_a_scale(tmp_path: Path) -> None:
    write_raster(tmp_path / "a.tif", np.full((1, 4, 4), 51, "uint8"))
    write_raster(tmp_path / "b.tif", np.full((1, 4, 4), 51 * 257, "uint16"), 4)
    data = q.Dataset(image=q.Image(tmp_path))
    for job in (data.stats, lambda: whole(data, 4), lambda: q.split.suggest(data)):
        with pytest.raises(q.DataError, match=r"uint8.*uint16.*`scale`"):
            job()
    assert q.Dataset(image=q.Image(tmp_path, scale=1)).stats().layers["image"].valid == 32
    packed(tmp_path / "b.tif", np.full((1, 4, 4), 51 * 257, "uint16"), [1 / 257], [0], 4)
    assert np.allclose(whole(q.Dataset(image=q.Image(tmp_path)), (4, 8), cast=True)["image"], 51)


@pytest.mark.parametrize("bands", [None, [3, 1, 2], [2]])
def test_a_missing_colour_counts_in_all_bands(tmp_path: Path, bands: Any) -> None:
    values = np.random.default_rng(2).integers(0, 2, (3, 16, 16), "uint8") + np.uint8(6)
    with rasterio.open(write_raster(tmp_path / "a.tif", values), "r+") as file:
        file.update_tags(NODATA_VALUES="6 7 7")
    with rasterio.open(tmp_path / "a.tif") as file:
        wanted = file.dataset_mask() > 0
    data = q.Dataset(image=q.Image(tmp_path, bands=bands))
    assert not wanted.all() and np.array_equal(whole(data, valid=True)["image_valid"], wanted)
    off = q.Dataset(image=q.Image(tmp_path, bands=bands, nodata="none"))
    assert off.stats().layers["image"].invalid == 0


def test_missing_values_and_valid_ranges(tmp_path: Path) -> None:
    values = np.random.default_rng(3).integers(-3, 12, (8, 8)).astype("int16")
    stated = {"missing_value": [4, 6], "valid_range": [0, 9]}
    zarr.create_array(tmp_path / "a.zarr", data=values, attributes=stated, dimension_names="yx")
    inside = (values >= 0) & (values <= 9) & (values != 4) & (values != 6)
    for nodata, wanted in [(None, inside), ("none", values < 99), (7, values != 7)]:
        data = q.Dataset(image=q.Image(tmp_path / "a.zarr", nodata=nodata))
        assert np.array_equal(whole(data, valid=True)["image_valid"], wanted)
        assert data.stats().layers["image"].bands[0].mean == pytest.approx(values[wanted].mean())


def test_each_band_keeps_its_own_nodata(tmp_path: Path) -> None:
    path = write_raster(tmp_path / "a.tif", np.array([[[-9, 7, 1, 1]], [[1, 1, -9, 7]]], "int16"))
    bands = (
        f'<PAMRasterBand band="{band}"><NoDataValue>{nodata}</NoDataValue></PAMRasterBand>'
        for band, nodata in [(1, -9), (2, 7)]
    )
    Path(f"{path}.aux.xml").write_text(f"<PAMDataset>{''.join(bands)}</PAMDataset>")
    assert whole(q.Dataset(image=q.Image(path)), valid=True)["image_valid"].tolist() == [
        [0, 1, 1, 0]
    ]


def test_zero_in_one_band_is_missing_only_in_a_packed_product(tmp_path: Path) -> None:
    values = np.array([[[5, 0, 0]], [[5, 5, 0]]], "uint16")
    picture = write_raster(tmp_path / "picture.tif", values, nodata=0)
    product = packed(tmp_path / "product.tif", values, [1e-4] * 2, [-0.1] * 2, nodata=0)
    for path, wanted in [(picture, [1, 1, 0]), (product, [1, 0, 0])]:
        assert whole(q.Dataset(image=q.Image(path)), valid=True)["image_valid"].tolist() == [wanted]


@pytest.mark.parametrize(("data_type", "top"), [("uint64", 2**64 - 1), ("int64", 2**63 - 1)])
def test_nodata_is_exact_in_64_bits(tmp_path: Path, data_type: str, top: int) -> None:
    values = np.array([[top, top - 1, top - 2, 1]], data_type)
    zarr.create_array(tmp_path / "a.zarr", data=values)
    data = q.Dataset(image=q.Image(tmp_path / "a.zarr", nodata=top - 2))
    assert whole(data, valid=True)["image_valid"].tolist() == [[True, True, False, True]]


def test_packed_maps_are_scored_against_packed_heights(tmp_path: Path) -> None:
    random = np.random.default_rng(4)
    heights, guesses = random.integers(0, 900, (2, 1, 64, 64)).astype("int16")
    data = q.Dataset(
        image=q.Image(write_raster(tmp_path / "image.tif", np.ones((1, 64, 64), "uint8"))),
        mask=q.Mask(packed(tmp_path / "heights.tif", heights, [0.05], [1])),
    )
    packed(tmp_path / "maps/a.tif", guesses[..., :32], [0.04], [0])
    packed(tmp_path / "maps/b.tif", guesses[..., 32:], [0.06], [2], 32)
    predicted = np.where(np.arange(64) < 32, guesses * 0.04, guesses * 0.06 + 2)
    wanted = np.abs(predicted - (heights * 0.05 + 1)).mean()
    assert q.evaluate(data, tmp_path / "maps").mae.value == pytest.approx(wanted, rel=1e-6)
    assert np.allclose(whole(data, cast=True)["mask"], heights[0] * 0.05 + 1)


def test_partners_of_other_shapes_have_no_invalid_pixels(tmp_path: Path) -> None:
    for name, shape in [("large", (3, 16, 20)), ("small", (3, 8, 8))]:
        zarr.create_array(tmp_path / f"{name}.zarr", data=np.ones(shape, "float32"))
    layers = {name: q.Image(tmp_path / f"{name}.zarr", axes="zyx") for name in ("large", "small")}
    counts = [(layer.valid, layer.invalid) for layer in q.Dataset(**layers).stats().layers.values()]
    assert counts == [(3 * 16 * 20, 0), (3 * 8 * 8, 0)]
