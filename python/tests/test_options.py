"""Every option is in the Rust struct, in Python and on the command line, or is listed here.

The Rust struct is the definition, and a config file is read straight into it.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

import pytest

import quadrat as q
from manual import flags
from quadrat._loading.loader import SampleOptions
from support import ROOT

STRUCT = re.compile(r"deny_unknown_fields.*\n(?: *#.*\n)* *pub struct (\w+) \{\n((?s:.*?))\n *\}\n")
FIELD = re.compile(r"((?:^ +[#/].*\n)*)^ +(?:pub\S* )?(\w+):", re.MULTILINE)


@dataclass
class Struct:
    """Where users set the fields of one Rust struct. Text is a list of names."""

    python: list[Callable[..., Any]]
    """Between them, these have a keyword for each field."""
    commands: str = ""
    """Each of these has a flag for each field."""
    no_keyword: str = ""
    no_flag: str = ""
    only_python: str = ""


WITH_DATA = "info suggest split sample extract stats audit bench evaluate"
SPLITS = [getattr(q.split, name) for name in q.split.__all__ if name not in ("folds", "suggest")]
STRUCTS = {
    "Config": Struct(
        [q.Dataset], WITH_DATA, no_keyword="version", no_flag="version base remote layers"
    ),
    "Layer": Struct(
        [q.Image, q.Mask, q.Target],
        WITH_DATA,
        no_keyword="kind",
        no_flag="kind paths stac date_format date_tags size assume_crs nodata quality "
        "resampling scale offset voxel_size origin classes table where buffer all_touched "
        "assume_baseline ignore_control_points ignore_orientation undated own_dates "
        "background labelled encoding alpha columns holds colours steps within time_offset "
        "optional resolution wavelengths",
        only_python="transform crs times",
    ),
    "Quality": Struct([q.Quality]),
    "Stac": Struct([q.Stac]),
    "Remote": Struct([q.Remote]),
    "Suggest": Struct([q.split.suggest], "suggest", no_flag="layers", only_python="dataset"),
    "Splitter": Struct(SPLITS, "split", no_keyword="by", only_python="dataset"),
    "Evaluate": Struct([q.evaluate], "evaluate", only_python="dataset"),
    "RandomSampler": Struct(
        [q.RandomSampler], "sample bench", no_flag="fixed", only_python="dataset"
    ),
    "GridSampler": Struct([q.GridSampler], "sample bench", only_python="dataset"),
    "ListSampler": Struct(
        [q.ListSampler],
        "sample bench extract",
        no_keyword="bounds",
        no_flag="bounds size pad shuffle seed",
        only_python="dataset",
    ),
    "LoaderOptions": Struct(
        [q.Loader],
        "sample bench",
        no_keyword="ahead",
        no_flag="batch_size drop_last ragged attributes local_ranks ahead intensity",
        only_python="sampler transform_workers transform_processes",
    ),
    "Intensity": Struct([q.Intensity], "sample bench"),
    "Elastic": Struct([q.Elastic]),
    "Normalize": Struct([], no_keyword="mean std"),
    "Chips": Struct([q.Loader.write_chips], "sample", only_python="output"),
    "WriteOptions": Struct(
        [q.WriteOptions, q.convert],
        "convert stitch",
        only_python="input output axes remote write",
    ),
    "ArraySpec": Struct([q.Writer], only_python="output write memory threads force"),
    "StitchOptions": Struct(
        [q.Stitcher],
        "stitch",
        no_flag="colours band_names model_name model_summary rank world_size write "
        "output_scale source_grid int8 allow_nan",
        only_python="sampler output memory threads force",
    ),
    "JobOptions": Struct([q.Jobs], no_keyword="stitch", only_python="sampler output"),
    "Polygonize": Struct([q.polygonize], "polygonize", no_flag="source path remote"),
    "ObjectOptions": Struct([q.ObjectStitcher], only_python="sampler path"),
    "Convert": Struct(
        [q.convert], "convert", no_flag="input remote write", only_python="memory threads force"
    ),
}

# The flags that set no field of the same name.
SAMPLING_FLAGS = "sampler split part epoch no_pad"
OTHER_FLAGS = {
    "info": "size json",
    "suggest": "layer split part plot force json",
    "split": "output map force json extend folds",
    "sample": f"{SAMPLING_FLAGS} output preview",
    "extract": "split part output stored force",
    "stats": "split part json",
    "audit": "split part part_mask map force json",
    "bench": f"{SAMPLING_FLAGS} batch_size seconds json",
    "evaluate": "split part map force json",
    "stitch": "output crs pattern json",
    "polygonize": "output sign_in json",
    "convert": "sign_in json",
}


@dataclass
class Definition:
    path: str
    fields: set[str]
    objects: set[str]
    """The fields that hold no plain value, which neither a config nor a flag can give."""


def definitions() -> dict[str, Definition]:
    found = {}
    for path in (ROOT / "src").rglob("*.rs"):
        for struct, body in STRUCT.findall(path.read_text()):
            own = found[struct] = Definition(str(path.relative_to(ROOT)), set(), set())
            for attributes, name in FIELD.findall(body):
                renamed = re.search(r'rename = "(\w+)"', attributes)
                names = own.objects if "serde(skip)" in attributes else own.fields
                names.add(renamed[1] if renamed else name)
    return found


DEFINITIONS = definitions()


def keywords(*functions: Callable[..., Any]) -> set[str]:
    each = (inspect.signature(function).parameters.values() for function in functions)
    return {it.name for own in each for it in own if it.kind != it.VAR_KEYWORD} - {"self"}


def flags_of(command: str) -> set[str]:
    return {flag[2:].replace("-", "_") for flag in flags()[command]} - {"help"}


def with_flags(name: str) -> set[str]:
    return DEFINITIONS[name].fields - set(STRUCTS[name].no_flag.split())


def test_every_struct_of_options_is_listed() -> None:
    assert DEFINITIONS.keys() == STRUCTS.keys(), "say in STRUCTS where users set its fields"


@pytest.mark.parametrize("name", STRUCTS)
def test_python_has_the_fields_as_keywords(name: str) -> None:
    struct, rust = STRUCTS[name], DEFINITIONS[name]
    given = keywords(*struct.python)
    places = " or ".join(f"{it.__module__}.{it.__qualname__}" for it in struct.python)
    missing = rust.fields - given - set(struct.no_keyword.split())
    assert not missing, f"add {missing} of {name} to {places}, or to `no_keyword` here"
    extra = given - rust.fields - rust.objects - set(struct.only_python.split())
    assert not extra, f"add {extra} of {places} to {name} in {rust.path}, or to `only_python` here"


@pytest.mark.parametrize("name", STRUCTS)
def test_commands_have_the_fields_as_flags(name: str) -> None:
    for command in STRUCTS[name].commands.split():
        missing = with_flags(name) - flags_of(command)
        assert not missing, (
            f"give `quadrat {command}` a flag for {missing} of {name}: by `arg(long)` in "
            f"{DEFINITIONS[name].path} if the struct derives `clap::Args`, or else in src/cli, "
            "where data.rs has the flags of datasets and layers; or add it to `no_flag` here"
        )


@pytest.mark.parametrize("command", OTHER_FLAGS)
def test_every_flag_has_a_field(command: str) -> None:
    used = [name for name, struct in STRUCTS.items() if command in struct.commands.split()]
    sources = {"image", "mask", "config", "sign_in"} if "Config" in used else set()
    extra = flags_of(command).difference(sources, *map(with_flags, used))
    assert extra == set(OTHER_FLAGS[command].split()), (
        f"give each new flag of `quadrat {command}` a field in one of {used}, or list it in "
        "OTHER_FLAGS"
    )


@pytest.mark.parametrize("name", STRUCTS)
def test_no_exception_outlives_its_field(name: str) -> None:
    struct = STRUCTS[name]
    assert {*struct.no_keyword.split(), *struct.no_flag.split()} <= DEFINITIONS[name].fields


def test_stitching_chips_takes_what_a_stitcher_takes() -> None:
    own = {"sampler", "model_summary", "output_scale", "source_grid", "int8", "allow_nan"}
    assert keywords(q.stitch) - {"chips", "crs"} == keywords(q.Stitcher) - own


def test_the_torch_loader_takes_what_the_loader_takes() -> None:
    pytest.importorskip("torch")
    passed_on = get_type_hints(SampleOptions)
    assert keywords(q.torch.Loader) - {"device", "format"} | passed_on.keys() == keywords(
        q.Loader
    ), "add what decides a sample's contents to SampleOptions, and the rest to torch.Loader"
    assert passed_on.items() <= get_type_hints(q.Loader.__init__).items()
