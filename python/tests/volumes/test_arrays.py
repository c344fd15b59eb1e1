"""Axes, voxel sizes, multiscales and georeferencing."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
import rasterio
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import quadrat as q

from .kit import Array, cut, numbered, run, sample, write_zarr


def write_ome(version: str) -> list[Array]:
    """Three levels of 2 x 0.5 x 0.5 micrometres and up, which their values tell apart."""
    full = numbered(2, 2, 8, 32, 32)
    levels = [full[..., :: 2**level, :: 2**level] + 100_000 * level for level in range(3)]
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "zyx"]
    scales = [[{"type": "scale", "scale": [1, 1, 2, side, side]}] for side in (0.5, 1, 2)]
    datasets = [{"path": str(n), "coordinateTransformations": s} for n, s in enumerate(scales)]
    image: dict[str, Any] = {
        "multiscales": [{"axes": axes, "datasets": datasets, "version": version}]
    }
    group = zarr.open_group("ome.zarr", mode="w", zarr_format=2 if version == "0.4" else 3)
    group.attrs.update(image if version == "0.4" else {"ome": {"version": version, **image}})
    for number, level in enumerate(levels):
        group.create_array(str(number), data=level, chunks=(1, 1, 8, 16, 16))
    return levels


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_the_resolution_picks_a_level(version: str) -> None:
    levels = write_ome(version)
    flags = ["", "--resolution 1000,1000", "--resolution 2000"]
    for level, flag in zip(levels, flags, strict=True):
        chips = sample(f"--image ome.zarr {flag} --size 4,6,6 --count 12")
        assert {chip.time for chip in chips} == {"0", "1"}
        for chip in chips:
            expected = cut(level[int(chip.time)], chip.start, (4, 6, 6))
            assert_array_equal(chip.arrays["image"], expected)


def test_a_resolution_in_the_wrong_unit_is_warned_of() -> None:
    write_ome("0.5")
    summary = json.loads(run("info --image ome.zarr --resolution 2,0.5,0.5 --json"))
    assert "nanometres" in summary["warnings"][0]


def test_a_coarser_grid_averages_voxels() -> None:
    values = np.random.default_rng(0).random((16, 16, 16), dtype=np.float32)
    write_zarr("raw.zarr", values, voxel_size=[4, 4, 4])
    Path("q.toml").write_text(
        'resolution = 8\n[layers.image]\npaths = "raw.zarr"\nresampling = "average"'
    )
    means = values.reshape(8, 2, 8, 2, 8, 2).mean(axis=(1, 3, 5))
    for chip in sample("--config q.toml --size 4 --count 8"):
        assert_allclose(chip.arrays["image"][0], cut(means, chip.start, (4, 4, 4)), rtol=1e-5)


@pytest.mark.parametrize("axes", ["zyx", "xyz", "czyx", "zcyx", "zyxc", "tzyx", "tczyx"])
def test_named_axes(axes: str) -> None:
    values = numbered(*({"t": 3, "c": 2, "z": 7, "y": 9, "x": 11}[axis] for axis in axes))
    write_zarr("named.zarr", values, axes=list(axes))
    with h5py.File("plain.h5", "w") as file:
        file["raw"] = values
    missing = "".join(axis for axis in "tc" if axis not in axes)
    ordered = np.einsum(f"{missing}{axes}->tczyx", values[(None,) * len(missing)])
    for data in ("named.zarr", f"plain.h5/raw --axes {axes}"):
        chips = sample(f"--image {data} --size 4,5,6 --sampler grid")
        assert len(chips) == 8 * len(ordered)
        for chip in chips:
            expected = cut(ordered[int(chip.time or 0)], chip.start, (4, 5, 6))
            assert_array_equal(chip.arrays["image"], expected)


def test_two_sides_give_slices() -> None:
    values = numbered(5, 12, 12)
    write_zarr("raw.zarr", values)
    chips = sample("--image raw.zarr --mask raw.zarr --size 6,6 --sampler grid")
    assert len(chips) == 5 * 4
    for chip in chips:
        assert_array_equal(chip.arrays["image"], cut(values, chip.start, (1, 6, 6)))
        assert_array_equal(chip.arrays["mask"], chip.arrays["image"][0])


def test_time_steps_pair_and_stack() -> None:
    values = numbered(4, 1, 6, 8, 8)
    write_zarr("raw.zarr", values)
    write_zarr("labels.zarr", values[:, 0] + 1, axes=list("tzyx"))
    for chip in sample("--image raw.zarr --mask labels.zarr --size 4 --count 12"):
        assert_array_equal(chip.arrays["mask"], chip.arrays["image"][0] + 1)
    Path("q.toml").write_text('[layers.image]\npaths = "raw.zarr"\ndates = 4')
    for chip in sample("--config q.toml --size 4 --count 4"):
        assert_array_equal(chip.arrays["image"], cut(values, chip.start, (4, 4, 4)))


@pytest.mark.parametrize("placed_by", ["voxel_size", "resolution", "config"])
def test_a_crop_lies_at_its_offset(placed_by: str) -> None:
    raw = numbered(20, 30, 30)
    places = {"image": ([8, 4, 4], [80, -40, 0]), "mask": ([8, 4, 4], [120, 0, 28])}
    config = ""
    for (name, (size, offset)), values in zip(
        places.items(), [raw, raw[5:15, 10:22, 7:19]], strict=True
    ):
        config += f'[layers.{name}]\npaths = "data.h5/{name}"\n'
        with h5py.File("data.h5", "a") as file:
            file[name] = values
            if placed_by == "config":
                config += f"voxel_size = {size}\norigin = {offset}\n"
            else:
                file[name].attrs.update({placed_by: size, "offset": offset})
    Path("q.toml").write_text(config)
    chips = sample("--config q.toml --size 10,6,6 --sampler grid")
    assert [chip.start for chip in chips] == [(5, y, x) for y in (10, 16) for x in (7, 13)]
    for chip in chips:
        assert_array_equal(chip.arrays["image"][0], cut(raw, chip.start, (10, 6, 6)))
        assert_array_equal(chip.arrays["mask"], chip.arrays["image"][0])


def test_arrays_that_differ_and_have_no_place_are_refused() -> None:
    write_zarr("raw.zarr", numbered(8, 16, 16))
    write_zarr("labels.zarr", numbered(8, 8, 8))
    complaint = run("sample --image raw.zarr --mask labels.zarr --size 4 -o chips", status=1)
    assert "voxel_size and origin" in complaint


def test_geozarr_lines_up_with_a_geotiff() -> None:
    values, crs = numbered(2, 40, 50), rasterio.CRS.from_epsg(32633)
    zarr.open_group("scene.zarr", mode="w")
    write_zarr("scene.zarr/data", values, axes=["band", "y", "x"], grid_mapping="crs")
    write_zarr("scene.zarr/x", 500_005 + 10.0 * np.arange(50), axes=["x"])
    write_zarr("scene.zarr/y", 3_999_995 - 10.0 * np.arange(40), axes=["y"])
    write_zarr("scene.zarr/crs", np.zeros(1), crs_wkt=crs.to_wkt())
    transform = rasterio.Affine(10, 0, 500_070, 0, -10, 3_999_950)
    with rasterio.open("mask.tif", "w", "GTiff", 30, 20, 1, crs, transform, "uint32") as mask:
        mask.write(values[:1, 5:25, 7:37])
    for chip in sample("--image scene.zarr/data --mask mask.tif --size 8 --count 8"):
        assert_array_equal(chip.arrays["image"], cut(values, chip.start, (8, 8)))
        assert_array_equal(chip.arrays["mask"], chip.arrays["image"][0])


def test_a_saved_index_follows_corrected_coordinates_and_crs() -> None:
    zarr.open_group("scene.zarr", mode="w")
    write_zarr("scene.zarr/data", numbered(8, 8), axes=["y", "x"], grid_mapping="crs")
    write_zarr("scene.zarr/crs", np.zeros(1), crs_wkt=rasterio.CRS.from_epsg(32633).to_wkt())
    for axis in "yx":
        write_zarr(f"scene.zarr/{axis}", 0.5 + np.arange(8), axes=[axis])

    def place() -> tuple[str | None, float]:
        data = q.Dataset(image=q.Image("scene.zarr/data"), index="index")
        meta = q.Loader(q.GridSampler(data, 8)).get(0, 0)["meta"]
        return meta.crs, meta.transform[2]

    assert place() == ("EPSG:32633", 0)
    zarr.open_array("scene.zarr/x")[:] = 100.5 + np.arange(8)
    assert place() == ("EPSG:32633", 100)
    zarr.open_array("scene.zarr/crs").attrs["crs_wkt"] = rasterio.CRS.from_epsg(32632).to_wkt()
    assert place() == ("EPSG:32632", 100)


def test_a_long_time_axis_is_split_by_its_steps() -> None:
    zarr.create_array("a.zarr", shape=(1200, 2, 2), dtype="u1", dimension_names=list("tyx"))
    split = q.split.time(q.Dataset(image=q.Image("a.zarr")), {"a": "..1099", "b": "1100..1199"})
    assert [len(q.GridSampler(split[part], 2)) for part in "ab"] == [1100, 100]


def test_a_group_that_is_too_large_to_search_is_refused() -> None:
    with h5py.File("many.h5", "w") as file:
        file.update({"a": numbered(4, 4), "z": numbered(4, 4)})
        file.update({f"m{number}": number for number in range(1000)})
    assert "over 1000 members" in run("info --image many.h5", status=2)
    assert "4 x 4" in run("info --image many.h5/a")


def test_a_multiscale_image_is_not_searched_and_its_levels_are_watched() -> None:
    scale = {"type": "scale", "scale": [1, 1]}
    levels = [{"path": "0", "coordinateTransformations": [scale]}]
    image = zarr.open_group("image.zarr", mode="w", zarr_format=2)
    image.attrs["multiscales"] = [{"version": "0.4", "axes": ["y", "x"], "datasets": levels}]
    for number in range(1001):
        Path(f"image.zarr/table{number}").mkdir()
        Path(f"image.zarr/table{number}/.zgroup").write_text('{"zarr_format": 2}')
    for side in (8, 16):
        image.create_array("0", data=numbered(side, side), overwrite=True)
        data = q.Dataset(image=q.Image("image.zarr"), index="index")
        assert len(q.GridSampler(data, 8)) == (side // 8) ** 2


def test_balanced_windows_do_not_depend_on_the_chunks() -> None:
    labels = np.random.default_rng(0).integers(0, 2, (8, 2000), dtype=np.uint8)
    zarr.create_array("labels.zarr", data=labels)

    def origins(width: int) -> list[Any]:
        zarr.create_array(f"{width}.zarr", data=labels, chunks=(8, width))
        data = q.Dataset(image=q.Image(f"{width}.zarr"), mask=q.Mask("labels.zarr"))
        (batch,) = q.Loader(q.RandomSampler(data, 1, count=500, balance="mask"), 500)
        return [meta.origin for meta in batch["meta"]]

    assert origins(512) == origins(525)


def test_flips_and_turns_keep_layers_together() -> None:
    write_zarr("raw.zarr", numbered(10, 12, 12))
    data = "--image raw.zarr --mask raw.zarr --size 4,6,6 --count 64"
    orders = set()
    for plain, turned in zip(sample(data), sample(f"{data} --flips --turns"), strict=True):
        assert_array_equal(turned.arrays["mask"], turned.arrays["image"][0])
        assert_array_equal(np.sort(turned.arrays["mask"], None), plain.arrays["mask"].ravel())
        orders.add(turned.arrays["mask"].argsort(None).tobytes())
    assert 8 < len(orders) <= 16


def test_stats_equal_numpy() -> None:
    rng = np.random.default_rng(0)
    raw, labels = rng.integers(0, 999, (2, 30, 70, 50)), rng.integers(0, 3, (30, 70, 50))
    write_zarr("raw.zarr", raw.astype(np.uint16))
    write_zarr("labels.zarr", labels.astype(np.uint64))
    layers = json.loads(run("stats --image raw.zarr --mask labels.zarr --json"))["parts"]["all"][
        "layers"
    ]
    for band, values in zip(layers["image"]["bands"], raw, strict=True):
        assert_allclose([band["mean"], band["std"]], [values.mean(), values.std()])
    assert list(layers["mask"]["classes"].values()) == np.bincount(labels.ravel()).tolist()


def test_thousands_of_labels_print_as_a_short_table() -> None:
    write_zarr("cells.zarr", numbered(16, 16, 16))
    data = "--image cells.zarr --mask cells.zarr"
    run(f"split {data} -o split.geojson")
    for report in (run(f"stats {data}"), run(f"audit {data} --split split.geojson")):
        assert len(report.splitlines()) < 100
        assert "more classes" in report


def test_damage_names_the_array() -> None:
    write_zarr("raw.zarr", numbered(8, 8, 8))
    chunk = Path("raw.zarr/c/0/0/0")
    chunk.write_bytes(chunk.read_bytes()[:50])
    assert "raw.zarr" in run("sample --image raw.zarr --size 4 -o chips", status=1)
    assert not Path("chips").exists()
    Path("raw.zarr/zarr.json").write_text('{"zarr_format": 3, "node_type": "arr')
    assert "raw.zarr" in run("info --image raw.zarr", status=1)
