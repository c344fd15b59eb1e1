"""Write Zarr and HDF5 arrays, and what their own libraries read from them, for the Rust tests.

    make_volume_cases.py OUT            cases that this script writes
    make_volume_cases.py OUT FOLDER     every array that is already in FOLDER

OUT/cases.json lists each array with its values, as a raw file in the order t, c, z, y, x.
"""

from __future__ import annotations

import base64
import json
import struct
import sys
import warnings
from pathlib import Path
from typing import Any

import h5py
import numcodecs
import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import (
    BloscCodec,
    BytesCodec,
    Crc32cCodec,
    GzipCodec,
    ShardingCodec,
    TransposeCodec,
    ZstdCodec,
)

TYPES = ["?", "u1", "i1", "<u2", ">i2", ">u4", "<i4", "<u8", ">i8"]
TYPES += ["<f2", ">f2", "<f4", ">f8", "<c8", ">c8", "<c16"]
ORDERS = ["yx", "xy", "yxc", "cyx", "zcyx", "xyz", "zyxc", "tyx", "tczyx", "ctzxy", "yxt"]
SIDES = {"t": 3, "c": 4, "z": 7, "y": 18, "x": 21}
CHUNKS = {"t": 2, "c": 3, "z": 4, "y": 8, "x": 16}
RANDOM = np.random.default_rng(0)


def noise(axes: str = "zyx", dtype: str = "<u2") -> NDArray[Any]:
    """Values with runs along the last axis, so that codecs find something."""
    shape = [SIDES[axis] for axis in axes]
    values = RANDOM.integers(-100, 100, shape) * (RANDOM.random(shape) < 0.4)
    if np.dtype(dtype).kind == "c":
        return np.asarray(values + 1j * values[::-1], dtype)
    return np.asarray(values / 8 if np.dtype(dtype).kind == "f" else values).astype(dtype)


def chunks(axes: str = "zyx") -> tuple[int, ...]:
    return tuple(CHUNKS[axis] for axis in axes)


class Cases:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.cases: list[dict[str, Any]] = []

    def add(self, path: Path, array: Any, order: str = "", **more: Any) -> None:
        """Record what its library reads from `array`, whose axes are `order`."""
        if array.dtype.kind not in "biufc":
            return self.refuse(path, "values than numbers")
        if not 2 <= array.ndim <= 5:
            return self.refuse(path, f"has {array.ndim} axes")
        order = order or "tczyx"[-array.ndim :]
        order += "".join(axis for axis in "tczyx" if axis not in order)
        values = np.asarray(array[...]).reshape(tuple(array.shape) + (1,) * (5 - array.ndim))
        values = values.transpose([order.index(axis) for axis in "tczyx"])
        dtype = {"bool": "uint8", "float16": "float32"}.get(values.dtype.name, values.dtype.name)
        raw = self.out / f"{len(self.cases)}.raw"
        raw.write_bytes(values.astype(dtype).tobytes())
        case = {"path": str(path), "values": str(raw), "shape": values.shape, "type": dtype}
        self.cases.append(case | more)
        return None

    def refuse(self, path: Path, reason: str) -> None:
        self.cases.append({"path": str(path), "refusal": reason})

    def zarr(self, name: str, values: NDArray[Any], axes: str = "zyx", **options: Any) -> Any:
        """An array whose first chunk along the first axis is never written."""
        options = {"chunks": chunks(axes), "fill_value": 1, **options}
        array = zarr.create_array(
            self.out / name, shape=values.shape, dtype=values.dtype, **options
        )
        array[CHUNKS[axes[0]] :] = values[CHUNKS[axes[0]] :]
        return array


