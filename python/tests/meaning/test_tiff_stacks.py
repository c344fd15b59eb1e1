"""TIFF files of several pages, judged by tifffile."""

import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tifffile
from numpy.typing import NDArray

import quadrat as q

from .scans import check_windows, samples, whole

RNG = np.random.default_rng(5)
SIDES = {"T": 2, "C": 3, "Z": 5, "Y": 37, "X": 40, "S": 3}
PLACE = [(33550, "d", 3, (10, 10, 0), False), (33922, "d", 6, (0, 0, 0, 5e5, 5e6, 0), False)]


def random(axes: str, dtype: str = "u2") -> NDArray[Any]:
    return RNG.integers(0, 250, [SIDES[axis] for axis in axes]).astype(dtype)


def ordered(values: NDArray[Any], axes: str) -> NDArray[Any]:
    """With the axes t, c, (z,) y and x."""
    axes = axes.replace("S", "C")
    for missing in [axis for axis in "TC" if axis not in axes]:
        values, axes = values[None], missing + axes
    return values.transpose([axes.index(axis) for axis in "TCZYX" if axis in axes])


@pytest.mark.parametrize(
    "layout",
    [{}, {"rowsperstrip": 5, "compression": "zlib"}, {"tile": (16, 16)}, {"compression": "lzma"}],
)
def test_plain_pages_are_slices(tmp_path: Path, layout: dict[str, Any]) -> None:
    values = random("ZYX")
    tifffile.imwrite(tmp_path / "a.tif", values, metadata=None, **layout)
    check_windows(tmp_path / "a.tif", values[None], (2, 20, 21))
    for axes in ["TYX", "CYX", "YXC", "YZX", "XYT"]:
        np.testing.assert_array_equal(whole(tmp_path / "a.tif", axes=axes), ordered(values, axes))


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        *[("".join(it) + "YX", {"ome": True}) for it in itertools.permutations("TCZ")],
        ("ZYXS", {"ome": True, "photometric": "rgb"}),
        ("TZCYX", {"imagej": True}),
        ("TZCYX", {"imagej": True, "truncate": True, "byteorder": ">"}),
        ("TYXS", {"imagej": True, "photometric": "rgb"}),
        ("CTYX", {}),
        ("YXC", {}),
        ("ZYX", {"truncate": True}),
        ("ZSYX", {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}),
    ],
)
def test_described_stacks(tmp_path: Path, axes: str, options: dict[str, Any]) -> None:
    path, options = tmp_path / "a.tif", {"photometric": "minisblack", **options}
    tifffile.imwrite(path, random(axes, "u1"), metadata={"axes": axes}, **options)
    np.testing.assert_array_equal(whole(path), ordered(tifffile.imread(path), axes))


def test_colours_stay_bands_under_axes(tmp_path: Path) -> None:
    values = random("ZYXS", "u1")
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb")
    for axes in [None, "zyx", "czyx", "zcyx", "zyxc"]:
        np.testing.assert_array_equal(whole(tmp_path / "a.tif", axes=axes), ordered(values, "ZYXS"))


def test_physical_sizes_line_up_across_units(tmp_path: Path) -> None:
    values = random("ZYX", "u1")
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2}
    fine = values.repeat(2, 1).repeat(2, 2)
    tifffile.imwrite(tmp_path / "a.ome.tif", fine, metadata={"axes": "ZYX", **sizes})
    coarse = {"axes": "ZYX", "unit": "nm", "spacing": 2000}
    label = tmp_path / "b.tif"
    tifffile.imwrite(label, values, imagej=True, resolution=(0.002, 0.002), metadata=coarse)
    (batch,) = samples(x=q.Image(tmp_path / "a.ome.tif"), y=q.Mask(label))
    np.testing.assert_array_equal(batch["y"].squeeze(), fine)


def test_a_pyramid_serves_a_coarse_resolution_and_channels_have_names(tmp_path: Path) -> None:
    path, level = tmp_path / "a.ome.tif", RNG.integers(0, 99, (2, 16, 16)).astype("u1")
    stated = {"axes": "CYX", "PhysicalSizeX": 1, "Channel": {"Name": ["DAPI", "a & b"]}}
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((2, 32, 32), "u1"), subifds=1, metadata=stated)
        file.write(level, subfiletype=1)
    data = q.Dataset(x=q.Image(path, bands=["a & b"]), resolution="2um")
    (batch,) = q.Loader(q.GridSampler(data, "all"))
    np.testing.assert_array_equal(batch["x"][0, 0], level[1])


def pages(path: Path, *each: tuple[NDArray[Any], dict[str, Any]], ome: bool = False) -> Path:
    with tifffile.TiffWriter(path, ome=ome) as file:
        for values, options in each:
            file.write(values, **options)
    return path


def test_thumbnails_are_no_pages(tmp_path: Path) -> None:
    a, b = random("ZYX")[:2]
    path = pages(
        tmp_path / "a.tif", (a, {}), (a[:9], {"subfiletype": 1}), (b, {}), (a[::4, ::4], {})
    )
    np.testing.assert_array_equal(whole(path)[0, 0], [a, b])


def test_what_is_no_single_stack_is_refused(tmp_path: Path) -> None:
    path, values = tmp_path / "a.tif", random("ZYX")
    with pytest.raises(q.Error, match="page 2 has another size"):
        whole(pages(path, (values[0], {}), (values[1, 1:], {})))
    np.testing.assert_array_equal(whole(f"GTIFF_DIR:2:{path}")[0, 0], values[1, 1:])
    with pytest.raises(q.Error, match="2 OME series"):
        whole(pages(path, (values, {}), (values, {}), ome=True))
    tifffile.imwrite(path, values, ome=True)
    elsewhere = r'\1><UUID FileName="b.tif">urn:uuid:1</UUID></TiffData>'
    tifffile.tiffcomment(
        path, re.sub("(<TiffData[^>]*)/>", elsewhere, str(tifffile.tiffcomment(path)))
    )
    with pytest.raises(q.Error, match="one file of an OME-TIFF set"):
        whole(path)
    tifffile.imwrite(path, np.zeros((64, 64, 13), "u2"))
    with pytest.raises(q.Error, match="`yxc` or `zyx`"):
        whole(path)
    tifffile.imwrite(path, values, imagej=True, truncate=True)
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(q.ReadError, match="truncated"):
        whole(path)


def test_georeferenced_pages_need_their_axis(tmp_path: Path) -> None:
    path, values = tmp_path / "a.tif", random("ZYX")
    tifffile.imwrite(path, values, extratags=PLACE)
    with pytest.raises(q.Error, match="`cyx` or `tyx`"):
        whole(path)
    (batch,) = samples(x=q.Image(path, axes="cyx"))
    np.testing.assert_array_equal(batch["x"][0], values)
    assert batch["meta"][0].transform == (10, 0, 5e5, 0, -10, 5e6)
    moved = [PLACE[0], (33922, "d", 6, (0, 0, 0, 6e5, 5e6, 0), False)]
    pages(path, (values[0], {"extratags": PLACE}), (values[1], {"extratags": moved}))
    with pytest.raises(q.Error, match="another place"):
        whole(path, axes="cyx")
