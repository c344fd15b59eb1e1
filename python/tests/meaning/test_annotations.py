"""COCO, YOLO and VOC, judged by pycocotools and by arithmetic."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

import quadrat as q

from .labelled import whole

pytestmark = pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
HEIGHT, WIDTH = 40, 50


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def put(name: str, text: str) -> None:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def read(paths: str, **settings: Any) -> dict[str, dict[str, Any]]:
    """The labels of the images `a` and `b`, as each kind of layer."""
    Path("images").mkdir(exist_ok=True)
    for name in "ab":
        Image.new("L", (WIDTH, HEIGHT), 1).save(f"images/{name}.png")
    kinds = {"mask": q.Mask, "instances": q.Instances, "boxes": q.Boxes}
    layers = {name: kind(paths, **settings) for name, kind in kinds.items()}
    return whole(q.Dataset({"image": q.Image("images"), **layers}))


def coco(annotations: list[dict[str, Any]], names: dict[int, str], **size: int) -> str:
    size = {"height": HEIGHT, "width": WIDTH, **size}
    file = {
        "annotations": [{"image_id": 7, "category_id": 3, **own} for own in annotations],
        "images": [{"id": n, "file_name": f"{name}.png", **size} for n, name in enumerate("ab", 7)],
        "categories": [{"id": number, "name": name} for number, name in names.items()],
    }
    put("coco.json", json.dumps(file))
    return "coco.json"


@pytest.mark.parametrize("seed", range(6))
def test_runs_are_exact_in_both_forms(seed: int) -> None:
    random = np.random.default_rng(seed)
    coarse = random.random((8, 10)) < [0.2, 0.5, 0.95][seed % 3]
    pixels = coarse.repeat(5, 0).repeat(5, 1) ^ (random.random((HEIGHT, WIDTH)) < 0.3 * (seed > 2))
    packed = coco_mask.encode(np.asfortranarray(pixels, "u1"))
    ends = np.flatnonzero(np.diff(np.r_[0, pixels.ravel("F"), 2]))
    for counts in [packed["counts"].decode(), np.diff(np.r_[0, ends]).tolist()]:
        runs = {"size": [HEIGHT, WIDTH], "counts": counts}
        found = read(coco([{"segmentation": runs}], {3: "cat"}))
        assert (found["a"]["mask"] == 3 * pixels).all()
        left, top, width, height = coco_mask.toBbox(packed)
        assert found["a"]["boxes"].tolist() == [[left, top, left + width, top + height]]
        assert not found["b"]["mask"].any()


def test_polygons_differ_from_pycocotools_only_on_their_edges() -> None:
    polygons = [[3.2, 4.1, 30.7, 6.3, 20.2, 33.8], [15, 15, 45, 15, 45, 30, 15, 30]]
    judged = coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, HEIGHT, WIDTH)))
    found = read(coco([{"segmentation": polygons, "bbox": [3, 4, 42.5, 30]}], {3: "cat"}))["a"]
    assert (found["instances"] != judged).sum() <= 0.02 * judged.sum()
    assert found["instances"][15:30, 15:45].all()
    assert found["boxes"].tolist() == [[3, 4, 45.5, 34]]


def test_a_crowd_has_a_class_but_is_no_object() -> None:
    one, crowd = {"bbox": [2, 2, 4, 4]}, {"bbox": [0, 0, 20, 20], "iscrowd": 1, "category_id": 5}
    path = coco([one, crowd], {3: "cat", 5: "dog"})
    found = read(path)["a"]
    assert found["mask"][[3, 10, 30], 3].tolist() == [3, 5, 0]
    assert found["instances"][[3, 10, 30], 3].tolist() == [1, -1, 0]
    assert found["boxes_classes"].tolist() == [3]
    assert read(path, where="iscrowd = 0")["a"]["mask"][10, 3] == 0
    assert read(path, classes={"cat": 1, "dog": 2})["a"]["mask"][[3, 10], 3].tolist() == [1, 2]


def test_category_0_is_not_the_background() -> None:
    objects = [{"bbox": [0, 0, 5, 5], "category_id": 0}, {"bbox": [0, 5, 5, 5], "category_id": 1}]
    found = read(coco(objects, {0: "cars", 1: "cars"}))["a"]
    assert found["mask"][[0, 5, 10], 0].tolist() == [1, 2, 0]
    assert found["boxes_classes"].tolist() == [0, 1]
    assert read(coco(objects, {0: "a", 1: "b"}), background=9)["a"]["mask"][0, 0] == 0
    assert read(coco(objects[1:], {0: "_background_", 1: "b"}))["a"]["mask"][5, 0] == 1


@pytest.mark.parametrize(
    ("annotation", "size", "words"),
    [
        ({"bbox": [0, 0, 5, 5]}, {"width": 60}, "40 x 60 pixels, but that has 40 x 50"),
        ({"bbox": [0, 0, 5, 5], "image_id": 1}, {}, "image 1 is not in `images`"),
        ({"bbox": [0, 0, 5, 5], "category_id": 1}, {}, "category 1 is not in"),
        ({"bbox": [0, 0, -5, 5]}, {}, "left, top, width and height"),
        ({"segmentation": {"size": [40, 50], "counts": [1, 2]}}, {}, "add up to 3"),
        ({"segmentation": [[1, 2, 3]]}, {}, "neither polygons nor runs"),
    ],
)
def test_wrong_coco_is_refused(annotation: Any, size: dict[str, int], words: str) -> None:
    with pytest.raises(q.errors.DataError, match=f"coco.json.*{words}"):
        read(coco([annotation], {3: "cat"}, **size))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels/train/classes.txt", "no\r\ntall tree\r\n"),
        ("data.yaml", "val: [a, {b: c}]\nnames: [no, 'tall tree']  # two\nnc: 2\n"),
        ("data.yaml", "other:\n  names: [x]\nnames:\n  1: tall tree\n  0: no\n"),
    ],
)
def test_yolo(name: str, text: str) -> None:
    box, oriented = "0 0.2 0.25 0.2 0.2", "1 0.6 0.5 0.8 0.75 0.6 1 0.4 0.75"
    put("labels/train/a.txt", f"{box}\n\n{oriented}\n")
    put("labels/train/b.txt", "")
    put("labels/README.txt", "Trees")
    put(name, text)
    found = read("labels")
    assert found["a"]["boxes"] == pytest.approx(np.array([[5, 6, 15, 14], [20, 20, 40, 40]]))
    assert found["a"]["boxes_classes"].tolist() == [0, 1]
    y, x = np.indices((HEIGHT, WIDTH)) + 0.5
    distance = abs(x - 30) + abs(y - 30)
    expected = (abs(x - 10) < 5) * (abs(y - 10) < 4) + 2 * (distance < 10)
    assert (found["a"]["mask"] == expected)[distance != 10].all()
    assert len(found["b"]["boxes"]) == 0
    assert read("labels", classes={"no": 7, "tall tree": 4})["a"]["mask"][30, 30] == 4


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("0 10 10 5 5", "no fraction"),
        ("0 0.5 0.5 0.1 0.1 0.9", "with no score"),
        ("2 0.5 0.5 0.1 0.1", "class 2 has no name"),
        ("tree 0.5 0.5 0.1 0.1", "`tree` is not a number"),
    ],
)
def test_wrong_yolo_is_refused(line: str, words: str) -> None:
    put("labels/classes.txt", "a\nb")
    put("labels/a.txt", "1 0.5 0.5 0.1 0.1")
    put("labels/b.txt", line)
    with pytest.raises(q.errors.DataError, match=f"b.txt: line 1: .*{words}"):
        read("labels")


def test_yolo_beside_its_images_and_without_names() -> None:
    put("images/a.txt", "1 0.5 0.5 0.2 0.2")
    put("images/b.txt", "")
    with pytest.raises(q.errors.ConfigError, match=r"both .*a\.txt and .*a\.png may be its labels"):
        read("images")
    found = read("images/*.txt")["a"]
    assert (found["mask"].max(), found["boxes_classes"].tolist()) == (2, [1])


def test_voc() -> None:
    def box(*corners: int) -> str:
        tags = zip(["xmin", "ymin", "xmax", "ymax"], corners, strict=True)
        return "<bndbox>" + "".join(f"<{tag}> {at} </{tag}>" for tag, at in tags) + "</bndbox>"

    part = f"<part><name>hand</name>{box(2, 2, 3, 3)}</part>"
    objects = (
        f"<object><name>cat &amp; dog</name>{box(1, 1, 10, 5)}{part}</object>"
        f"<object><difficult>1</difficult>{box(50, 40, 50, 40)}<name>ant</name></object>"
    )
    start = f"<annotation><filename>old.jpg</filename><size><height>{HEIGHT}</height>"
    put("voc/a.xml", f"{start}<width>{WIDTH}</width></size>{objects}</annotation>")
    put("voc/b.xml", "<annotation/>")
    found = read("voc")["a"]
    assert found["boxes"].tolist() == [[0, 0, 10, 5], [49, 39, 50, 40]]
    assert np.bincount(found["mask"].ravel()).tolist() == [HEIGHT * WIDTH - 51, 1, 50]
    easy = read("voc", where="difficult = 0", classes={"cat & dog": 4})["a"]
    assert easy["boxes_classes"].tolist() == [4]
    for text, words in [
        (start, "ends before"),
        (f"{start}<width>9</width></size></annotation>", "x 9"),
    ]:
        put("voc/b.xml", text)
        with pytest.raises(q.errors.DataError, match=f"b.xml.*{words}"):
            read("voc")