def zarr_layouts(cases: Cases) -> None:
    def add(name: str, values: NDArray[Any], **options: Any) -> None:
        cases.add(cases.out / f"{name}.zarr", cases.zarr(f"{name}.zarr", values, **options))

    for number, dtype in enumerate(TYPES):
        add(f"v2-type{number}", noise(dtype=dtype), zarr_format=2)
        endian = BytesCodec(endian="big" if ">" in dtype else "little")
        add(f"v3-type{number}", noise(dtype=dtype.strip("<>")), serializer=endian)
    add("nan", noise(dtype="f4"), fill_value=np.nan, attributes={"odd": [np.nan, 'a" NaN']})
    add("no-fill", noise(), zarr_format=2, fill_value=None)
    add("fortran", noise(), zarr_format=2, order="F")
    add("v2-slash", noise(), zarr_format=2, chunk_key_encoding={"name": "v2", "separator": "/"})
    add("v3-dot", noise(), chunk_key_encoding={"name": "default", "separator": "."})
    add("transposed", noise(), filters=[TransposeCodec(order=(1, 2, 0))] * 2)
    shuffle = [numcodecs.Shuffle(2), numcodecs.Fletcher32()]
    for old in [None, numcodecs.Zlib(), numcodecs.GZip(), numcodecs.Zstd(), numcodecs.Blosc()]:
        name = f"v2-{old and old.codec_id}"
        add(name, noise(), zarr_format=2, compressors=old)
        add(f"{name}-shuffled", noise(), zarr_format=2, compressors=old, filters=shuffle)
    blosc = BloscCodec(cname="lz4", shuffle="bitshuffle")
    new: list[list[Any]] = [[], [GzipCodec()], [blosc], [ZstdCodec(checksum=True), Crc32cCodec()]]
    for number, codecs in enumerate(new):
        add(f"v3-codec{number}", noise(), compressors=codecs)
        add(f"sharded{number}", noise(), compressors=codecs, chunks=(2, 4, 8), shards=(4, 12, 16))
    first = ShardingCodec(chunk_shape=(2, 4, 8), index_location="start")
    add("index-first", noise(), serializer=first, compressors=None, chunks=(6, 8, 16))

    for axes in ORDERS:
        path = cases.out / f"{axes}.zarr"
        cases.add(path, cases.zarr(path.name, noise(axes), axes), axes, axes=axes)
        path = cases.out / f"{axes}-named"
        cases.add(path, cases.zarr(path.name, noise(axes), axes, dimension_names=list(axes)), axes)

    cases.zarr("lzma.zarr", noise(), zarr_format=2, compressors=numcodecs.LZMA())
    cases.refuse(cases.out / "lzma.zarr", "the codec `lzma`")
    zarr.create_array(cases.out / "text.zarr", shape=(2, 2), dtype=str)
    cases.refuse(cases.out / "text.zarr", "the data type")


def zarr_groups(cases: Cases) -> None:
    for name, arrays in [("one.zarr", ["deep/raw"]), ("two.zarr", ["labels", "raw"])]:
        group = zarr.open_group(cases.out / name)
        for path in arrays:
            array = group.create_array(path, data=noise())
            array.attrs.update(voxel_size=[40, 8, 4], offset=[400, 80, 8], units=["nm"] * 3)
    placed: dict[str, Any] = {"size": [40, 8, 4], "corner": [400, 80, 8]}
    cases.add(cases.out / "one.zarr", zarr.open_array(cases.out / "one.zarr/deep/raw"), **placed)
    cases.refuse(cases.out / "two.zarr", "labels, raw")
    cases.refuse(cases.out / "two.zarr/row", "is no Zarr array")

    def level(path: str, scale: list[float], shift: list[float]) -> dict[str, Any]:
        steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": shift}]
        return {"path": path, "coordinateTransformations": steps}

    image = {
        "axes": [{"name": "stain", "type": "channel"}]
        + [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "yx"],
        "datasets": [level("s0", [1, 2, 1], [0, 11, 0.5]), level("s1", [1, 4, 2], [0, 12, 1])],
        "type": "nearest",
    }
    for version, attributes in [
        (2, {"multiscales": [image]}),
        (3, {"ome": {"multiscales": [image]}}),
    ]:
        root = cases.out / f"ome{version}.zarr"
        options: dict[str, Any] = {"zarr_format": version, "attributes": attributes}
        group = zarr.create_group(root, **options)
        fine = group.create_array("s0", data=noise("cyx"))
        coarse = group.create_array("s1", data=noise("cyx")[:, ::2, ::2])
        cases.add(root, fine, "cyx", size=[1, 2000, 1000], corner=[0, 10_000, 0], overviews=1)
        cases.add(root / "s1", coarse, "cyx", size=[1, 4000, 2000], corner=[0, 10_000, 0])


