"""Rotation, scale, elastic deformation and intensity.

The images of most tests hold each pixel's own coordinates, so a sample shows where it was read.
"""

import json

import numpy as np
import pytest
import rasterio
import shapely
import zarr
from rasterio.features import rasterize
from rasterio.transform import Affine, from_origin
from rasterio.warp import transform as project
from scipy.ndimage import map_coordinates

import quadrat as q
from support import CRS, LEFT, PIXEL, SIDE, TOP, write_boxes, write_raster

GRID = from_origin(LEFT, TOP, PIXEL, PIXEL)
TURNED = {"rotate": 180, "scale": (0.5, 2)}
BENT = {"elastic": q.Elastic(spacing=16, sigma=2.5)}
CHANGES = [{"rotate": 180}, {"scale": (0.5, 2)}, TURNED, BENT, TURNED | BENT]
RAMPS = np.indices((SIDE, SIDE), dtype=np.float32)
NOISE = np.random.default_rng(0).integers(1, 250, (3, SIDE, SIDE))
CLASSES = 10 * np.random.default_rng(1).integers(1, 6, (SIDE, SIDE), dtype=np.uint8)


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("augmentation")
    return {
        "image": q.Image(write_raster(folder / "ramps.tif", RAMPS)),
        "noise": q.Image(write_raster(folder / "noise.tif", NOISE.astype(np.uint16))),
        "mask": q.Mask(write_raster(folder / "mask.tif", CLASSES[None])),
    }


def samples(data, size=32, count=12, loading=None, **sampling):
    sampler = q.RandomSampler(data, size, count=count, seed=7, **sampling)
    for batch in q.Loader(sampler, 4, **(loading or {})):
        for number in range(len(batch["meta"])):
            yield {name: values[number] for name, values in batch.items()}


def places(meta, shape):
    """The row and column in the file of each pixel's centre, by the sample's transform."""
    rows, columns = np.indices(shape) + 0.5
    x, y = (~GRID @ Affine(*meta.transform)) @ (columns, rows)
    return np.stack([y, x]) - 0.5


def is_clear(where):
    """Where rounding cannot change the nearest pixel."""
    return (abs(where - np.round(where)) < 0.49).all(axis=0)


@pytest.mark.parametrize("mirrored", [{}, {"flips": True, "turns": True}])
@pytest.mark.parametrize("changes", CHANGES[:3])
def test_the_transform_is_the_windows_own(layers, changes, mirrored):
    for sample in samples(q.Dataset(**layers), loading=mirrored, **changes):
        meta = sample["meta"]
        np.testing.assert_allclose(sample["image"], places(meta, (32, 32)), atol=1e-3)
        assert abs(Affine(*meta.transform).determinant) == pytest.approx((PIXEL / meta.scale) ** 2)


def test_angles_and_scales_fill_their_ranges(layers):
    drawn = [it["meta"] for it in samples(q.Dataset(**layers), 8, 400, rotate=30, scale=(0.5, 2))]
    angles, scales = np.array([(meta.rotation, meta.scale) for meta in drawn]).T
    assert -30 <= angles.min() < -28 and 28 < angles.max() <= 30
    assert 0.5 <= scales.min() < 0.53 and 1.9 < scales.max() <= 2
    assert 0.4 < (scales < 1).mean() < 0.6


def test_a_quarter_turn_is_anticlockwise(layers):
    for sample in samples(q.Dataset(**layers), rotate=(90, 90)):
        _, y, x = sample["meta"].origin
        assert (sample["noise"] == np.rot90(NOISE[:, y : y + 32, x : x + 32], axes=(1, 2))).all()


@pytest.mark.parametrize("changes", CHANGES)
@pytest.mark.parametrize("size", [32, (20, 45)])
def test_images_are_interpolated_and_masks_stay_classes(layers, changes, size):
    for sample in samples(q.Dataset(**layers), size, loading={"valid": True}, **changes):
        where = sample["image"]
        assert sample["image_valid"].all() and sample["mask_valid"].all()
        expected = [map_coordinates(band.astype(float), where, order=1) for band in NOISE]
        np.testing.assert_allclose(sample["noise"], expected, atol=0.52)
        nearest = map_coordinates(CLASSES, where, order=0)
        assert (sample["mask"] == nearest)[is_clear(where)].all()


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "uint64", "float32", "float64"])
def test_every_type_is_interpolated(layers, tmp_path, dtype):
    values = (NOISE - (0 if dtype[0] == "u" else 125)).astype(dtype)
    data = q.Dataset(image=layers["image"], own=q.Image(write_raster(tmp_path / "a.tif", values)))
    for sample in samples(data, **TURNED):
        expected = [map_coordinates(it.astype(float), sample["image"], order=1) for it in values]
        assert sample["own"].dtype == dtype
        np.testing.assert_allclose(sample["own"], expected, atol=0.02 if "f" in dtype else 0.52)


