"""Writes the first inputs of each target, and the files that they name, into `corpus/`.

Usage: seeds.py QUADRAT
"""

import gzip
import json
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import nibabel
import numcodecs
import numpy as np
import tifffile
import zarr

CORPUS = Path(__file__).resolve().parent / "corpus"
STORED = CORPUS.parents[1] / "tests/stored/v1"
NEWEST = STORED.parent / "v3"
DATA = CORPUS / "data"
# The time by which the stored index knows its files.
TIME = 1_700_000_000
VALUES = (np.arange(32 * 32, dtype="<u2") // 5).reshape(32, 32)

TILES = "-co TILED=YES -co BLOCKXSIZE=16 -co BLOCKYSIZE=16"
THREE = "-b 1 -b 1 -b 1"
TIFFS = [
    "-co BLOCKYSIZE=1",
    f"{TILES} {THREE} -co INTERLEAVE=BAND -co ENDIANNESS=BIG -ot Int16",
    f"{THREE} -co COMPRESS=LZW -co PREDICTOR=2 -co BIGTIFF=YES",
    f"{TILES} -co COMPRESS=PACKBITS -co SPARSE_OK=YES -a_nodata 0 -srcwin -16 0 32 32",
    f"{TILES} -co SPARSE_OK=YES -a_nodata 7 -srcwin -16 0 32 32",
    "-co COMPRESS=ZSTD -co PREDICTOR=3 -ot Float32 -co NBITS=16",
    "-co COMPRESS=DEFLATE -co PREDICTOR=3 -ot Float64 -mo DATE_ACQUIRED=2020-01-01",
    "-co COMPRESS=LZW -ot CInt16 -co BIGTIFF=YES -co ENDIANNESS=BIG",
    f"{THREE} -b 1 -co ALPHA=YES -co COMPRESS=LZW -co BLOCKYSIZE=1",
    "-of COG -co OVERVIEW_COUNT=2 -mask 1 -co COMPRESS=DEFLATE",
]
MANIFEST = """image,mask,yield,weight,part,site
a.tif,a.tif,1.5,1,train,north
b.tif,b.tif,,2,val,"south, east"
c.tif,c.tif,3,0.5,train,west
"""
CONFIGS = [
    "[layers.image]\npaths = 'a.tif'\n[layers.mask]\npaths = 'a.tif'\nbands = [1, 1, 1]\n"
    "holds = 'classes'\ncolours = { '#0000ff' = 1, '0,0,0' = 0, transparent = -1 }",
    'crs = "EPSG:32632"\nresolution = [2.0, 2.0]\noverlap = "separate"\nmemory = "64MiB"\n'
    '[layers.image]\npaths = ["*.tif"]\nfilter = "^[ab]"\nbands = [1]\nnodata = 0\nsize = 12\n'
    'resampling = "cubic"\nscale = [0.5]\noffset = 1\nquality = { band = 1, bits = [7] }',
    "resolution = 3\n[layers.image]\npaths = 'image'\npattern = '_(?<date>\\d{4})'\n"
    "date_format = '%Y'\ndates = 2\nresampling = 'average'\n[layers.mask]\npaths = 'mask'",
    "[layers.image]\npaths = 'image'\npattern = '(?<band>[ab])_(?<scene>\\d+)'\nbands = ['a']",
    'region = "by-polygons.geojson"\n[layers.image]\npaths = "a.tif"\n[layers.mask]\n'
    'paths = "by-cells.geojson"\nclass_field = "part"\nclasses = { train = 1, val = 2 }\n'
    'buffer = "2m"\nall_touched = true\nbackground = 9',
    "resolution = [2, 2, 2]\n[layers.image]\npaths = 'volume.zarr'\naxes = 'zyx'\n"
    "voxel_size = [4.0, 1.0, 1.0]\norigin = [0.0, 8.0, 16.0]",
    "[layers.image]\npaths = 'shards.zarr'\nvoxel_size = 2\norigin = [5e5, 5e6]\n"
    "assume_crs = 'EPSG:32633'",
    'manifest = "crops.csv"\nskip_unreadable = true\n[layers.image]\n'
    '[layers.t]\nkind = "target"\ncolumns = ["yield"]',
]


def seed(target: str, inputs: list[bytes]) -> None:
    (CORPUS / target).mkdir(exist_ok=True)
    for number, content in enumerate(inputs):
        (CORPUS / target / f"seed-{number}").write_bytes(content)


def translate(options: str, name: str) -> bytes:
    settings = "-q --config GDAL_TIFF_INTERNAL_MASK YES --config GDAL_PAM_ENABLED NO"
    files = [STORED / "image/a_2019.tif", DATA / name]
    subprocess.run(["gdal_translate", *settings.split(), *options.split(), *files], check=True)
    return (DATA / name).read_bytes()


def write_data() -> None:
    shutil.rmtree(DATA, ignore_errors=True)
    shutil.copytree(STORED, DATA, ignore=shutil.ignore_patterns("index"))
    shutil.copytree(NEWEST / "index", DATA / "index")
    (DATA / "headers").mkdir()
    (DATA / "crops.csv").write_text(MANIFEST)
    for tile in "abc":
        shutil.copy(STORED / f"image/{tile}_2019.tif", DATA / f"{tile}.tif")
    for options, name in zip(
        TIFFS[:3] + TIFFS[-1:], ["strips", "tiles", "lzw", "cog"], strict=True
    ):
        translate(options, f"{name}.tif")
    translate("-ot UInt16", "plain.png")
    zarr.create_array(DATA / "shards.zarr", data=VALUES, chunks=(8, 8), shards=(16, 32))
    zarr.create_array(DATA / "volume.zarr", data=np.stack([VALUES] * 8), chunks=(4, 16, 32))
    with h5py.File(DATA / "arrays.h5", "w") as file:
        file["contiguous"] = VALUES
        for name, codec in [("zlib", "gzip"), ("lzf", "lzf")]:
            file.create_dataset(name, data=VALUES, chunks=(32, 32), compression=codec)
        file.create_dataset("listed", data=VALUES, chunks=(2, 4))
        file.create_dataset("library", data=VALUES, scaleoffset=0)
        file.create_dataset(
            "checked", data=VALUES, chunks=(32, 32), compression=1, shuffle=True, fletcher32=True
        )
        file["steps"] = VALUES.reshape(2, 2, 16, 16)
        file["steps"].attrs["axes"] = "tcyx"
    for path in DATA.rglob("*"):
        os.utime(path, (TIME, TIME))


def chunks() -> list[bytes]:
    """In the form that `src/format/fuzzing.rs` reads."""

    def chunk(form: int, filters: list[int], content: bytes, side: int = 32) -> bytes:
        return bytes([form, 1, side - 1, side - 1, *filters]).ljust(8, b"\0") + content

    raw = VALUES.tobytes()
    with h5py.File(DATA / "arrays.h5") as file:
        lzf, checked = (file[name].id.read_direct_chunk((0, 0))[1] for name in ("lzf", "checked"))
    small = zlib.compress(raw[:128])
    places = struct.pack("<8Q", 0, len(small), *[2**64 - 1] * 4, 0, len(small))
    return [
        chunk(0, [], raw[:128], side=8),
        chunk(0, [5], lzf),
        chunk(0, [1, 2, 7], checked),
        chunk(1, [3], gzip.compress(raw)),
        chunk(1, [4, 8], bytes(numcodecs.CRC32C().encode(numcodecs.Zstd().encode(raw)))),
        chunk(2, [2], small + places, side=8),
        chunk(10, [2], small + bytes(numcodecs.CRC32C().encode(places)), side=8),
        *(
            chunk(0, [6], numcodecs.Blosc(name, shuffle=shuffle).encode(VALUES))
            for name, shuffle in [("lz4", 1), ("blosclz", 2), ("zstd", 0), ("zlib", 1)]
        ),
    ]


def indexes(quadrat: Path) -> list[bytes]:
    """The saved header of one file each, and the stored surveys."""
    names = ["a.tif", "strips.tif", "tiles.tif", "lzw.tif", "plain.png", "shards.zarr"]
    arrays = ["contiguous", "zlib", "listed", "library", "steps"]
    cases = [[name] for name in [*names, "volume.zarr", *(f"arrays.h5/{it}" for it in arrays)]]
    files = [path.read_bytes() for path in sorted(DATA.glob("index/survey-*"))]
    for case in [*cases, ["cog.tif", "--resolution", "2"]]:
        command = [str(quadrat), "info", "--index", "headers", "--image", *case]
        subprocess.run(command, cwd=DATA, check=True, stdout=subprocess.DEVNULL)
        files.append((DATA / "headers/headers.json.zst").read_bytes())
        (DATA / "headers/headers.json.zst").unlink()
    return [files[2], *(bytes(numcodecs.Zstd().decode(file)) for file in files)]


def zarr_documents() -> list[dict[str, Any]]:
    store = DATA / "geo.zarr"
    for name, values in [("0", VALUES), ("1", VALUES[::2, ::2])]:
        zarr.create_array(store / name, data=values, chunks=(8, 8), dimension_names=("y", "x"))
    for axis in "xy":
        zarr.create_array(store / axis, data=0.5 + np.arange(32), dimension_names=[axis])
    full, half, x, y, sharded = (
        json.loads((store / name / "zarr.json").read_text())
        for name in ("0", "1", "x", "y", "../shards.zarr")
    )
    place = {"proj:code": "EPSG:32633", "spatial:transform": [1, 0, 0, 0, -1, 32], "nodata": 0}
    voxels = {"voxel_size": [4, 4], "offset": [8, 8], "units": ["nm", "um"]}
    levels = [
        {"path": str(n), "coordinateTransformations": [{"type": "scale", "scale": [2**n] * 2}]}
        for n in (0, 1)
    ]
    axes = [{"name": axis, "type": "space", "unit": "micrometer"} for axis in "yx"]
    ome = {"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}}
    pyramid = {**place, "multiscales": {"layout": [{"asset": "0"}, {"asset": "1"}]}}
    old = {"zarr_format": 2, "shape": [32, 32], "chunks": [8, 8], "dtype": ">u2", "order": "F"}
    old |= {"compressor": {"id": "zlib", "level": 1}, "fill_value": 0, "filters": None}
    return [
        {"0/zarr.json": full | {"attributes": place}, "x/zarr.json": x, "y/zarr.json": y},
        cf_documents(full, x, y),
        {"0/zarr.json": sharded | {"attributes": voxels}},
        {"0/.zarray": old, "0/.zattrs": {"_ARRAY_DIMENSIONS": ["y", "x"], **place}},
        *(
            {
                "zarr.json": {"zarr_format": 3, "node_type": "group", "attributes": attributes},
                "0/zarr.json": full,
                "1/zarr.json": half,
            }
            for attributes in (ome, pyramid)
        ),
    ]


def cf_documents(raster: dict[str, Any], x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
    """A cube with packing, a grid mapping, dates with bounds, and names of bands."""

    def array(shape: list[int], data_type: str, **attributes: Any) -> dict[str, Any]:
        is_text = data_type == "string"
        return raster | {
            "shape": shape,
            "data_type": data_type,
            "fill_value": "" if is_text else 0,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": [{"name": "vlen-utf8" if is_text else "bytes"}],
            "dimension_names": ["time", "band", "y", "x"][: len(shape)],
            "attributes": attributes,
        }

    packing = {"scale_factor": 0.5, "valid_range": [0.5, 9], "_Unsigned": "true", "_FillValue": -1}
    cone = {"grid_mapping_name": "lambert_conformal_conic", "standard_parallel": [25, 60]}
    days = {"units": "days since 2001-2-28 6:00:00.5 +1:30", "calendar": "360_day"}
    return {
        "0/zarr.json": array([2, 1, 32, 32], "int8", grid_mapping="crs", **packing),
        "x/zarr.json": x | {"attributes": {"units": "km"}},
        "y/zarr.json": y,
        "crs/zarr.json": array([], "int8", **cone),
        "time/zarr.json": array([2], "int8", bounds="ends", **days),
        "time/c.0": "\1\2",
        "ends/zarr.json": array([2, 2], "int8"),
        "ends/c.0.0": "\1\2\2\3",
        "band/zarr.json": array([1], "string"),
        "band/c.0": "\1\0\0\0\3\0\0\0red",
    }


def stac_documents() -> list[dict[str, Any]]:
    band = {"data_type": "uint16", "nodata": 0, "scale": 0.5, "offset": 1}
    asset = {"href": "a.tif", "eo:bands": [{"common_name": "red"}], "raster:bands": [band]}
    properties = {"datetime": "2020-01-01T00:00:00Z", "proj:epsg": 32633, "proj:shape": [32, 32]}
    plain, placed = (
        {"type": "Feature", "id": "a", "properties": properties | more, "assets": {"B4": asset}}
        for more in ({}, {"proj:transform": [1, 0, 0, 0, -1, 32], "proj:bbox": [0, 0, 32, 32]})
    )
    links: list[dict[str, Any]]
    links = [{"rel": relation, "href": "stac.json"} for relation in ("next", "child", "item")]
    links[0] |= {"method": "POST", "headers": {"a": ["1"]}, "body": {"page": 2}, "merge": True}
    return [
        plain | {"assets": {"B4": asset | {"alternate": {"copy": {"href": "a.tif"}}}}},
        plain,
        {"type": "FeatureCollection", "features": [placed, placed | {"id": "b"}], "links": links},
        {"type": "Collection", "id": "c", "links": links},
    ]


def metadata() -> list[bytes]:
    stores = ({f"geo.zarr/{name}": it for name, it in each.items()} for each in zarr_documents())
    catalogues = ({"stac.json": document} for document in stac_documents())
    return [json.dumps(documents).encode() for documents in (*stores, *catalogues)]


def classic_files() -> list[bytes]:
    """A packed cube in each classic format of netCDF, with records and without."""
    files = []
    for form in ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]:
        for steps in [None, 2]:
            with netCDF4.Dataset(DATA / "seed.nc", "w", format=form) as file:
                units = {"time": "days since 2020-1-1", "lat": "degrees_N", "lon": "degrees_E"}
                for (name, unit), side in zip(units.items(), [steps, 3, 5], strict=True):
                    file.createDimension(name, side)
                    file.createVariable(name, "f4", name).units = unit
                    file[name][:] = range(side or 2)
                cube = file.createVariable("v", "i2", tuple(units), fill_value=-1)
                cube.setncatts({"scale_factor": 0.5, "valid_range": [0, 9]})
                cube[:2] = 1
            files.append((DATA / "seed.nc").read_bytes())
    return files


def stacks() -> list[bytes]:
    values = np.arange(2 * 3 * 5 * 6, dtype="u1").reshape(2, 3, 5, 6)
    layouts: list[dict[str, Any]] = [
        {"ome": True, "metadata": {"axes": "TZYX", "PhysicalSizeX": 0.5}},
        {"imagej": True, "truncate": True, "metadata": {"axes": "ZCYX", "unit": "um"}},
        {"compression": "zlib", "rowsperstrip": 2},
        {"metadata": None},
    ]
    files = []
    for layout in layouts:
        tifffile.imwrite(DATA / "seed.tif", values, photometric="minisblack", **layout)
        files.append((DATA / "seed.tif").read_bytes())
    return files


def scans() -> list[bytes]:
    library: Any = nibabel
    values = np.arange(2 * 3 * 4 * 2, dtype="i2").reshape(2, 3, 4, 2)
    affine = np.diag([-0.5, 2, 1, 1])[[2, 0, 1, 3]]
    files = [library.Nifti1Image(values, affine), library.Nifti2Image(values[..., 0], affine)]
    plain = [file.to_bytes() for file in files]
    return [*plain, *(gzip.compress(content, level) for content in plain for level in (0, 6))]


def labels() -> list[bytes]:
    """Each after the byte that chooses its format and its kind of layer."""
    shapes = [
        [[1, 1, 9, 2, 5, 9]],
        *({"size": [32, 32], "counts": it} for it in ([5, 1019], "5ko0")),
    ]
    objects = [
        {
            "image_id": 1,
            "category_id": 0,
            "bbox": [1, 1, 8, 8],
            "segmentation": it,
            "iscrowd": n % 2,
        }
        for n, it in enumerate(shapes)
    ]
    images = [{"id": 1, "file_name": "a_2019.tif", "width": 32, "height": 32}]
    coco = {"images": images, "annotations": objects, "categories": [{"id": 0, "name": "a"}]}
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>8</ymax></bndbox>"
    texts = [
        json.dumps(coco).removeprefix('{"images":'),
        f"<size><width>32</width></size><object><name>a&amp;b</name>{box}</object></annotation>",
        "image;xmin;ymin;xmax;ymax;class\na_2019.tif;1,5;2;9,250;8;02\na_2019.tif;1;2;3;4;NA\n",
        "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.2 0.5 0.9\n",
        "kpt_shape: [1, 2]\nnames:\n  0: a\n  1: 'b c'\n",
    ]
    return [bytes([first]) + texts[first % 5].encode() for first in range(20)]


def main() -> None:
    CORPUS.mkdir(exist_ok=True)
    write_data()
    # Keys that are no plain EPSG code go to GDAL, so most seeds have none.
    tiffs = [translate(f"{options} -co PROFILE=BASELINE", "seed.tif") for options in TIFFS[:-1]]
    seed("tiff", [*tiffs, *(translate(options, "seed.tif") for options in TIFFS[3:]), *stacks()])
    seed("nifti", scans())
    seed("vrt", [translate("-of VRT -srcwin 1 1 8 8", "seed.vrt")])
    seed("chunks", chunks())
    seed("netcdf", classic_files())
    splits = [*sorted(STORED.glob("*.*json")), NEWEST / "by-cells.geojson"]
    seed("split", [path.read_bytes() for path in splits])
    stored = [path.read_bytes() for path in sorted(STORED.glob("*.toml"))]
    seed("config", [*stored, *(config.encode() for config in CONFIGS)])
    others = [f"sep=;\r\n{MANIFEST.replace(',', ';')}", f"Title\n\n{MANIFEST}", "image\nplain.png"]
    tabs = "image\tweight\tpart\na.tif\t1,5\ttrain\n".encode("utf-16")
    seed("manifest", [tabs, *(text.encode() for text in [MANIFEST, *others])])
    seed("labels", labels())
    seed("metadata", metadata())
    offset = '<BOA_ADD_OFFSET band_id="3">-1000</BOA_ADD_OFFSET>'
    unit = '<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>'
    product = f"<n1:P><PROCESSING_BASELINE>99.99</PROCESSING_BASELINE>{unit}{offset}</n1:P>"
    seed("product", [product.encode()])
    seed("index", indexes(Path(sys.argv[1]).resolve()))


if __name__ == "__main__":
    main()
