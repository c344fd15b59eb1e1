"""Maps, copies and chips mean what their sources did, to other readers too."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pytest
import rasterio
import rioxarray
import tifffile
import xarray as xr
import zarr

import quadrat as q
from support import CRS, read, write_raster

pytestmark = pytest.mark.filterwarnings(
    "ignore::xarray.SerializationWarning", "ignore:.*[cC]onsolidated"
)
RANDOM = np.random.default_rng(15)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def predict(
    data: q.Dataset, output: str, model: Callable[[Any], Any], size: int = 16, **settings: Any
) -> list[Path]:
    with q.Stitcher(q.GridSampler(data, size), output, **settings) as stitcher:
        assert stitcher.sampler is not None
        for batch in q.Loader(stitcher.sampler, 4, valid=True):
            stitcher.add(batch, model(batch["image"]))
    return stitcher.finish()


def dataset_of(values: Any, **profile: Any) -> q.Dataset:
    return q.Dataset(image=q.Image(write_raster(Path("in.tif"), values, **profile)))


def write_packed(name: str) -> None:
    values = RANDOM.integers(0, 9000, (2, 32, 32)).astype(np.int16)
    values[:, :5] = -9999
    with rasterio.open(write_raster(Path(name), values, nodata=-9999), "r+") as file:
        file.scales, file.offsets, file.units = [0.01] * 2, [200] * 2, ["K"] * 2
        file.descriptions = ["day <&>", "night"]


@pytest.mark.parametrize("data_type", ["uint8", "float32"])
def test_a_prediction_of_0_is_not_the_inputs_nodata(data_type: str) -> None:
    values = RANDOM.integers(0, 3, (1, 32, 32)).astype(data_type)
    predict(dataset_of(values, nodata=0), "map.tif", lambda x: (x == 2).astype(data_type))
    with rasterio.open("map.tif") as file:
        made = file.read(masked=True)
    assert np.array_equal(made.mask, values == 0)
    assert np.array_equal(made.compressed(), values[values != 0] == 2)


def test_a_map_keeps_numbers_that_no_float_holds() -> None:
    numbers = RANDOM.integers(-(2**63), 2**63 - 1, (1, 32, 32))
    predict(dataset_of(numbers), "map.tif", lambda x: x, size=20)
    assert np.array_equal(read("map.tif"), numbers)


def test_a_class_cannot_be_chosen_as_nodata() -> None:
    data = dataset_of(np.ones((3, 16, 16), np.float32))
    with pytest.raises(q.ConfigError, match="is a class"):
        predict(data, "map.tif", lambda x: x, classes=True, nodata=0)


def test_default_overviews_invent_no_class() -> None:
    classes = RANDOM.choice([10, 50], (1, 64, 64)).astype(np.uint16)
    write = q.WriteOptions(block=16)
    predict(dataset_of(classes), "map.tif", lambda x: x, write=write)
    q.convert("in.tif", "copy.tif", write=write)
    with q.Writer("own.tif", (64, 64), "uint16", write=write) as writer:
        writer.write((0, 0), classes)
    for name in ["map.tif", "copy.tif", "own.tif"]:
        pages = tifffile.TiffFile(name).pages
        assert len(pages) == 3
        with rasterio.open(name, overview_level=1) as file:
            assert set(np.unique(file.read())) == {10, 50}


def test_logits_need_a_threshold_and_packed_chances_do_not() -> None:
    logits = RANDOM.normal(size=(1, 32, 32)).astype(np.float32)
    data = dataset_of(logits)
    with pytest.raises(q.ConfigError, match="threshold"):
        predict(data, "map.tif", lambda x: x, classes=True)
    with pytest.raises(q.ConfigError, match="threshold"):
        q.stitch("in.tif", "map.tif", classes=True)
    predict(data, "map.tif", lambda x: x, classes=True, threshold=0)
    assert np.array_equal(read("map.tif"), logits > 0)
    levels = RANDOM.integers(0, 256, (1, 32, 32)).astype(np.uint8)
    with rasterio.open(write_raster(Path("packed.tif"), levels), "r+") as file:
        file.scales = [1 / 255]
    q.stitch("packed.tif", "unpacked.tif", classes=True)
    assert np.array_equal(read("unpacked.tif"), levels > 127)


def test_only_a_layers_size_makes_a_margin() -> None:
    values = RANDOM.integers(0, 255, (1, 32, 32)).astype(np.uint8)
    with pytest.raises(q.ConfigError, match="upsamples"):
        predict(dataset_of(values), "map.tif", lambda x: x.repeat(2, 2).repeat(2, 3))
    predict(q.Dataset(image=q.Image("in.tif", size=24)), "map.tif", lambda x: x)
    assert np.array_equal(read("map.tif"), values)


def test_a_missing_chip_is_an_error_but_chips_may_lie_in_two_folders() -> None:
    values = RANDOM.integers(0, 255, (1, 32, 32)).astype(np.uint8)
    q.Loader(q.GridSampler(dataset_of(values), 16)).write_chips("chips")
    Path("chips/more").mkdir()
    Path("chips/image/000002.tif").rename("chips/more/000002.tif")
    for chips in ["chips/image", "chips/image/*.tif"]:
        with pytest.raises(q.DataError, match="000002"):
            q.stitch(chips, "map.tif")
    Path("chips/named").mkdir()
    for chip in Path("chips/image").iterdir():
        Path(f"chips/named/unet2_{chip.stem}_pred.tif").write_bytes(chip.read_bytes())
    with pytest.raises(q.DataError, match="000002"):
        q.stitch("chips/named", "map.tif")
    q.stitch(["chips/image", "chips/more"], "map.tif")
    assert np.array_equal(read("map.tif"), values)


def test_copies_and_chips_keep_what_values_mean_and_predictions_do_not() -> None:
    write_packed("in_20200315.tif")
    expected: Any = rioxarray.open_rasterio("in_20200315.tif", mask_and_scale=True)
    data = q.Dataset(image=q.Image("in_20200315.tif", pattern=r"(?<date>\d{8})"))
    q.convert("in_20200315.tif", "copy.zarr")
    copy = xr.open_zarr("copy.zarr")["data"]
    np.testing.assert_allclose(copy, expected, rtol=1e-6)
    assert (copy.attrs["units"], copy.rio.encoded_nodata) == ("K", -9999)
    q.convert("copy.zarr", "back.tif")
    q.Loader(q.GridSampler(data, 32)).write_chips("chips")
    q.stitch("chips/image", "stitched.tif")
    for name in ["back.tif", "chips/image/000000.tif", "stitched.tif"]:
        made: Any = rioxarray.open_rasterio(name, mask_and_scale=True)
        np.testing.assert_allclose(made, expected, rtol=1e-6)
        with rasterio.open(name) as file:
            assert (file.units, file.descriptions) == (("K", "K"), ("day <&>", "night")), name
    predict(data, "map.tif", lambda x: x)
    with rasterio.open("map.tif") as file:
        assert (file.scales, file.units, file.descriptions) == ((1, 1), (None,) * 2, (None,) * 2)
    for name in ["chips/image/000000.tif", "stitched.tif", "map.tif"]:
        dated = q.Dataset(image=q.Image(name, date_tags=True))
        assert next(iter(q.Loader(q.GridSampler(dated, 32))))["meta"][0].time == "2020-03-15"


@pytest.mark.parametrize(("data_type", "nodata"), [("int64", 2**63 - 1), ("uint64", 2**64 - 2)])
def test_nodata_of_64_bits_stays_exact(data_type: str, nodata: int) -> None:
    place: dict[str, Any] = {"crs": CRS, "transform": (10, 0, 0, 0, -10, 0)}
    with q.Writer("own.zarr", (16, 16), data_type, nodata=nodata, **place) as writer:
        writer.write((0, 0), np.full((8, 16), nodata - 1, data_type))
    assert xr.open_zarr("own.zarr")["data"].encoding["_FillValue"] == nodata
    q.convert("own.zarr", "copy.tif")
    q.Loader(q.GridSampler(q.Dataset(image=q.Image("copy.tif")), 16)).write_chips("chips")
    for name in ["copy.tif", "chips/image/000000.tif"]:
        page: Any = tifffile.TiffFile(name).pages[0]
        assert int(page.tags["GDAL_NODATA"].value) == nodata


def cube(times: Any, values: Any, **attributes: Any) -> xr.Dataset:
    _, height, width = values.shape
    axes = {
        "time": times,
        "lat": ("lat", 50 - np.arange(height) / 4, {"units": "degrees_north"}),
        "lon": ("lon", np.arange(width) / 4, {"units": "degrees_east"}),
    }
    return xr.Dataset({"t": (tuple(axes), values, attributes)}, axes)


@pytest.mark.parametrize(("calendar", "step"), [("standard", "6h"), ("360_day", "D")])
def test_a_copy_keeps_its_dates_and_decodes_each_chunk_once(calendar: str, step: str) -> None:
    times = xr.date_range("2001-02-25", periods=12, freq=step, calendar=calendar)
    values = RANDOM.normal(size=(12, 40, 48)).astype(np.float32)
    values[3, :4] = np.nan
    encoding = {"t": {"chunksizes": (6, 8, 8), "zlib": True, "_FillValue": -9e9}}
    cube(times, values).to_netcdf("in.nc", encoding=encoding)
    made = q.convert("in.nc/t", "copy.zarr", write=q.WriteOptions(block=16), memory="24MiB")
    assert made.blocks_decoded == 2 * 5 * 6
    q.convert("copy.zarr", "again.zarr")
    for name in ["copy.zarr", "again.zarr"]:
        copy = xr.open_zarr(name)["data"]
        assert np.array_equal(copy.time, times)
        assert np.array_equal(copy, values, equal_nan=True)


def test_further_missing_values_stay_missing_in_every_output() -> None:
    values = RANDOM.choice([-2, -1, 5, 7, 200], (1, 16, 16)).astype(np.int16)
    marks = {"missing_value": np.int16(-2), "valid_max": np.int16(100)}
    source = cube([np.datetime64("2020-03-15", "ns")], values, **marks, _FillValue=np.int16(-1))
    source.to_netcdf("in.nc")
    q.convert("in.nc/t", "copy.zarr")
    q.convert("copy.zarr", "copy.tif")
    q.Loader(q.GridSampler(q.Dataset(image=q.Image("in.nc/t")), 16)).write_chips("chips")
    assert np.array_equal(xr.open_zarr("copy.zarr")["data"].isnull().squeeze(), values[0] < 0)
    for name in ["copy.tif", "chips/image/000000.tif"]:
        with rasterio.open(name) as file:
            assert np.array_equal(file.read_masks() > 0, np.isin(values, [5, 7])), name
            assert file.tags()["ACQUISITIONDATETIME"].startswith("2020-03-15")


def test_the_chips_of_a_stack_have_their_dates() -> None:
    for month in range(1, 7):
        write_raster(Path(f"in/2020{month:02}15.tif"), np.full((1, 16, 16), month, np.uint8))
    data = q.Dataset(image=q.Image("in", pattern=r"(?<date>\d{8})", dates=3))
    q.Loader(q.RandomSampler(data, 8, count=4)).write_chips("chips")
    for row in csv.DictReader(Path("chips/windows.csv").read_text().splitlines()):
        with rasterio.open(f"chips/image/{int(row['index']):06}.tif") as chip:
            dates = [f"2020-{month:02}-15" for month in chip.read()[:, 0, 0]]
            assert list(chip.descriptions) == row["image_dates"].split() == dates


def test_an_image_keeps_its_time_step_and_its_unit() -> None:
    group = zarr.open_group("in.zarr", zarr_format=2)
    group.create_array("0", data=np.ones((2, 16, 16, 16), np.uint8))
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    scale = [{"type": "scale", "scale": [30, 0.5, 0.1, 0.1]}]
    axes = [{"name": "t", "type": "time", "unit": "second"}, *space]
    levels = [{"path": "0", "coordinateTransformations": scale}]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": levels}]

    def steps(store: Path | str) -> list[tuple[float, str]]:
        attributes: Any = zarr.open_group(store).attrs
        image = attributes["ome"]["multiscales"][0]
        sides = image["datasets"][0]["coordinateTransformations"][0]["scale"]
        return [(side, axis["unit"]) for side, axis in zip(sides, image["axes"], strict=True)]

    q.convert("in.zarr", "copy.zarr")
    assert steps("copy.zarr") == [(30, "second"), *((nm, "nanometer") for nm in (500, 100, 100))]
    data = q.Dataset(image=q.Image("in.zarr", voxel_size=(600, 200, 200)))
    first = predict(data, "maps", lambda x: x)[0]
    assert steps(first) == [(nm, "nanometer") for nm in (600, 200, 200)]


@pytest.mark.parametrize("seed", range(6))
def test_a_nifti_prediction_or_copy_overlays_its_scan(seed: int) -> None:
    random = np.random.default_rng(seed)
    values = random.integers(0, 999, (21, 18, 35)).astype(np.int16)
    turn = np.array([[0.96, -0.28, 0], [0.28, 0.96, 0], [0, 0, 1]]) if seed % 2 else np.eye(3)
    sides = random.permutation(np.eye(3)) * random.choice([-1, 1], 3) * [0.7, 1.5, 3]
    affine = np.vstack([np.column_stack([turn @ sides, random.normal(0, 50, 3)]), [0, 0, 0, 1]])
    nibabel.Nifti1Image(values, affine).to_filename("scan.nii.gz")
    data = q.Dataset(image=q.Image("scan.nii.gz"))
    write = q.WriteOptions(block=16)
    named: dict[str, Any] = {"model_name": "same", "model_summary": [1, 2, 3, 4, 5, 6]}
    assert predict(data, "maps", lambda x: x, write=write, **named) == [Path("maps/scan.nii.gz")]
    assert q.Stitcher(q.GridSampler(data, 16), "maps", resume=True, **named).sampler is None
    if seed % 2:
        with pytest.raises(q.ConfigError, match="oblique"):
            q.convert("scan.nii.gz", "copy.zarr")
    q.convert("scan.nii.gz", "copy.nii", write=write)
    for name in ["maps/scan.nii.gz", "copy.nii"]:
        made: Any = nibabel.load(name)
        assert np.array_equal(made.dataobj, values)
        np.testing.assert_allclose(made.affine, affine, atol=1e-4)


def test_a_writer_makes_nifti_in_millimetres_and_refuses_holes() -> None:
    values = RANDOM.integers(0, 999, (2, 70, 90, 100)).astype(np.int16)
    place: dict[str, Any] = {"voxel_size": (3000, 500, 250), "unit": "micrometer"}
    with q.Writer("own.nii.gz", values.shape[1:], "int16", bands=2, **place) as writer:
        for z in (40, 0):
            writer.write((z, 0, 0), values[:, z : z + 40])
    made: Any = nibabel.load("own.nii.gz")
    assert np.array_equal(np.squeeze(made.dataobj).T, values)
    np.testing.assert_allclose(made.affine, np.diag([0.25, 0.5, 3, 1]), atol=1e-6)
    writer = q.Writer("holes.nii", (4, 4, 4), "uint8", mask=True)
    with pytest.raises(q.DataError, match="nodata"):
        writer.finish()


def write_masked(name: str, values: Any, valid: Any, **profile: Any) -> None:
    with rasterio.open(write_raster(Path(name), values, **profile), "r+") as file:
        file.write_mask(valid)


@pytest.mark.parametrize("cast", [False, True])
@pytest.mark.parametrize("nodata", [None, 3])
def test_chips_and_their_map_lack_the_pixels_that_the_scene_does(cast: bool, nodata: Any) -> None:
    values = RANDOM.integers(0, 5, (1, 24, 24)).astype(np.int16)
    valid = values[0] != 3
    if nodata is None:
        write_masked("in.tif", values, valid)
    else:
        write_raster(Path("in.tif"), values, nodata=nodata)
    grid = q.GridSampler(q.Dataset(image=q.Image("in.tif")), 32)
    loader = q.Loader(grid, cast=cast)
    loader.write_chips("chips")
    assert loader.epoch == 1
    assert sorted(path.name for path in Path("chips").rglob("*.*")) == ["000000.tif", "windows.csv"]
    q.stitch("chips/image", "map.tif")
    for name in ["chips/image/000000.tif", "map.tif"]:
        with rasterio.open(name) as file:
            made = file.read(1, masked=True)
        assert np.array_equal(~np.ma.getmaskarray(made), np.pad(valid, (0, 8))), name
        assert np.array_equal(made.compressed(), values[0][valid])


@pytest.mark.parametrize("nodata", [None, 9])
def test_the_chip_of_a_stack_shows_no_missing_pixel_as_valid(nodata: Any) -> None:
    valid = RANDOM.random((2, 16, 16)) < 0.7
    Path("in").mkdir()
    for day, own in enumerate(valid, 1):
        write_masked(f"in/2020010{day}.tif", np.ones((1, 16, 16), np.uint8), own, nodata=nodata)
    data = q.Dataset(image=q.Image("in", pattern=r"(?<date>\d{8})", dates=2))
    q.Loader(q.GridSampler(data, 16)).write_chips("chips")
    with rasterio.open("chips/image/000000.tif") as file:
        assert ((file.read_masks() > 0) == (valid if nodata else valid.all(0))).all()


@pytest.mark.parametrize(
    ("data_type", "spare"), [("u1", 255), ("u2", 65535), ("i8", -100), ("f4", np.nan)]
)
def test_the_padding_of_a_mask_is_no_class_without_a_cast(data_type: str, spare: float) -> None:
    classes = RANDOM.integers(0, 3, (1, 24, 24)).astype(data_type)
    path = write_raster(Path("in.tif"), classes)
    data = q.Dataset(image=q.Image(path), mask=q.Mask(path))
    loader = q.Loader(q.GridSampler(data, 32))
    (batch,) = loader
    assert batch["mask"].dtype == data_type
    wanted = np.pad(classes[0], (0, 8), constant_values=spare)
    np.testing.assert_array_equal(batch["mask"][0], wanted)
    loader.write_chips("chips")
    with rasterio.open("chips/mask/000000.tif") as file:
        np.testing.assert_array_equal(file.read(1), wanted)
        assert np.array_equal(file.read(masked=True).compressed(), classes.ravel())


def test_padding_is_refused_where_its_value_is_a_class() -> None:
    path = write_raster(Path("in.tif"), RANDOM.choice([0, 255], (1, 24, 24)).astype(np.uint8))
    data = q.Dataset(image=q.Image(path), mask=q.Mask(path))
    with pytest.raises(q.DataError, match=r"255 in .*in\.tif.*`cast`"):
        list(q.Loader(q.GridSampler(data, 32)))
    assert list(q.Loader(q.GridSampler(data, 32), valid=True))
    assert list(q.Loader(q.GridSampler(data, 8)))


@pytest.mark.parametrize("bands", [1, 3])
def test_scores_that_are_no_numbers_give_no_class(bands: int) -> None:
    scores = RANDOM.random((bands, 32, 32)).astype(np.float32)
    scores[RANDOM.random(scores.shape) < 0.1] = np.nan
    data = dataset_of(np.nan_to_num(scores, nan=-1))
    predict(
        data, "map.tif", lambda x: np.where(x < 0, np.nan, x), size=20, classes=True, allow_nan=True
    )
    winners = scores.argmax(0) if bands > 1 else scores[0] > 0.5
    assert np.array_equal(read("map.tif")[0], np.where(np.isnan(scores).any(0), 255, winners))


@pytest.mark.parametrize("data_type", ["u1", "i2", "f4"])
@pytest.mark.parametrize("scales", [(1, 1), (0.5, 2)])
@pytest.mark.parametrize("nodata", [None, 7])
def test_xarray_reads_masks_and_scales(data_type: str, scales: Any, nodata: Any) -> None:
    values = RANDOM.integers(0, 256, (2, 40, 50)).astype(data_type)
    valid = RANDOM.random((40, 50)) < 0.8
    write_masked("in.tif", values, valid, nodata=nodata)
    with rasterio.open("in.tif", "r+") as file:
        file.scales = scales
    wanted = np.where(valid & (values != nodata), values * np.reshape(scales, (2, 1, 1)), np.nan)
    for block in [16, 64]:
        q.convert("in.tif", "copy.zarr", write=q.WriteOptions(block=block), force=True)
        np.testing.assert_array_equal(xr.open_zarr("copy.zarr")["data"], wanted)
    if nodata is None:
        predict(q.Dataset(image=q.Image("in.tif")), "map.zarr", lambda x: x)
        made = xr.open_zarr("map.zarr")["data"]
        np.testing.assert_array_equal(made, np.where(valid, values, np.nan))