def test_elastic_steps_have_their_size_and_never_fold(layers):
    steps = []
    for sample in samples(q.Dataset(**layers), 96, 24, **BENT):
        steps.append(sample["image"] - places(sample["meta"], (96, 96)))
        (yy, yx), (xy, xx) = (np.gradient(axis) for axis in sample["image"])
        assert (yy * xx - yx * xy).min() > 0
    assert abs(np.array(steps)).max() <= 2 * 2.5 + 1e-3
    # Between the points that move, their steps partly cancel.
    assert 0.6 * 2.5 < np.std(steps) < 2.5


def test_nodata_is_never_blended_in(layers, tmp_path):
    is_hole = CLASSES == 10
    holed = write_raster(
        tmp_path / "a.tif", np.where(is_hole, -999, 7)[None].astype("i2"), nodata=-999
    )
    data = q.Dataset(image=layers["image"], own=q.Image(holed))
    for sample in samples(data, loading={"valid": True}, **TURNED, **BENT):
        assert (sample["own"][0] == np.where(sample["own_valid"], 7, -999)).all()
        expected = map_coordinates(~is_hole, sample["image"], order=0)
        assert (sample["own_valid"] == expected)[is_clear(sample["image"])].all()


@pytest.mark.parametrize("pixel", [10, 20])
def test_a_layer_on_another_grid_is_resampled_once(layers, tmp_path, pixel):
    (x,), (y,) = project(CRS, "EPSG:32632", [LEFT], [TOP])
    grid = from_origin(x - 600, y + 600, pixel, pixel)
    other = write_raster(tmp_path / "a.tif", NOISE.astype("f4"), crs="EPSG:32632", transform=grid)
    data = q.Dataset(image=layers["image"], other=q.Image(other, resampling="bilinear"))
    for sample in samples(data, **TURNED):
        rows, columns = sample["image"].astype(float).reshape(2, -1) + 0.5
        across, down = ~grid @ np.array(project(CRS, "EPSG:32632", *GRID @ (columns, rows)))
        expected = map_coordinates(NOISE[0].astype(float), [down - 0.5, across - 0.5], order=1)
        np.testing.assert_allclose(sample["other"][0].ravel(), expected, atol=1)


@pytest.mark.parametrize("changes", CHANGES)
@pytest.mark.parametrize("order", ["random", "pooled"])
def test_the_footprint_stays_inside_its_part(layers, changes, order):
    data = q.Dataset(**layers)
    split = q.split.grid_cells(data, {"train": 0.6, "val": 0.4}, cell_size="64px", size=16, seed=1)
    is_train = np.zeros((SIDE, SIDE), bool)
    for batch in q.Loader(q.GridSampler(split["train"], 16), 64):
        is_train[tuple(batch["image"].astype(int).swapaxes(0, 1))] = True
    assert not is_train.all()
    for sample in samples(split["train"], 16, 300, order=order, **changes):
        assert map_coordinates(is_train.astype(float), sample["image"], order=1).min() > 0.999


def test_a_window_that_cannot_be_turned_inside_its_file_is_refused(layers):
    with pytest.raises(q.Error, match="rotate"):
        list(samples(q.Dataset(**layers), 250, rotate=(40, 50)))


BOXES = [(x, y, x + 14, y + 9) for x in range(3, 240, 25) for y in range(5, 240, 20)]


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "boxes.geojson"
    return write_boxes(path, [(box, {"kind": 1 + at}) for at, box in enumerate(BOXES)])