def zarr_maps(cases: Cases) -> None:
    """Stores as xarray writes them, cut so that the stated transform is stale."""
    for version in [2, 3]:
        root = cases.out / f"map{version}.zarr"
        options: dict[str, Any] = {"zarr_format": version}
        group = zarr.create_group(root, **options)
        mapping: dict[str, Any] = {"crs_wkt": "EPSG:32615", "GeoTransform": "0 30 0 0 0 -30"}
        group.create_array("spatial_ref", shape=(), dtype="i8", attributes=mapping)
        group.create_array("x", data=500_015 + 30.0 * np.arange(SIDES["x"]), chunks=(8,))
        group.create_array("y", data=4_099_985 - 30 * np.arange(SIDES["y"]))
        names, values = ["wavelength", "y", "x"], noise("cyx", "f4")
        if version == 2:
            array = group.create_array("values", data=values, fill_value=-9999)
            array.attrs["_ARRAY_DIMENSIONS"] = names
        else:
            array = group.create_array("values", data=values, dimension_names=names)
            array.attrs["_FillValue"] = base64.b64encode(struct.pack("<d", -9999)).decode()
        array.attrs["grid_mapping"] = "spatial_ref"
        place = {"size": [1, -30, 30], "corner": [0, 4_100_000, 500_000]}
        cases.add(root, array, "cyx", crs="EPSG:32615", nodata=-9999, **place)


