"""The scores of predicted objects, judged by pycocotools."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pycocotools.mask
import pytest
import rasterio.features
import shapely
from affine import Affine
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import quadrat as q
from support import python, write_raster
from vectors import PLACE, knowing, layer_of, moved, random_boxes, stitched, write_blank

pytestmark = pytest.mark.filterwarnings("ignore:.*too few:quadrat.QuadratWarning")
NAMES = np.array(["ash", "fir", "oak"])


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    write_blank(Path("image.tif"), 700)


def saved(layer: Any, name: str = "found.fgb") -> str:
    layer.to_parquet(name) if name.endswith(".parquet") else layer.to_file(name)
    return name


def labelled(
    truth: Any, kind: Any = q.Boxes, image: str = "image.tif", **options: Any
) -> q.Dataset:
    field = "name" if "name" in truth else None
    labels = kind(saved(truth, "truth.geojson"), class_field=field, **options)
    return q.Dataset(image=q.Image(image), labels=labels)


def scene(seed: int, count: int, are_round: bool = False) -> tuple[Any, Any]:
    """Labels, and a prediction with misses, repeats, wrong classes and equal scores."""
    random = np.random.default_rng(seed)
    boxes, classes = (
        random_boxes(seed, count, (16, 60), 700).round(),
        random.integers(3, size=count),
    )
    own = random.integers(count, size=count * 3 // 2)
    found = (boxes[own] + random.normal(0, 2, (len(own), 4))).round().clip(0, 700)
    names = NAMES[np.where(random.random(len(own)) < 0.1, 0, classes[own])]
    shapes = [shapely.box(*each.T) for each in (boxes, found)]
    if are_round:
        shapes = [shapely.buffer(shapely.buffer(each, -4.2), 4.1) for each in shapes]
    scores = random.random(len(own)).round(2)
    return layer_of(shapes[0], name=NAMES[classes]), layer_of(shapes[1], name=names, score=scores)


def coco(truth: Any, found: Any, kind: str) -> COCOeval:
    def annotations(layer: Any) -> list[dict[str, Any]]:
        each = []
        for number, row in enumerate(layer.itertuples(), 1):
            left, top, right, bottom = np.round(moved(row.geometry, ~PLACE).bounds, 6)
            own = {"id": number, "image_id": 1, "iscrowd": 0, "area": 1}
            own |= {
                "category_id": list(NAMES).index(row.name) + 1,
                "score": getattr(row, "score", 1),
            }
            own["bbox"] = [left, top, right - left, bottom - top]
            if kind == "segm":
                mask = rasterio.features.rasterize(
                    [row.geometry], (700, 700), transform=PLACE, dtype="uint8"
                )
                own["segmentation"] = pycocotools.mask.encode(np.asfortranarray(mask))
            each.append(own)
        return each

    def indexed(layer: Any) -> COCO:
        made = COCO()
        made.dataset = {
            "images": [{"id": 1, "height": 700, "width": 700}],
            "categories": [{"id": number} for number in (1, 2, 3)],
            "annotations": annotations(layer),
        }
        made.createIndex()
        return made

    judge = COCOeval(indexed(truth), indexed(found), kind)
    judge.params.maxDets, judge.params.areaRng = [len(found)], [[0, 1e10]]
    judge.evaluate()
    judge.accumulate()
    return judge


@pytest.mark.parametrize(
    ("seed", "count", "kind", "file", "crs"),
    [
        (0, 400, q.Boxes, "found.gpkg", None),
        (1, 100, q.Boxes, "found.parquet", "EPSG:3857"),
        (2, 100, q.Boxes, "found.geojson", "EPSG:4326"),
        (3, 80, q.Instances, "found.gpkg", "EPSG:32632"),
        (4, 80, q.Mask, "found.parquet", None),
    ],
)
def test_scores_are_those_of_pycocotools(
    seed: int, count: int, kind: Any, file: str, crs: Any
) -> None:
    truth, found = scene(seed, count, are_round=kind is not q.Boxes)
    judge = coco(truth, found, "bbox" if kind is q.Boxes else "segm")
    precision = judge.eval["precision"][..., 0, 0]
    # Numbers that contradict the names must not count.
    prediction = saved(found.to_crs(crs or found.crs).assign(**{"class": 7}), file)
    scores = q.evaluate(labelled(truth, kind), prediction, min_iou=0.75, min_score=0.3).objects
    assert 0.1 < scores.ap.low < scores.ap.value < scores.ap.high < 0.9
    assert [own.name for own in scores.classes.values()] == list(NAMES)
    for own, classes in [(scores, [0, 1, 2]), *((scores.classes[it + 1], [it]) for it in range(3))]:
        expected = [precision[ious][..., classes].mean() for ious in (slice(None), 0, 5)]
        assert [own.ap.value, own.ap50.value, own.ap75.value] == pytest.approx(expected, abs=1e-12)
        results = [judge.evalImgs[it] for it in classes]
        hits = np.hstack(
            [it["dtMatches"][5][np.array(it["dtScores"]) >= 0.3] > 0 for it in results]
        )
        true = sum(len(it["gtIds"]) for it in results)
        assert (own.labelled, own.predicted, own.matched) == (true, len(hits), hits.sum())
        expected = [hits.mean(), hits.sum() / true, 2 * hits.sum() / (true + len(hits))]
        assert [own.precision.value, own.recall.value, own.f1.value] == pytest.approx(expected)


def test_each_object_counts_in_one_part() -> None:
    truth, found = scene(5, 300)
    data, prediction = labelled(truth), saved(found)
    split = q.split.grid_cells(data, {"a": 0.4, "b": 0.3, "c": 0.3}, cell_size="100px")
    whole = q.evaluate(data, prediction).objects
    parts = [q.evaluate(split[name], prediction).objects for name in "abc"]
    assert (whole.labelled, whole.predicted) == (len(truth), len(found))
    for count in ("labelled", "predicted"):
        assert sum(part[count] for part in parts) == whole[count]
    # A prediction that ends at a part's border may match what the part has of a label.
    assert 0 <= sum(part.matched for part in parts) - whole.matched <= 2


@pytest.mark.parametrize("kind", [q.Boxes, q.Instances])
def test_a_perfect_model_that_sees_only_the_part_is_perfect(kind: Any) -> None:
    corners = np.mgrid[5:650:47, 9:650:53].reshape(2, -1).T
    truth = layer_of(np.hstack([corners, corners + 36]))
    halves = layer_of([[0, 0, 300, 350], [300, 0, 700, 700]], role=["a", "b"])
    split = q.split.polygons(
        labelled(truth, kind), saved(halves, "halves.geojson"), part_field="role"
    )
    sampler = q.GridSampler(split["a"], 128, stride=96)
    layer = stitched(sampler, knowing(truth, kind is q.Instances), Path("found.fgb"))
    scores = q.evaluate(split["a"], "found.fgb").objects
    assert scores.labelled == ((corners + 18) < [300, 350]).all(1).sum() < len(layer)
    assert scores.ap.value == scores.precision.value == 1


def test_scenes_that_overlap_count_an_object_once() -> None:
    truth, found = scene(6, 100)
    expected = q.evaluate(labelled(truth), saved(found)).objects
    for name, left in [("west", 0), ("east", 300.5)]:
        place = PLACE @ Affine.translation(left, 0)
        write_raster(Path(f"two/{name}.tif"), np.ones((1, 700, 400), np.uint8), transform=place)
    scores = q.evaluate(labelled(truth, image="two"), "found.fgb").objects
    assert (scores.labelled, scores.predicted, scores.ap.value) == (100, 150, expected.ap.value)


def test_unlabelled_ground_and_nodata_are_not_scored() -> None:
    boxes = [[x, 10, x + 20, 30] for x in range(0, 500, 100)]
    values = np.ones((1, 700, 700), np.uint8)
    values[..., 390:430] = 0
    write_raster(Path("image.tif"), values, nodata=0)
    truth = layer_of([boxes[0], boxes[1], boxes[4]], name=["ash", None, "ash"])
    area = saved(layer_of([[0, 0, 250, 700]]), "area.geojson")
    with pytest.warns(q.QuadratWarning, match="no class"):
        data = labelled(truth, q.Instances, labelled=area)
    scores = q.evaluate(data, saved(layer_of(boxes[:4], score=[1, 2, 3, 4]))).objects
    assert (scores.labelled, scores.predicted, scores.matched) == (1, 2, 1)


def test_pieces_of_an_object_are_one_and_boxes_meet_outlines_as_boxes() -> None:
    pieces = layer_of([[0, 0, 10, 10], [20, 20, 30, 30]], object_id=[1, 1], score=[1, 1])
    data = labelled(pieces.dissolve(), q.Instances)
    scores = q.evaluate(data, saved(pieces, "pieces.gpkg")).objects
    assert (scores.compare, scores.predicted, scores.ap.value) == ("outlines", 1, 1)
    box = saved(layer_of([[0, 0, 30, 30]], score=[1]))
    assert q.evaluate(data, box).objects.ap.value == 1
    assert q.evaluate(data, box, compare="outlines").objects.ap.value == 0


def test_objects_keep_to_their_dates() -> None:
    for year in (2020, 2021):
        write_blank(Path(f"dates/{year}0101.tif"))
    truth = layer_of([[0, 0, 9, 9]], score=[1])
    image = q.Image("dates", pattern=r"(?P<date>\d{8})")
    data = q.Dataset(image=image, labels=q.Boxes(saved(truth, "truth.gpkg")))
    scores = q.evaluate(data, saved(truth.assign(date="2021-01-01"), "found.geojson")).objects
    assert (scores.labelled, scores.predicted, scores.matched) == (2, 1, 1)
    with pytest.raises(q.DataError, match="field `date`"):
        q.evaluate(data, saved(truth))


def test_classes_by_number_with_remap_and_ignore() -> None:
    boxes = [[x, 10, x + 20, 30] for x in (0, 100, 200)]
    data = labelled(layer_of(boxes, name=NAMES))
    prediction = saved(layer_of(boxes, score=[1] * 3, **{"class": [1, 1, 1]}))
    assert q.evaluate(data, prediction).objects.matched == 1
    scores = q.evaluate(data, prediction, remap={2: 1}, ignore=3).objects
    assert (scores.labelled, scores.predicted, scores.matched) == (2, 2, 2)


def test_what_cannot_be_scored_is_refused() -> None:
    truth, found = scene(7, 20)
    data = labelled(truth)
    Path("damaged.parquet").write_bytes(Path(saved(found, "found.parquet")).read_bytes()[:-99])
    for prediction, options, message in [
        (saved(found.assign(name="elm"), "1.fgb"), {}, "class `elm`, which layer `labels` lacks"),
        (saved(found.drop(columns="name"), "2.fgb"), {}, "has no class"),
        (
            saved(found.assign(score=found.score.where(found.index > 0)), "3.fgb"),
            {},
            "only 29 of 30",
        ),
        (saved(found.set_crs(None, allow_override=True), "4.parquet"), {}, "has no CRS"),
        ("damaged.parquet", {}, "cannot be read as GeoParquet"),
        ("absent.gpkg", {}, "no such file"),
        ("found.parquet", {"holds": "scores"}, "`holds` has no effect"),
        ("found.parquet", {"min_iou": 0}, "min_iou is 0"),
        ("found.parquet", {"labels": "image"}, "holds no objects"),
        (["found.parquet", "image.tif"], {}, "mixes vectors"),
        ("image.tif", {"min_score": 0.5}, "`min_score` has no effect"),
    ]:
        with pytest.raises(q.Error, match=message):
            q.evaluate(data, prediction, **options)
    with pytest.raises(q.ConfigError, match="`labelled`"):
        q.evaluate(labelled(truth, q.Mask, outside="unlabelled"), "found.parquet")
    with pytest.warns(q.QuadratWarning, match="no field `score`"):
        q.evaluate(data, saved(found.drop(columns="score")))
    assert q.evaluate(data, saved(found[:0], "none.gpkg")).objects.recall.value == 0


def test_the_command_prints_what_python_gives() -> None:
    truth, found = scene(8, 60)
    Path("found").mkdir()
    saved(found[:40], "found/a.gpkg")
    saved(found[40:].to_crs(4326), "found/b.parquet")
    scores = q.evaluate(labelled(truth), "found")
    assert scores.objects.predicted == len(found)
    config = 'layers.image.paths = "image.tif"\n[layers.boxes]\npaths = "truth.geojson"\n'
    Path("quadrat.toml").write_text(config + 'class_field = "name"')
    command = ["-m", "quadrat", "evaluate", "--config", "quadrat.toml", "--prediction", "found"]
    assert json.loads(python(*command, "--json").stdout) == scores.to_dict()
    printed = python(*command, "--map", "cells.png").stdout
    assert (
        printed.strip() == str(scores) and f"AP50       {scores.objects.ap50.value:.3f}" in printed
    )
    assert Path("cells.png").read_bytes() == scores.to_png()