@pytest.mark.parametrize("changes", CHANGES)
def test_vectors_are_burnt_on_the_new_grid(layers, vectors, changes):
    data = q.Dataset(image=layers["image"], mask=q.Mask(vectors, class_field="kind"))
    wrong = []
    for sample in samples(data, **changes):
        y, x = sample["image"] + 0.5
        expected = np.zeros((32, 32))
        for at, box in enumerate(BOXES):
            expected[shapely.contains_xy(shapely.box(*box), x, y)] = 1 + at
        wrong.append(sample["mask"] != expected)
        if "elastic" not in changes:
            shapes = [(it["geometry"], it["properties"]["kind"]) for it in features(vectors)]
            burnt = rasterize(shapes, (32, 32), transform=Affine(*sample["meta"].transform))
            assert (sample["mask"] == burnt).all()
    assert np.mean(wrong) < 0.004


def features(path):
    return json.loads(path.read_text())["features"]


@pytest.mark.parametrize("least", [None, 0.5])
@pytest.mark.parametrize("changes", [{}, TURNED])
def test_boxes_follow(layers, vectors, changes, least):
    data = q.Dataset(image=layers["image"], boxes=q.Boxes(vectors, class_field="kind"))
    window = shapely.box(0, 0, 48, 48)
    for sample in samples(data, 48, loading={"min_visible": least, "flips": True}, **changes):
        back = (~Affine(*sample["meta"].transform) @ GRID).to_shapely()
        expected = {}
        for at, box in enumerate(BOXES):
            whole = shapely.affinity.affine_transform(shapely.box(*box), back)
            seen = whole.intersection(window)
            if seen.area > 0 and seen.envelope.area >= (least or 0) * whole.envelope.area - 1e-6:
                expected[1 + at] = pytest.approx(seen.bounds, abs=1e-3)
        found = zip(sample["boxes_classes"].tolist(), sample["boxes"].tolist(), strict=True)
        assert dict(found) == expected


@pytest.mark.parametrize("changes", [TURNED, BENT, {"tilt": 30, **TURNED, **BENT}])
def test_volumes(tmp_path, changes):
    shape = (80, 84, 88)
    random = np.random.default_rng(2)
    raw, labels = random.integers(0, 250, (2, *shape), dtype=np.uint8)
    arrays = dict(zip("zyx", np.indices(shape, dtype="f4"), strict=True), raw=raw, labels=labels)
    for name, values in arrays.items():
        zarr.create_array(tmp_path / f"{name}.zarr", data=values, dimension_names=list("zyx"))
    kinds = dict.fromkeys(arrays, q.Image) | {"labels": q.Mask}
    data = q.Dataset(**{name: kind(tmp_path / f"{name}.zarr") for name, kind in kinds.items()})
    for sample in samples(data, (10, 12, 14), **changes):
        where = np.concatenate([sample[axis] for axis in "zyx"])
        expected = map_coordinates(raw.astype(float), where, order=1)
        np.testing.assert_allclose(sample["raw"][0], expected, atol=0.52)
        assert (sample["labels"] == map_coordinates(labels, where, order=0))[is_clear(where)].all()
        volumes = np.linalg.det(np.moveaxis([np.gradient(it) for it in where], (0, 1), (3, 4)))
        if "elastic" in changes:
            assert volumes.min() > 0 and np.ptp(where[0, 0]) > 0.1
        else:
            np.testing.assert_allclose(volumes, sample["meta"].scale ** -3, rtol=1e-3)


def test_views_show_one_place_in_different_ways(layers):
    for sample in samples(q.Dataset(**layers), views=2, loading={"flips": True}, **TURNED):
        assert sample["image"].shape == (2, 2, 32, 32) and sample["mask"].shape == (2, 32, 32)
        first, second = sample["meta"].views
        assert first.origin == second.origin and first.rotation != second.rotation
        for image, meta in zip(sample["image"], (first, second), strict=True):
            np.testing.assert_allclose(image, places(meta, (32, 32)), atol=1e-3)


def test_all_of_it_follows_the_seed(layers):
    def epoch(batch_size, threads, seed=1):
        sampler = q.RandomSampler(q.Dataset(**layers), 24, count=12, seed=seed, **TURNED, **BENT)
        intensity = q.Intensity(gain=0.1, shift=0.1, gamma=(0.7, 1.5), noise=0.02)
        loader = q.Loader(sampler, batch_size, threads=threads, cast=True, intensity=intensity)
        return np.concatenate([batch["noise"] for batch in loader])

    assert (epoch(1, 1) == epoch(5, 4)).all()
    assert (epoch(1, 1) != epoch(1, 1, seed=2)).any()


