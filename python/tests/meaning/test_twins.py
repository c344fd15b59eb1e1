"""One random cube in every format and encoding gives the same samples."""

import h5py
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from rasterio.transform import from_origin

import quadrat as q

from .cubes import days, on_the_map

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(14)
DATES = days("2019-12-30", 5)
# Every packing below holds these quarters exactly.
KELVIN = 250 + RANDOM.integers(0, 200, (len(DATES), 24, 20)) / 4
KELVIN[RANDOM.random(KELVIN.shape) < 0.05] = np.nan

ENCODINGS = {
    "float": {"dtype": "f4"},
    "filled": {"dtype": "f8", "_FillValue": -9999.0},
    "missing": {"dtype": "f4", "_FillValue": None, "missing_value": 1e20},
    "packed": {"dtype": "i2", "scale_factor": 0.125, "add_offset": 270.0, "_FillValue": -32767},
    "unsigned": {
        "dtype": "i1",
        "_Unsigned": "true",
        "scale_factor": 0.25,
        "add_offset": 250.0,
        "_FillValue": -1,
    },
}
CONTAINERS = {
    "2.zarr": lambda cube, path: cube.to_zarr(path, zarr_format=2),
    "3.zarr": lambda cube, path: cube.to_zarr(path, zarr_format=3, consolidated=False),
    "4.nc": lambda cube, path: cube.to_netcdf(path),
    "4.h5": lambda cube, path: cube.to_netcdf(path, engine="netcdf4"),
    "classic.nc": lambda cube, path: cube.to_netcdf(path, format="NETCDF3_CLASSIC"),
    "records.nc": lambda cube, path: cube.to_netcdf(
        path, format="NETCDF3_64BIT", unlimited_dims=["time"]
    ),
}


def check_map(layer):
    """Each sample is the cube's at the place and date that it claims. Returns those."""
    sampler = q.RandomSampler(q.Dataset(image=layer), 6, count=24, seed=3)
    (batch,) = q.Loader(sampler, 24, cast=True, valid=True)
    places = []
    for meta, image, valid in zip(batch["meta"], batch["image"], batch["image_valid"], strict=True):
        width, _, left, _, height, top = meta.transform
        centres = np.arange(6) + 0.5
        rows, columns = 50 - (top + centres * height), left + centres * width - 10
        step = DATES.tolist().index(np.datetime64(meta.time).tolist())
        expected = KELVIN[step][np.ix_(rows.round().astype(int), columns.round().astype(int))]
        np.testing.assert_array_equal(np.where(valid, image[0], np.nan), expected)
        places.append((meta.time, meta.origin))
    return places


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "cube.zarr"
    on_the_map(KELVIN, DATES).to_zarr(path, consolidated=False)
    return check_map(q.Image(path))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_arrays(tmp_path, places, container, encoding):
    cube = on_the_map(KELVIN, DATES)
    cube["v"].encoding = dict(ENCODINGS[encoding])
    CONTAINERS[container](cube, tmp_path / container)
    assert check_map(q.Image(tmp_path / container / "v")) == places


@pytest.mark.parametrize("container", ["3.zarr", "4.nc", "classic.nc"])
def test_arrays_by_year_that_ascend_in_another_order_of_axes(tmp_path, places, container):
    cube = on_the_map(KELVIN, DATES).sortby("lat").transpose("lon", "time", "lat")
    for year, encoding in (("2019", "packed"), ("2020", "unsigned")):
        part = cube.sel(time=year)
        part["v"].encoding = dict(ENCODINGS[encoding])
        CONTAINERS[container](part, tmp_path / f"{year}-{container}")
    assert check_map(q.Image(tmp_path / f"*-{container}/v")) == places


@pytest.mark.parametrize(
    ("driver", "extension"), [("GTiff", "tif"), ("HFA", "img"), ("ENVI", "bil"), ("PNG", "png")]
)
def test_a_file_for_each_date_with_its_own_packing(tmp_path, places, driver, extension):
    profile = {"crs": "EPSG:4326", "transform": from_origin(9.5, 50.5, 1, 1), "nodata": 65535}
    for step, date in enumerate(DATES):
        scale, offset = 0.25 / 2**step, 250 - step
        stored = np.nan_to_num((KELVIN[step] - offset) / scale, nan=65535).astype("u2")
        path = tmp_path / f"{date}.{extension}"
        with rasterio.open(path, "w", driver, 20, 24, 1, dtype="uint16", **profile) as file:
            file.write(stored, 1)
            file.scales, file.offsets = [scale], [offset]
    assert check_map(q.Image(tmp_path / f"*.{extension}", pattern=r"(?<date>.{10})\.")) == places


VOXELS = RANDOM.integers(0, 4000, (10, 12, 14)).astype("u2")
MICROMETRES = (2.0, 0.5, 0.5)


def write_zarr(path):
    array = zarr.create_array(path, data=VOXELS, chunks=(4, 5, 6))
    array.attrs.update(voxel_size=MICROMETRES, units=["um"] * 3)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=VOXELS).attrs["element_size_um"] = MICROMETRES


def write_nifti(path):
    scan = nibabel.Nifti1Image(VOXELS.T, np.diag([*MICROMETRES[::-1], 1]))
    scan.header.set_xyzt_units("micron")
    nibabel.save(scan, path)


def write_ome(path):
    sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", MICROMETRES, strict=True)}
    tifffile.imwrite(path, VOXELS, ome=True, compression="zlib", metadata={"axes": "ZYX", **sizes})


def write_imagej(path):
    metadata = {"axes": "ZYX", "spacing": 2.0, "unit": "um"}
    tifffile.imwrite(path, VOXELS, imagej=True, resolution=(2, 2), metadata=metadata)


VOLUMES = {
    "v.zarr": write_zarr,
    "v.h5": write_hdf5,
    "v.nii": write_nifti,
    "v.nii.gz": write_nifti,
    "v.ome.tif": write_ome,
    "v.tif": write_imagej,
}


@pytest.mark.parametrize("name", VOLUMES)
def test_volumes(tmp_path, name):
    VOLUMES[name](tmp_path / name)
    data = q.Dataset(image=q.Image(tmp_path / name))
    assert data.summary(4).layers["image"].pixel_size == pytest.approx([2000, 500, 500])
    (batch,) = q.Loader(q.RandomSampler(data, 4, count=12, seed=3), 12)
    for meta, image in zip(batch["meta"], batch["image"], strict=True):
        window = tuple(slice(start, start + 4) for start in meta.origin)
        np.testing.assert_array_equal(image[0], VOXELS[window])
