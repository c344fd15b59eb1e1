"""Scores, with scikit-learn as the judge."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio
from numpy.typing import NDArray
from rasterio.transform import from_origin
from rasterio.warp import Resampling, calculate_default_transform, reproject
from sklearn import metrics

import quadrat as q
from fields import field
from support import CRS, LEFT, PIXEL, TOP, coordinates, python, write_boxes, write_raster
from volumes.kit import write_zarr

pytestmark = [
    pytest.mark.filterwarnings("error::quadrat.QuadratWarning"),
    pytest.mark.filterwarnings("ignore:.*too few.* for an interval"),
    pytest.mark.filterwarnings("ignore:parts of a split by time"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]
Array = NDArray[Any]
SHAPE = (320, 320)
HEIGHTS = field(SHAPE, 20, 1)
GUESSES = HEIGHTS + 0.5 * field(SHAPE, 10, 2)
LABELS = np.digitize(HEIGHTS, [-0.5, 0.8]).astype(np.uint8)
CLASSES = np.digitize(GUESSES, [-0.5, 0.8]).astype(np.uint8)


@pytest.fixture(autouse=True)
def here(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    write("image.tif", coordinates(SHAPE[0]))


def write(name: str, values: Array, **profile: Any) -> Path:
    return write_raster(Path(name), values.reshape(-1, *values.shape[-2:]), **profile)


def labelled(labels: Array = LABELS, **profile: Any) -> q.Dataset:
    return q.Dataset(image=q.Image("image.tif"), mask=q.Mask(write("mask.tif", labels, **profile)))


def stitch(data: q.Dataset, output: str, size: int) -> None:
    """Maps that hold the image's own values."""
    sampler = q.GridSampler(data, size=size)
    with q.Stitcher(sampler, output) as stitcher:
        for batch in q.Loader(sampler, batch_size=4, valid=True):
            stitcher.add(batch, batch["image"])


def assert_classes(found: q.Evaluation, labels: Array, predictions: Array) -> None:
    pair = labels.ravel(), predictions.ravel()
    assert found.pixels == labels.size
    assert list(found.classes) == np.union1d(*pair).tolist()
    assert found.confusion == metrics.confusion_matrix(*pair).tolist()
    assert found["accuracy"].value == pytest.approx(metrics.accuracy_score(*pair))
    assert found["mean_iou"].value == pytest.approx(metrics.jaccard_score(*pair, average="macro"))
    judged = metrics.precision_recall_fscore_support(*pair, average=None, zero_division=np.nan)
    iou = metrics.jaccard_score(*pair, average=None)
    for name, expected in zip(
        ["precision", "recall", "f1", "iou"], [*judged[:3], iou], strict=True
    ):
        values = np.array([own[name].value for own in found.classes.values()], float)
        np.testing.assert_allclose(values, expected)
    assert [own.pixels for own in found.classes.values()] == judged[3].tolist()


def assert_values(found: q.Evaluation, labels: Array, predictions: Array) -> None:
    pair = labels.ravel().astype(float), predictions.ravel().astype(float)
    assert (found.pixels, found.accuracy) == (labels.size, None)
    assert found["rmse"].value == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert found["mae"].value == pytest.approx(metrics.mean_absolute_error(*pair))
    assert found["r2"].value == pytest.approx(metrics.r2_score(*pair))


def test_classes_that_are_only_labelled_or_only_predicted() -> None:
    predictions = np.where(CLASSES == 2, 7, CLASSES)
    with pytest.warns(q.QuadratWarning, match="only the map has class 7.*`remap`"):
        assert_classes(q.evaluate(labelled(), write("map.tif", predictions)), LABELS, predictions)


def test_values_far_from_zero() -> None:
    labels, predictions = HEIGHTS.astype(float) + 1e9, GUESSES.astype(float) + 1e9
    assert_values(q.evaluate(labelled(labels), write("map.tif", predictions)), labels, predictions)


