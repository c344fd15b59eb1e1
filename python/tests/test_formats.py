"""Batches that other libraries take as they are."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import quadrat as q
from series import samples
from support import PROGRAMS, coordinates, python, write_boxes, write_raster

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

# The second covers no pixel's centre, and the window at 0 shows a tenth of the third.
BOXES = [
    (2, 2, 12, 10),
    (20.6, 20.6, 20.9, 20.9),
    (62, 5, 82, 9),
    (30, 40, 50, 60),
    (90, 9, 99, 29),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    values = np.random.default_rng(0).integers(0, 255, (3, 64, 128), np.uint8)
    features = [(box, {"kind": 1 + number % 2}) for number, box in enumerate(BOXES)]
    return {
        "image": write_raster(folder / "image.tif", values),
        "mask": write_raster(folder / "mask.tif", values[:1] % 2),
        "objects": write_boxes(folder / "objects.geojson", features),
    }


def objects(files):
    labels = {"paths": files["objects"], "class_field": "kind"}
    return {"trees": q.Boxes(**labels), "crowns": q.Instances(**labels)}


@pytest.mark.parametrize("least", [0, 0.5])
def test_instance_k_is_box_k(files, least):
    data = q.Dataset(image=q.Image(files["image"]), **objects(files))
    for sample in samples(q.GridSampler(data, 64, shuffle=True), flips=True, min_visible=least):
        wanted = np.zeros((64, 64))
        for number, box in enumerate(sample["trees"].round().astype(int), 1):
            wanted[box[1] : box[3], box[0] : box[2]] = number * (np.prod(box[2:] - box[:2]) > 1)
        assert_array_equal(sample["crowns"], wanted)


def torchgeo_cases(files):
    from torchgeo import tasks

    image, mask = q.Image(files["image"]), q.Mask(files["mask"])
    small = {"backbone": "resnet18", "num_classes": 3}
    pair = {"before": image, "after": image, "labels": mask}
    binary = {"backbone": "resnet18", "task": "binary", "loss": "bce"}
    return {
        "segmentation": (
            {"s2": image, "labels": mask},
            lambda: tasks.SemanticSegmentation("fcn", num_classes=2, ignore_index=-100),
        ),
        "two sensors": (
            pair,
            lambda: tasks.SemanticSegmentation("fcn", in_channels=6, num_classes=2),
        ),
        "detection": (
            {"rgb": image, "trees": objects(files)["trees"]},
            lambda: tasks.ObjectDetection(**small),
        ),
        "instances": (
            {"rgb": image, **objects(files)},
            lambda: tasks.InstanceSegmentation(num_classes=3),
        ),
        "change": (pair, lambda: tasks.ChangeDetection(**binary)),
    }


@pytest.mark.parametrize(
    "name", ["segmentation", "two sensors", "detection", "instances", "change"]
)
def test_torchgeos_tasks_take_a_step(files, name):
    pytest.importorskip("torchgeo")
    from lightning import Trainer

    from quadrat.lightning import DataModule

    layers, make = torchgeo_cases(files)[name]
    grid, task = q.GridSampler(q.Dataset(layers), 64), make()
    if resize := getattr(task.model, "transform", None):
        resize.min_size, resize.max_size = (64,), 64
        task.model.roi_heads.detections_per_img = 2
        task.model.roi_heads.fg_bg_sampler.batch_size_per_image = 8
        task.model.rpn._post_nms_top_n = {"training": 20, "testing": 20}
    scaled = {key: (0, 255) for key, layer in layers.items() if layer.kind == "image"}
    module = DataModule(train=grid, test=grid, batch_size=2, format="torchgeo", normalize=scaled)
    trainer = Trainer(max_steps=1, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.fit_loop.epoch_loop._update_learning_rates = lambda *_, **__: None
    trainer.fit(task, datamodule=module)
    assert trainer.global_step == 1
    assert trainer.test(task, datamodule=module, verbose=False)[0]


def test_terratorchs_task_takes_a_step(scenes):
    own = Path(sys.prefix, "terratorch")
    if not own.is_dir():
        pytest.skip("`make test` installs TerraTorch")
    path = os.pathsep.join([str(own), os.environ["PYTHONPATH"]])
    python(PROGRAMS / "terratorch_step.py", scenes, PYTHONPATH=path)


def test_kornia_flips_images_masks_and_boxes_together(files):
    augmentation = pytest.importorskip("kornia.augmentation")
    layers = {"image": q.Image(files["image"]), "mask": q.Mask(files["mask"])}
    data = q.Dataset(layers, trees=objects(files)["trees"])
    loader = q.torch.Loader(q.GridSampler(data, 64), 2, format="torchgeo", metadata=True)
    batch = next(iter(loader))
    flip = augmentation.RandomHorizontalFlip(p=1)
    flipped = augmentation.AugmentationSequential(flip, data_keys=None, keepdim=True)(dict(batch))
    assert torch.equal(flipped["image"], batch["image"].flip(-1))
    assert torch.equal(flipped["mask"].reshape(2, 64, 64), batch["mask"].flip(-1))
    assert flipped["bbox_xyxy"][0][0].tolist() == pytest.approx([52, 2, 62, 10], abs=1)
    assert flipped["meta"] == batch["meta"]


def test_jax_takes_a_batch_and_compiles_once(tmp_path):
    pytest.importorskip("jax")
    path = write_raster(tmp_path / "a.tif", coordinates(64))
    # Its threads must not meet the tests that fork.
    program = f"""
import jax, quadrat as q
traces = []
step = jax.jit(lambda it: traces.append(1) or it["image"].sum() + it["meta"]["index"].sum())
for batch in q.Loader(q.GridSampler(q.Dataset(image=q.Image({str(path)!r})), 16), 4, cast=True):
    assert step(jax.device_put(batch)) == batch["image"].sum() + sum(batch["meta"]["index"])
assert traces == [1]
"""
    python("-c", program, JAX_PLATFORMS="cpu")


@pytest.mark.parametrize("batch_size", [1, 2])
def test_a_transform_renames_and_adds_lists(files, batch_size):
    def transform(sample, _):
        boxes = sample["trees"]
        area = np.prod(boxes[:, 2:] - boxes[:, :2], 1)
        return {"x": sample["image"], "xyxy": boxes, "y": sample["trees_classes"], "size": area}

    data = q.Dataset(image=q.Image(files["image"]), trees=objects(files)["trees"])
    batches = list(q.Loader(q.GridSampler(data, 64), batch_size, transform=transform))
    for name in ("xyxy", "y", "size"):
        assert all(isinstance(batch[name], list) for batch in batches)
        assert [len(own) for batch in batches for own in batch[name]] == [4, 2]
    assert batches[0]["x"].shape == (batch_size, 3, 64, 64)


def test_class_zero_is_no_object(files):
    boxes = q.Boxes(files["objects"], class_field="kind", classes={1: 0, 2: 1})
    grid = q.GridSampler(q.Dataset(image=q.Image(files["image"]), boxes=boxes), 64)
    with pytest.raises(q.DataError, match="number the classes from 1"):
        next(iter(q.torch.Loader(grid, format="torchgeo")))