def changed(layers, **intensity):
    data = q.Dataset(**layers)
    after = samples(data, 64, loading={"cast": True, "intensity": q.Intensity(**intensity)})
    for plain, sample in zip(samples(data, 64, loading={"cast": True}), after, strict=True):
        assert (sample["mask"] == plain["mask"]).all()
        yield plain["noise"], sample["noise"]


def test_gain_and_shift(layers):
    lines = []
    for before, after in changed(layers, gain=0.2, shift=(1, 3)):
        lines.append(np.polyfit(before.ravel().astype(float), after.ravel(), 1))
        np.testing.assert_allclose(after, np.polyval(lines[-1], before), rtol=1e-5)
    gains, shifts = np.array(lines).T
    assert 0.8 <= gains.min() < 1 < gains.max() <= 1.2 and 1 <= shifts.min() < shifts.max() <= 3


def test_gamma(layers):
    for before, after in changed(layers, gamma=(0.7, 0.7)):
        least, span = before.min((1, 2), keepdims=True), np.ptp(before, (1, 2), keepdims=True)
        np.testing.assert_allclose(
            after, least + span * ((before - least) / span) ** 0.7, atol=0.01
        )


def test_noise(layers):
    noise = np.array([after - before for before, after in changed(layers, noise=2)])
    assert abs(noise.mean()) < 0.03 and noise.std() == pytest.approx(2, rel=0.02)
    for axis in range(4):
        assert abs((noise * np.roll(noise, 1, axis)).mean()) < 0.06


def test_intensity_leaves_invalid_pixels_alone(tmp_path):
    holed = write_raster(tmp_path / "a.tif", CLASSES[None], nodata=10)
    loading = {"cast": True, "valid": True, "intensity": q.Intensity(shift=(1, 2), noise=0.1)}
    for sample in samples(q.Dataset(image=q.Image(holed)), loading=loading):
        assert ((sample["image"][0] != 0) == sample["image_valid"]).all()


@pytest.mark.parametrize(
    "wrong",
    [
        {"rotate": float("inf")},
        {"rotate": (20, 10)},
        {"scale": 0},
        {"scale": (1, 2, 3)},
        {"tilt": 10},
        {"views": 0},
        {"elastic": q.Elastic(16, 8)},
    ],
)
def test_wrong_settings_are_named(layers, wrong):
    with pytest.raises(q.ConfigError, match=next(iter(wrong))):
        q.RandomSampler(q.Dataset(**layers), 32, **wrong)


def test_chips_keep_their_turned_grid(layers, tmp_path):
    sampler = q.RandomSampler(q.Dataset(image=layers["image"]), 32, count=3, **TURNED)
    q.Loader(sampler).write_chips(tmp_path / "chips")
    chips = list((tmp_path / "chips").rglob("*.tif"))
    assert len(chips) == 3
    for path in chips:
        with rasterio.open(path) as chip:
            x, y = (~GRID @ chip.transform) @ (0.5, 0.5)
            assert chip.read()[:, 0, 0].tolist() == pytest.approx([y - 0.5, x - 0.5], abs=1e-3)


@pytest.mark.parametrize("changes", [*CHANGES, {"scale": (2, 2)}])
def test_a_chosen_class_stays_in_view_and_keeps_its_share(layers, tmp_path, changes):
    mask = np.zeros((1, SIDE, SIDE), np.uint8)
    mask[0, :4], mask[0, 120:125, 120:125] = 2, 1
    data = q.Dataset(image=layers["image"], mask=q.Mask(write_raster(tmp_path / "a.tif", mask)))
    drawn = list(samples(data, 32, 200, balance="mask", shares={1: 1, 2: 1}, jitter=14, **changes))
    counts = np.bincount([sample["mask"].max() for sample in drawn], minlength=3)
    # A pixel at the very edge may fall between those of a shrunken window.
    assert counts[0] <= 4 and counts[1:].min() > 80
    metas = [sample["meta"] for sample in drawn if sample["mask"].max() == 1]
    assert "elastic" in changes or all((it.rotation, it.scale) != (0, 1) for it in metas)


def test_bent_chips_claim_no_place(layers, tmp_path):
    loader = q.Loader(q.RandomSampler(q.Dataset(**layers), 32, count=2, **BENT))
    with pytest.raises(q.ConfigError, match="npy"):
        loader.write_chips(tmp_path / "chips", format="tif")
    loader.write_chips(tmp_path / "chips")
    assert np.load(tmp_path / "chips/image/000001.npy").shape == (2, 32, 32)
