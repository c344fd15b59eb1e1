"""The files of a layer give the same bands, and alpha is told from infrared."""

import itertools

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import ColorInterp

import quadrat as q

from .band_support import pixels, samples, write

RGB = ("red", "green", "blue")


def layer(folder, *files, **settings):
    for place, (values, tags) in enumerate(files):
        write(folder / f"{place}.tif", values, place=place, **tags)
    return q.Image(folder, **settings)


def named(names):
    return {"descriptions": names} if names else {}


@pytest.mark.parametrize(
    "spell",
    [
        lambda file, band: RGB[band].upper() if file % 2 else RGB[band],
        lambda file, band: f"2020010{file + 1}_B{band + 2:0{1 + file % 2}}",
        lambda file, band: str(2019 + band),
    ],
)
def test_every_order_of_named_bands_gives_the_first(tmp_path, spell):
    orders = enumerate(itertools.permutations(range(3)))
    files = [
        ([10 + it for it in order], named([spell(n, it) for it in order])) for n, order in orders
    ]
    assert_array_equal(pixels(layer(tmp_path, *files)), [[10, 11, 12]] * 6)
    assert_array_equal(pixels(q.Image(tmp_path, bands=[1, 2, 3])), [it for it, _ in files])


@pytest.mark.parametrize(
    "tags", [named(RGB[::-1]), {"colorinterp": [ColorInterp[it] for it in RGB[::-1]]}]
)
def test_colours_line_up_files_without_names(tmp_path, tags):
    plain = ([1, 2, 3], {"dtype": "uint8"})
    files = [plain, ([3, 2, 1], tags | {"dtype": "uint8"}), plain]
    assert len(np.unique(pixels(layer(tmp_path, *files)), axis=0)) == 1
    assert_array_equal(pixels(q.Image(tmp_path, bands=["blue", "red"])), [[3, 1]] * 3)


@pytest.mark.parametrize(
    "names",
    [
        (["2019-01-05", "2019-02-05"], ["2020-01-07", "2020-02-09"]),
        (["tile_a", "tile_a"], ["tile_b", "tile_b"]),
        (["a_1", "a_2"], ["b_1", "b_2"]),
        (["Band 1", "Band 2"], ["VV", "VH"]),
        (["450.1 nm", "550.3 nm"], ["450.2 nm", "550.1 nm"]),
        (["B4", "B8"], None),
        (["ndvi_2019"], ["evi"]),
    ],
)
def test_names_that_only_label_change_nothing(tmp_path, names):
    values = [1, 2][: len(names[0])]
    assert_array_equal(
        pixels(layer(tmp_path, *((values, named(it)) for it in names))), [values] * 2
    )


@pytest.mark.parametrize(
    "names",
    [
        (["VV", "VH"], ["HH", "HV"]),
        (["B2", "B3"], ["B3", "B4"]),
        (["red", "nir"], ["red", "blue"]),
        (["red", "nir"], ["nir", "red"], None),
    ],
)
def test_bands_that_cannot_be_lined_up_are_refused_until_numbered(tmp_path, names):
    with pytest.raises(q.DataError, match=r"0\.tif.*`bands`"):
        q.Dataset(image=layer(tmp_path, *(([1, 2], named(it)) for it in names)))
    assert_array_equal(pixels(q.Image(tmp_path, bands=[1, 2])), [[1, 2]] * len(names))


def test_a_named_band_is_not_the_colour_that_its_writer_gave_it(tmp_path):
    image = layer(
        tmp_path, ([1, 2, 3], named(["B8", "B4", "B3"]) | {"dtype": "uint8"}), bands=["red"]
    )
    with pytest.raises(q.DataError, match="no band named `red`"):
        q.Dataset(image=image)


def fourth(kind):
    y, x = np.mgrid[:96, :96]
    texture = np.random.default_rng(1).integers(30, 300, x.shape).clip(0, 255)
    return {
        "infrared": texture * (y > 20),
        "classes": (x > 40) * 1,
        "edge": 255 * (x + y > 60),
        "feathered": (300 - 7 * np.hypot(x - 48, y - 48)).clip(0, 255),
    }[kind]


def four_bands(path, kind, **options):
    values = np.random.default_rng(0).integers(1, 255, (4, 96, 96))
    values[3] = fourth(kind)
    with rasterio.open(write(path, values, dtype="uint8", **options)) as file:
        assert file.colorinterp[3] == ColorInterp.alpha
    return values


@pytest.mark.parametrize("options", [{}, {"compress": "deflate"}, {"driver": "PNG"}])
@pytest.mark.parametrize("kind", ["infrared", "classes", "edge", "feathered"])
def test_only_true_alpha_marks_pixels_unless_the_layer_says(tmp_path, kind, options):
    path = tmp_path / ("a.png" if "driver" in options else "a.tif")
    values = four_bands(path, kind, **options)
    for alpha, bands in [(None, None), (None, [1, 2]), (True, None), (False, None)]:
        marks = kind in ("edge", "feathered") if alpha is None else alpha
        [sample] = samples(q.Image(path, alpha=alpha, bands=bands), size=96)
        valid = (values[3] > 0) | (not marks)
        assert_array_equal(sample["image_valid"], valid)
        assert_allclose(sample["image"], (values * valid)[: len(bands or values)])


@pytest.mark.parametrize(("kind", "name"), [("edge", "NIR"), ("infrared", "Alpha")])
def test_a_name_settles_alpha(tmp_path, kind, name):
    four_bands(tmp_path / "a.tif", kind, descriptions=[*RGB, name])
    [sample] = samples(q.Image(tmp_path), size=96)
    assert sample["image_valid"].all() == (name == "NIR")


def test_alpha_beside_infrared_is_refused(tmp_path):
    four_bands(tmp_path / "a.tif", "edge")
    four_bands(tmp_path / "b.tif", "infrared", place=1)
    with pytest.raises(q.DataError, match="`alpha`"):
        q.Dataset(image=q.Image(tmp_path))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("lost", "ab")
@pytest.mark.parametrize(
    ("options", "fits"),
    [
        ({}, True),
        ({"transform": None}, True),
        ({"side": 8, "pixel": 20}, True),
        ({"place": 3}, False),
        ({"side": 8, "transform": None}, False),
    ],
)
def test_a_band_without_a_crs_lies_with_its_scene_or_is_refused(tmp_path, lost, options, fits):
    for value, band in enumerate("ab", 1):
        write(
            tmp_path / f"{band}.tif", [value], **(options | {"crs": None} if band == lost else {})
        )
    image = q.Image(tmp_path, pattern=r"(?<band>\w)\.tif")
    if fits:
        assert_allclose(pixels(image), [[1, 2]])
    else:
        with pytest.raises(q.DataError, match=rf"{lost}\.tif: has no CRS"):
            q.Dataset(image=image)