def hdf5_layouts(cases: Cases) -> None:
    gzip = {"chunks": chunks(), "compression": "gzip"}
    layouts: dict[str, dict[str, Any]] = {
        "contiguous": {},
        "plain": {"chunks": chunks()},
        "gzip": gzip,
        "all": {**gzip, "shuffle": True, "fletcher32": True},
        "lzf": {"chunks": chunks(), "compression": "lzf", "shuffle": True},
        "small": {**gzip, "chunks": (2, 2, 4)},
        "tiny": {**gzip, "chunks": (1, 1, 1)},
        "growing": {**gzip, "maxshape": (None, 18, 21)},
        "widening": {**gzip, "maxshape": (7, None, 21)},
        "endless": {"chunks": chunks(), "maxshape": (None, None, None)},
        "scaled": {"chunks": chunks(), "scaleoffset": 0},
        "szip": {"chunks": chunks(), "compression": "szip"},
    }
    files: dict[str, dict[str, Any]] = {
        "old.h5": {},
        "new.hdf5": {"libver": ("v110", "v110")},
        "block.h5": {"userblock_size": 1024},
    }
    for name, options in files.items():
        with h5py.File(cases.out / name, "w", **options) as file:
            for key, layout in layouts.items():
                values = np.tile(noise(), (2, 1, 1)) if key == "tiny" else noise()
                if key == "scaled":
                    # HDF5 1.14.6 from conda-forge cannot read chunks that this filter left whole.
                    values //= 16
                array = file.create_dataset(key, values.shape, "u2", fillvalue=9, **layout)
                array[4:] = values[4:]
                cases.add(cases.out / name / key, array, direct=key == "contiguous")
            for key in ["contiguous", "gzip", "widening"]:
                array = file.create_dataset(
                    f"unwritten/{key}", (7, 18, 21), ">f4", fillvalue=2, **layouts[key]
                )
                cases.add(cases.out / name / "unwritten" / key, array)

    path = cases.out / "kinds.h5"
    with h5py.File(path, "w") as file:
        for number, dtype in enumerate(TYPES):
            for key in ["contiguous", "all"]:
                array = file.create_dataset(
                    f"{key}{number}", data=noise(dtype=dtype), **layouts[key]
                )
                cases.add(path / f"{key}{number}", array, direct=key == "contiguous")
        for axes in ORDERS:
            for key, shape in [(axes, None), (f"{axes}-chunked", chunks(axes))]:
                array = file.create_dataset(key, data=noise(axes), chunks=shape)
                cases.add(path / key, array, axes, axes=axes)
        # LZF cannot shrink this, so the library leaves it out.
        dense = RANDOM.integers(0, 256, (8, 16, 32), "u1")
        for key, most in [("dense", None), ("dense-widening", (8, None, 32))]:
            array = file.create_dataset(
                key, data=dense, chunks=chunks(), compression="lzf", maxshape=most
            )
            cases.add(path / key, array)
        plug_ins = [(32001, numcodecs.Blosc()), (32015, numcodecs.Zstd())]
        for number, codec in plug_ins:
            values = noise()
            shapes = {"shape": values.shape, "chunks": values.shape}
            array = file.create_dataset(
                f"plug-in{number}",
                dtype="u2",
                compression=number,
                allow_unknown_filter=True,
                **shapes,
            )
            array.id.write_direct_chunk((0, 0, 0), codec.encode(values))
            cases.add(path / f"plug-in{number}", values)
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        cases.add(path / "compact", file.create_dataset("compact", data=noise(), dcpl=compact))
        file["linked"] = h5py.ExternalLink(str(cases.out / "old.h5"), "contiguous")
        cases.add(path / "linked", file["linked"])
        for key, source in [("virtual", "old.h5"), ("orphan", "gone.h5")]:
            virtual = h5py.VirtualLayout((7, 18, 21), "u2")
            virtual[:] = h5py.VirtualSource(source, "gzip", (7, 18, 21))
            file.create_virtual_dataset(key, virtual)
        cases.add(path / "virtual", file["virtual"])
        cases.refuse(path / "orphan", "gone.h5, which is missing")
        file["records"] = np.zeros((2, 2), [("a", "f4"), ("b", "f4")])
        cases.refuse(path / "records", "values than numbers")
        file["empty"] = np.zeros((0, 2))
        cases.refuse(path / "empty", "is empty")
    cases.refuse(path, "holds several arrays")
    cases.refuse(path / "linkd", "did you mean `linked`")

    path = cases.out / "one.h5"
    with h5py.File(path, "w") as file:
        file.attrs.update(patient="é", coils=4, site=np.bytes_("north"), knee=True)
        file["header"] = "text"
        file["scan/loop"] = file["/"]
        array = file.create_dataset("scan/raw", data=noise())
        array.attrs["element_size_um"] = [2.0, 0.5, 0.25]
        attributes = {"patient": "é", "coils": 4, "site": "north", "knee": True}
        attributes["element_size_um"] = [2.0, 0.5, 0.25]
        cases.add(path, array, size=[2000, 500, 250], corner=[0, 0, 0], attributes=attributes)


def existing(cases: Cases, folder: Path) -> None:
    documents = [path for name in [".zarray", "zarr.json"] for path in folder.rglob(name)]
    for path in sorted(
        {path.parent for path in documents if "shape" in json.loads(path.read_text())}
    ):
        cases.add(path, zarr.open_array(path, mode="r"))
    for path in sorted([*folder.rglob("*.h5"), *folder.rglob("*.hdf5")]):
        with h5py.File(path) as file:
            names: list[str] = []
            file.visit(names.append)
            for name in names:
                if isinstance(file[name], h5py.Dataset):
                    cases.add(path / name, file[name])


def main() -> None:
    warnings.simplefilter("ignore")
    cases = Cases(Path(sys.argv[1]))
    if len(sys.argv) > 2:
        existing(cases, Path(sys.argv[2]))
    else:
        for write in [zarr_layouts, zarr_groups, zarr_maps, hdf5_layouts]:
            write(cases)
    (cases.out / "cases.json").write_text(json.dumps(cases.cases))


if __name__ == "__main__":
    main()