def test_a_part_has_the_pixels_that_its_windows_show() -> None:
    part = q.split.grid_cells(labelled(), cell_size="32px", buffer="40m", seed=1)["test"]
    batches = q.Loader(q.GridSampler(part, size=1), batch_size=4096)
    rows, columns = np.concatenate([batch["image"][:, :, 0, 0].copy() for batch in batches]).T
    found = q.evaluate(part, write("map.tif", CLASSES))
    assert_classes(found, LABELS[rows, columns], CLASSES[rows, columns])
    assert found.cells == len(set(zip(rows // 32, columns // 32, strict=True)))


def test_overlapping_images_count_once() -> None:
    write("tiles/a.tif", LABELS[:, :200])
    write("tiles/b.tif", LABELS[:, 100:], column=100)
    data = q.Dataset(image=q.Image("tiles"), mask=q.Mask(write("mask.tif", LABELS)))
    assert_classes(q.evaluate(data, write("map.tif", CLASSES)), LABELS, CLASSES)


def test_pixels_without_a_label_or_an_image_are_not_scored() -> None:
    image = (field(SHAPE, 50, 3) > -0.5).astype(np.uint8)
    write("image.tif", image, nodata=0)
    labels = np.where(field(SHAPE, 50, 4) > 1, 255, LABELS)
    scored = (image > 0) & (labels != 255)
    path = write("map.tif", np.where(scored, CLASSES, 255), nodata=255)
    assert_classes(q.evaluate(labelled(labels, nodata=255), path), LABELS[scored], CLASSES[scored])
    assert_classes(q.evaluate(labelled(labels), path, ignore=255), LABELS[scored], CLASSES[scored])


def test_a_map_in_another_crs() -> None:
    fine = CLASSES.repeat(3, 0).repeat(3, 1)
    place = from_origin(LEFT, TOP, PIXEL / 3, PIXEL / 3)
    bounds = rasterio.transform.array_bounds(*fine.shape, place)
    target, width, height = calculate_default_transform(CRS, "EPSG:4326", *fine.shape, *bounds)
    warped = np.full((height, width), 255, np.uint8)
    grids = {"src_transform": place, "dst_transform": target, "dst_crs": "EPSG:4326"}
    reproject(fine, warped, src_crs=CRS, resampling=Resampling.nearest, dst_nodata=255, **grids)
    path = write("map.tif", warped, crs="EPSG:4326", transform=target, nodata=255)
    assert_classes(q.evaluate(labelled(), path), LABELS, CLASSES)


def test_a_map_of_the_world_that_starts_at_another_meridian() -> None:
    labels, predictions = LABELS[:144, :288], CLASSES[:144, :288]
    east = {"crs": "EPSG:4326", "transform": from_origin(0, 90, 1.25, 1.25)}
    west = {"crs": "EPSG:4326", "transform": from_origin(-180, 90, 1.25, 1.25)}
    write("image.tif", labels, **east)
    data = labelled(labels, **east)
    path = write("map.tif", np.roll(predictions, 144, axis=1), **west)
    assert_classes(q.evaluate(data, path), labels, predictions)
    split = q.split.grid_cells(data, cell_size="2000km")
    parts = [q.evaluate(split[name], path) for name in split]
    assert 0.8 * labels.size < sum(part.pixels for part in parts) <= labels.size


def test_vector_labels() -> None:
    boxes = [((10, 20, 150, 200), {"crop": "rye"}), ((200, 0, 300, 310), {"crop": "wheat"})]
    mask = q.Mask(write_boxes(Path("fields.geojson"), boxes), class_field="crop")
    labels = np.zeros(SHAPE, int)
    labels[20:200, 10:150], labels[:310, 200:300] = 1, 2
    found = q.evaluate(q.Dataset(image=q.Image("image.tif"), mask=mask), write("map.tif", CLASSES))
    assert_classes(found, labels, CLASSES)
    assert [own.name for own in found.classes.values()] == [None, "rye", "wheat"]


def test_targets_are_scored_where_their_features_lie() -> None:
    boxes = [((0, 0, 9, 5), {"mass": 0.0}), ((50, 60, 70, 70), {"mass": 1.5})]
    plots = q.Target(write_boxes(Path("plots.geojson"), boxes), class_field="mass")
    found = q.evaluate(q.Dataset(image=q.Image("image.tif"), mass=plots), write("map.tif", GUESSES))
    predictions = np.append(GUESSES[:5, :9], GUESSES[60:70, 50:70])
    assert_values(found, np.repeat([0, 1.5], [45, 200]), predictions)


def test_bands_of_scores() -> None:
    scores = np.random.default_rng(5).normal(size=(3, *SHAPE)).astype(np.float32)
    path, winners = write("map.tif", scores), scores.argmax(0)
    assert_classes(q.evaluate(labelled(), path), LABELS, winners)
    data = labelled(LABELS + 1)
    with pytest.raises(q.ConfigError, match=r"also has 3.*`classes`"):
        q.evaluate(data, path)
    assert_classes(q.evaluate(data, path, classes=[1, 2, 3]), LABELS + 1, winners + 1)
    assert_classes(q.evaluate(data, path, remap={1: 0, 2: 1, 3: 2}), LABELS, winners)


def test_one_band_of_floats_is_not_guessed_at() -> None:
    labels = (HEIGHTS > 0).astype(np.uint8)
    logits = write("logits.tif", GUESSES)
    for own in (labels.astype(np.float32), labels):
        with pytest.raises(q.ConfigError, match=r"classes, scores or values.*`holds`"):
            q.evaluate(labelled(own), logits)
    data = labelled(labels)
    with pytest.raises(q.DataError, match="not whole"):
        q.evaluate(data, logits, holds="classes")
    with pytest.raises(q.ConfigError, match="`threshold`"):
        q.evaluate(data, logits, holds="scores")
    chances = write("chances.tif", 1 / (1 + np.exp(-GUESSES.astype(float))))
    assert_classes(q.evaluate(data, logits, threshold=0), labels, GUESSES > 0)
    assert_classes(q.evaluate(data, chances, holds="scores"), labels, GUESSES > 0)
    assert_values(q.evaluate(data, logits, holds="values"), labels, GUESSES)


def test_the_layer_of_labels_is_not_guessed_at() -> None:
    path = write("map.tif", CLASSES)
    image, heights = q.Image("image.tif"), q.Image(write("heights.tif", HEIGHTS))
    with pytest.raises(q.ConfigError, match=r"no mask.*`labels`"):
        q.evaluate(q.Dataset(image=image, heights=heights), path)
    data = q.Dataset(image=image, heights=heights, a=q.Mask(path), b=q.Mask(write("b.tif", LABELS)))
    with pytest.raises(q.ConfigError, match=r"`a`, `b`.*`labels`"):
        q.evaluate(data, path)
    assert_classes(q.evaluate(data, path, labels="b"), LABELS, CLASSES)
    assert_values(q.evaluate(data, path, labels="heights"), HEIGHTS, CLASSES)


def test_gaps_do_not_flatter() -> None:
    data = labelled()
    predictions = np.where(CLASSES == LABELS, CLASSES, 255)
    path = write("map.tif", predictions[:, :300], nodata=255)
    predictions[:, 300:] = 255
    gaps = int((predictions == 255).sum())
    with pytest.raises(q.DataError, match=f"on {gaps} of the {LABELS.size} .*`missing`"):
        q.evaluate(data, path)
    with pytest.warns(q.QuadratWarning, match="count as wrong"):
        found = q.evaluate(data, path, missing="wrong")
    pair = LABELS.ravel(), predictions.ravel()
    assert (found.pixels, found.missing) == (LABELS.size, gaps)
    assert found["accuracy"].value == pytest.approx(metrics.accuracy_score(*pair))
    iou = metrics.jaccard_score(*pair, labels=[0, 1, 2], average="macro")
    assert found["mean_iou"].value == pytest.approx(iou)
    with pytest.warns(q.QuadratWarning, match="left out"):
        found = q.evaluate(data, path, missing="skip")
    assert_classes(found, LABELS[predictions != 255], CLASSES[predictions != 255])


def test_a_file_that_no_map_reaches_is_a_gap() -> None:
    write("tiles/a.tif", LABELS)
    write("tiles/b.tif", LABELS, column=1000)
    with pytest.raises(q.DataError, match=rf"on {LABELS.size} of .*b\.tif"):
        q.evaluate(q.Dataset(image=q.Image("tiles"), mask=q.Mask("tiles")), "tiles/a.tif")


def test_nodata_that_is_also_a_class() -> None:
    data = labelled()
    write("map.tif", CLASSES, nodata=0)
    with pytest.raises(q.ConfigError, match="nodata value 0 is also a class"):
        q.evaluate(data, "map.tif", missing="skip")
    assert_classes(q.evaluate(data, "map.tif", nodata="none"), LABELS, CLASSES)


@pytest.mark.parametrize("output", ["maps", "maps/{date}.zarr"])
def test_each_date_has_its_own_map(output: str) -> None:
    images = np.stack([CLASSES, LABELS.T])
    for date, values in zip(["20200101", "20210101"], images, strict=True):
        write(f"scenes/{date}_a.tif", values)
    layer = q.Image("scenes", pattern=r"(?P<date>\d{8})")
    data = q.Dataset(image=layer, mask=q.Mask(write("mask.tif", LABELS)))
    stitch(data, output, 64)
    assert_classes(q.evaluate(data, "maps"), np.stack([LABELS] * 2), images)

    undated = write("map.tif", CLASSES)
    with pytest.raises(q.ConfigError, match=r"has no date.*`date_pattern`"):
        q.evaluate(data, undated)
    late = q.split.time(data, {"train": 2020, "test": 2021})["test"]
    assert_classes(q.evaluate(late, undated), LABELS, CLASSES)
    assert_classes(q.evaluate(late, "maps"), LABELS, images[1])
    for name in ["a_20200101_model7.tif", "2020-01-01-map.tif"]:
        with pytest.raises(q.DataError, match="of its dates"):
            q.evaluate(late, write(name, CLASSES))
    write("years/2020-a.tif", images[0])
    write("years/2021-a.tif", images[1])
    assert_classes(q.evaluate(late, "years", date_pattern=r"(?P<date>\d{4})"), LABELS, images[1])


def test_maps_that_disagree_are_refused() -> None:
    write("maps/first.tif", CLASSES)
    write("maps/second.tif", LABELS)
    with pytest.raises(q.DataError, match="they disagree"):
        q.evaluate(labelled(), "maps")


def test_files_without_georeferencing_pair_by_name() -> None:
    for name, rows in [("a", slice(0, 128)), ("b", slice(128, 320))]:
        write(f"images/{name}.tif", CLASSES[rows], crs=None, transform=None)
        write(f"masks/{name}.tif", LABELS[rows], crs=None, transform=None)
    data = q.Dataset(image=q.Image("images"), mask=q.Mask("masks"))
    stitch(data, "maps", 64)
    assert_classes(q.evaluate(data, "maps"), LABELS, CLASSES)
    with pytest.raises(q.DataError, match="has a CRS"):
        q.evaluate(data, write("a.tif", CLASSES[:128]))


def test_volumes() -> None:
    labels, predictions = LABELS.reshape(2, 32, 40, 40), CLASSES.reshape(2, 32, 40, 40)
    for number in range(2):
        write_zarr(Path(f"crop{number}.zarr/raw"), predictions[number])
        write_zarr(Path(f"crop{number}.zarr/labels"), labels[number])
    data = q.Dataset(
        image=q.Image("crop*.zarr/raw", axes="zyx"), mask=q.Mask("crop*.zarr/labels", axes="zyx")
    )
    stitch(data, "maps", 8)
    assert_classes(q.evaluate(data, "maps"), labels, predictions)


def test_the_budget_changes_no_digit() -> None:
    labels, path = np.tile(HEIGHTS, (4, 4)), write("map.tif", np.tile(GUESSES, (4, 4)))
    layers: dict[str, Any] = {"image": q.Image(path), "mask": q.Mask(write("mask.tif", labels))}
    one_thread = q.evaluate(q.Dataset(**layers, memory="40MiB"), path)
    assert one_thread == q.evaluate(q.Dataset(**layers), path)
    with pytest.raises(q.BudgetError, match="`cell_size`"):
        q.evaluate(q.Dataset(**layers, memory="40MiB"), path, cell_size="4px")


def test_too_few_cells_give_no_interval() -> None:
    with pytest.warns(q.QuadratWarning, match="4 cells, too few"):
        found = q.evaluate(labelled(), write("map.tif", CLASSES), cell_size="160px")
    assert (found["accuracy"].low, found["accuracy"].high) == (None, None)


def test_intervals_cover_the_score_of_all_the_ground() -> None:
    heights = field((640, 640), 16, 6)
    guesses = heights + 0.5 * field(heights.shape, 16, 7)
    write("image.tif", guesses)
    labels, classes = (np.digitize(own, [-0.5, 0.8]).astype(np.uint8) for own in (heights, guesses))
    maps = {"classes": write("map.tif", classes), "heights": Path("image.tif")}
    data = q.Dataset(
        image=q.Image("image.tif"),
        classes=q.Mask(write("classes.tif", labels)),
        heights=q.Mask(write("heights.tif", heights)),
    )
    truths = {
        ("classes", "accuracy"): np.mean(labels == classes),
        ("classes", "mean_iou"): metrics.jaccard_score(labels.flat, classes.flat, average="macro"),
        ("heights", "rmse"): np.sqrt(np.mean((heights - guesses) ** 2)),
        ("heights", "r2"): metrics.r2_score(heights.ravel(), guesses.ravel()),
    }
    covered = []
    for seed in range(3):
        # Each fold has 12 or 13 of the 400 cells.
        split = q.split.grid_cells(data, q.split.folds(32), cell_size="32px", seed=seed)
        for fold in split:
            found = {name: q.evaluate(split[fold], maps[name], labels=name) for name in maps}
            scores = [(found[layer][name], truth) for (layer, name), truth in truths.items()]
            covered.append([score.low <= truth <= score.high for score, truth in scores])
    assert np.mean(covered, axis=0).min() >= 0.88
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("place", [{}, {"crs": None, "transform": None}])
def test_files_that_were_assigned_whole_are_resampled_whole(place: dict[str, Any]) -> None:
    wrong_rows = np.random.default_rng(0).integers(1, 30, 24)
    for number, rows in enumerate(wrong_rows):
        corner = {"transform": from_origin(LEFT + number * 64 * PIXEL, TOP, PIXEL, PIXEL)}
        name, labels = f"patient{number // 2}_{number}.tif", np.zeros((64, 64), np.uint8)
        write(f"images/{name}", labels, **corner | place)
        labels[:rows] = 1
        write(f"maps/{name}", labels, **corner | place)
    data = q.Dataset(image=q.Image("images"), mask=q.Mask("images"))
    halves = {"train": 0.5, "test": 0.5}
    by_file = q.evaluate(q.split.files(data, halves)["test"], "maps")
    by_group = q.evaluate(q.split.groups(data, halves, group=r"patient\d+")["test"], "maps")
    assert (by_file.cells, by_group.cells) == (12, 6)
    assert "in 6 groups" in str(by_group)
    assert by_group.to_png().startswith(b"\x89PNG")
    # Student's 97.5% point for 11 degrees of freedom is 2.2.
    width = 2 * 2.2 * np.std(wrong_rows / 64, ddof=1) / np.sqrt(12)
    assert by_file["accuracy"].high - by_file["accuracy"].low == pytest.approx(width, rel=0.3)


def test_an_alpha_band_marks_gaps() -> None:
    alpha = np.full(SHAPE, 255, np.uint8)
    alpha[:10] = 0
    path = write("map.tif", np.stack([CLASSES, alpha]), alpha="yes")
    with pytest.warns(q.QuadratWarning, match="left out"):
        assert_classes(q.evaluate(labelled(), path, missing="skip"), LABELS[10:], CLASSES[10:])


def test_arrays_are_refused() -> None:
    with pytest.raises(q.ConfigError, match="is an array"):
        q.evaluate(labelled(), CLASSES)


def test_the_command() -> None:
    split = q.split.grid_cells(labelled(), cell_size="32px")
    split.save("split.geojson")
    found = q.evaluate(split["test"], write("map.tif", CLASSES))
    data = ["--image", "image.tif", "--mask", "mask.tif"]
    command = ["-m", "quadrat", "evaluate", *data, "--prediction", "map.tif"]
    part = [*command, "--split", "split.geojson", "--part", "test"]
    assert json.loads(python(*part, "--json", "--map", "cells.png").stdout) == found.to_dict()
    assert Path("cells.png").read_bytes() == found.to_png()
    assert python(*part).stdout.strip() == str(found)
    assert "--part" in python(*command, "--split", "split.geojson", status=2).stderr
    assert "--split" in python(*command, "--part", "test", status=2).stderr
    Path("map.png").write_bytes(Path("map.tif").read_bytes())
    replacing = [*command[:-1], "map.p*", "--map", "map.png", "--force"]
    assert "would replace" in python(*replacing, status=2).stderr
