"""Sentinel-2 and Landsat give reflectance, from their makers' files and from catalogues."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quadrat as q

from .band_support import catalogue, item, pixels, samples, write

SENTINEL, LANDSAT = "sentinel2-l2a", "landsat-c2"


def metadata(baseline, unit=10_000, offsets=()):
    listed = "".join(
        f'<BOA_ADD_OFFSET band_id="{band}">{offset}</BOA_ADD_OFFSET>\n'
        for band, offset in enumerate(offsets)
    )
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<n1:Level-2A_User_Product xmlns:n1="https://example.invalid/product.xsd">
<PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE>
<BOA_QUANTIFICATION_VALUE unit="none">{unit}</BOA_QUANTIFICATION_VALUE>
<BOA_ADD_OFFSET_VALUES_LIST>{listed}</BOA_ADD_OFFSET_VALUES_LIST>
</n1:Level-2A_User_Product>"""


def product(folder, day, baseline, stored, xml=None):
    """A SAFE folder with B04 and B8A."""
    safe = folder / f"S2A_MSIL2A_{day}T103031_N{baseline}_R108_T33TWL_20230110T091500.SAFE"
    options = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    for band, pixel, value in [("B04", 10, stored[0]), ("B04", 20, 9), ("B8A", 20, stored[1])]:
        name = f"GRANULE/L2A_T33TWL/IMG_DATA/R{pixel}m/T33TWL_{day}T103031_{band}_{pixel}m.jp2"
        write(safe / name, [value], side=160 // pixel, pixel=pixel, **options)
    if xml:
        (safe / "MTD_MSIL2A.xml").write_text(xml)
    return safe


@pytest.mark.parametrize("archive", [None, "zip"])
def test_every_sentinel_product_gives_the_same_reflectance(tmp_path, archive):
    own = [-1000 - 10 * band for band in range(13)]
    for safe in [
        product(tmp_path, "20190601", "0212", [500, 3000]),
        product(tmp_path, "20190602", "0500", [1500, 4000]),
        product(tmp_path, "20190603", "9999", [500, 3000], metadata("99.99")),
        product(tmp_path, "20190604", "9999", [1530, 4080], metadata("99.99", offsets=own)),
        product(tmp_path, "20190605", "9999", [50, 300], metadata("99.99", unit=1000)),
        product(tmp_path, "20230601", "9999", [1500, 4000]),
    ]:
        if archive:
            shutil.make_archive(str(safe), archive, tmp_path, safe.name)
            shutil.rmtree(safe)
    assert_allclose(pixels(q.Image(tmp_path, preset=SENTINEL)), [[0.05, 0.3]] * 6, atol=1e-6)
    last = q.Image(max(tmp_path.iterdir()), preset=SENTINEL, bands=["nir08", "red"])
    assert_allclose(pixels(last), [[0.3, 0.05]], atol=1e-6)


def test_a_tar_is_read_in_place_or_refused(tmp_path):
    landsat(tmp_path / "scene", "files", ["LC09"])
    shutil.make_archive(str(tmp_path / "all/a"), "tar", tmp_path / "scene")
    image = q.Image(tmp_path / "all", preset=LANDSAT, bands=["red"])
    assert_allclose(pixels(image), [stored(["red"]) * 2.75e-5 - 0.2], atol=1e-6)
    (tmp_path / "scene").rename(tmp_path / ("long" * 20))
    shutil.make_archive(str(tmp_path / "all/b"), "tar", tmp_path, "long" * 20)
    with pytest.raises(q.Error, match="unpack it"):
        q.Dataset(image=image)


def test_damaged_products_are_refused(tmp_path):
    safe = product(tmp_path, "20190601", "9999", [1, 1], metadata("99.99")[:-40])
    with pytest.raises(q.Error, match=r"MTD_MSIL2A\.xml: is not whole"):
        q.Dataset(image=q.Image(safe, preset=SENTINEL))
    archive = tmp_path / "a.zip"
    shutil.make_archive(str(tmp_path / "a"), "zip", tmp_path, safe.name)
    archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(q.Error, match=r"a\.zip: .*whole archive"):
        q.Dataset(image=q.Image(archive, preset=SENTINEL))


def test_an_offset_that_nothing_gives_must_be_set(tmp_path):
    path = write(tmp_path / "T33TWL_20190601T103031_B04_10m.tif", [1500])
    with pytest.raises(q.DataError, match="set `offset`"):
        q.Dataset(image=q.Image(path, preset=SENTINEL))
    assert_allclose(pixels(q.Image(path, preset=SENTINEL, offset=0)), [[0.15]], atol=1e-6)
    write(tmp_path / "T33TWL_20230601T103031_B04_10m.tif", [1500])
    for baseline, value in [(2.12, 0.15), (5, 0.05)]:
        image = q.Image(tmp_path, preset=SENTINEL, assume_baseline=baseline)
        assert_allclose(pixels(image), [[value], [0.05]], atol=1e-6)
    write(path, [1500], scales=[1e-4], offsets=[-0.1])
    assert_allclose(pixels(q.Image(path, preset=SENTINEL)), [[0.05]], atol=1e-6)
    write(path, [500], scales=[1e-4])
    assert_allclose(pixels(q.Image(path, preset=SENTINEL)), [[0.05]], atol=1e-6)


LISTED = {"raster:bands": [{"nodata": 0, "scale": 1e-4, "offset": -0.1}]}
APPLIED = "earthsearch:boa_offset_applied"
# The key of red, what its asset and its item say, the stored value of 0.05, and the file's tags.
PROVIDERS = [
    ("red", LISTED, {APPLIED: True, "s2:processing_baseline": "05.09"}, 500, {}),
    ("red", LISTED, {APPLIED: False, "s2:processing_baseline": "04.00"}, 1500, {}),
    ("red", LISTED, {}, 1500, {"scales": [1e-4], "offsets": [-0.1]}),
    ("B04", {}, {"s2:processing_baseline": "03.00"}, 500, {}),
    ("B04", {}, {"s2:processing_baseline": "05.00"}, 1500, {}),
]


@pytest.mark.parametrize("settings", [{}, {"preset": SENTINEL}, {"scale": 1e-4}])
def test_every_sentinel_catalogue_gives_the_same_reflectance(tmp_path, settings):
    items = []
    for day, (key, facts, properties, stored, tags) in enumerate(PROVIDERS, 1):
        write(tmp_path / f"{day}.tif", [stored], **tags)
        asset = {"href": f"{day}.tif", "eo:bands": [{"common_name": "red"}]} | facts
        items.append(item(str(day), {key: asset}, properties | {"datetime": f"2021-06-0{day}"}))
    stac = catalogue(tmp_path / "items.json", *items, assets=["red"])
    assert_allclose(pixels(q.Image(stac=stac, **settings)), [[0.05]] * 5, atol=1e-6)


def test_a_preset_finds_the_bands_and_clouds_of_an_item(tmp_path):
    classes = np.tile(np.arange(16) % 12, (1, 16, 1))
    stored = {"nir": [3000], "blue": [200], "scl": classes, "visual": [1, 2, 3], "aot": [7]}
    assets = {key: {"href": write(tmp_path / f"{key}.tif", it).name} for key, it in stored.items()}
    options = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    assets["blue-jp2"] = {"href": write(tmp_path / "blue.jp2", [1200], **options).name}
    one = item("a", assets, {APPLIED: True, "s2:processing_baseline": "05.09"})
    clear = ~np.isin(classes, [0, 1, 3, 8, 9, 10])
    for search, values in [({}, [0.02, 0.3]), ({"assets": ["blue-jp2", "B08"]}, [0.02, 0.3])]:
        stac = catalogue(tmp_path / "items.json", one, **search)
        [sample] = samples(q.Image(stac=stac, preset=SENTINEL))
        assert_allclose(sample["image"], np.reshape(values, (2, 1, 1)) * clear, atol=1e-6)


# USGS's band designations.
COLOURS = {
    "LM02": {4: "green", 5: "red", 6: "nir08", 7: "nir09"},
    "LM05": {1: "green", 2: "red", 3: "nir08", 4: "nir09"},
    "LT05": {1: "blue", 2: "green", 3: "red", 4: "nir08", 5: "swir16", 7: "swir22"},
    "LE07": {1: "blue", 2: "green", 3: "red", 4: "nir08", 5: "swir16", 7: "swir22"},
    "LC09": {1: "coastal", 2: "blue", 3: "green", 4: "red", 5: "nir08", 6: "swir16", 7: "swir22"},
}
ORDER = ["coastal", "blue", "green", "red", "nir08", "nir09", "swir16", "swir22"]


def stored(colours):
    return np.array([10_000 + 1000 * ORDER.index(colour) for colour in colours])


def landsat(folder, source, sensors, level="L2SP", **settings):
    items = []
    for day, sensor in enumerate(sensors, 1):
        name, assets = f"{sensor}_{level}_190028_2020060{day}_20200822_02_T1", {}
        for number, colour in COLOURS[sensor].items():
            band = f"SR_B{number}" if level == "L2SP" else f"B{number}"
            assets[colour] = {"href": write(folder / f"{name}_{band}.TIF", stored([colour])).name}
        items.append(item(name, assets, {"datetime": f"2020-06-0{day}T10:00:00Z"}))
    where = (
        {"stac": catalogue(folder / "items.json", *items)}
        if source == "stac"
        else {"paths": folder}
    )
    return q.Image(**where, preset=LANDSAT, **settings)


@pytest.mark.parametrize("source", ["files", "stac"])
@pytest.mark.parametrize(
    ("sensors", "bands", "colours"),
    [
        (["LC09"], None, COLOURS["LC09"].values()),
        (["LT05", "LE07"], ["SR_B4"], ["nir08"]),
        (["LT05", "LE07", "LC09"], None, COLOURS["LT05"].values()),
        (["LE07", "LC09"], ["red", "nir", "SR_B7"], ["red", "nir08", "swir22"]),
    ],
)
def test_landsat_lines_up_by_colour(tmp_path, source, sensors, bands, colours):
    expected = [stored(colours) * 2.75e-5 - 0.2] * len(sensors)
    assert_allclose(pixels(landsat(tmp_path, source, sensors, bands=bands)), expected, atol=1e-6)


def test_the_earliest_landsats_share_three_colours_with_later_ones(tmp_path):
    image = landsat(tmp_path, "files", ["LM02", "LM05", "LT05"], "L1TP")
    assert_array_equal(pixels(image), [stored(["green", "red", "nir08"])] * 3)


@pytest.mark.parametrize("source", ["files", "stac"])
def test_a_number_that_is_two_colours_is_refused(tmp_path, source):
    with pytest.raises(q.DataError, match=r"SR_B4 is nir on the sensor ETM\+.* red on OLI"):
        q.Dataset(image=landsat(tmp_path, source, ["LE07", "LC09"], bands=["SR_B4"]))


def test_a_colour_of_two_levels_is_refused(tmp_path):
    landsat(tmp_path, "files", ["LT05"], "L1TP")
    with pytest.raises(q.DataError, match=r"level 1.*level 2"):
        q.Dataset(image=landsat(tmp_path, "files", ["LC09"], bands=["red"]))
