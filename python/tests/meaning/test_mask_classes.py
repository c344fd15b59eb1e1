"""A mask gives the classes that it has, from the right scene, and no others."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio
from numpy.typing import NDArray
from PIL import Image as Picture

import quadrat as q
from support import write_boxes, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")

CLASSES = np.random.default_rng(0).integers(0, 4, (16, 16))
COLOURS = np.array([(0, 0, 0), (0, 0, 255), (0, 255, 0), (255, 255, 0)], "uint8")
TABLE = {"#000000": 0, (0, 0, 255): 1, "0, 255, 0": 2, "#FFFF00": 3}


def whole(data: q.Dataset, size: Any = "all", **options: Any) -> dict[str, Any]:
    return q.Loader(q.GridSampler(data, size), **options).get(0, 0)


def masked(folder: Path, mask: NDArray[Any], profile: Any = None, **settings: Any) -> q.Dataset:
    image = write_raster(folder / "image.tif", np.ones((1, 16, 16), "uint8"))
    path = write_raster(folder / "mask.tif", mask.reshape(-1, 16, 16), **(profile or {}))
    return q.Dataset(image=q.Image(image), mask=q.Mask(path, **settings))


def counts(classes: NDArray[Any]) -> dict[int, int]:
    return dict(zip(*np.unique(classes, return_counts=True), strict=True))


@pytest.mark.parametrize("nodata", [None, 0, 255])
def test_padding_is_no_class_and_a_masks_own_nodata_stays(tmp_path: Path, nodata: Any) -> None:
    data = masked(tmp_path, CLASSES.astype("uint8"), {"nodata": nodata})
    for options, padding in [({"cast": True}, -100), ({"cast": True, "no_label": 9}, 9)]:
        wanted = np.pad(CLASSES, (0, 4), constant_values=padding)
        assert np.array_equal(whole(data, 20, **options)["mask"], wanted)
    wanted = np.pad(np.where(np.equal(CLASSES, nodata), -1, CLASSES), (0, 4), constant_values=-1)
    assert np.array_equal(whole(data, 20, ignore=-1)["mask"], wanted)


def test_no_label_lies_where_there_is_no_image(tmp_path: Path) -> None:
    image = np.ones((1, 16, 32), "uint8")
    image[..., 12:] = 0
    boxes = [
        ((0, 0, 32, 8), {"kind": 2, "height": 1.5}),
        ((20, 8, 30, 16), {"kind": 3, "height": 2}),
    ]
    path = write_boxes(tmp_path / "labels.geojson", [*boxes, ((2, 8, 10, 16), boxes[1][1])])
    data = q.Dataset(
        image=q.Image(write_raster(tmp_path / "image.tif", image, nodata=0)),
        mask=q.Mask(path, class_field="kind", outside="unlabelled"),
        instances=q.Instances(path),
        boxes=q.Boxes(path),
        kind=q.Target(path, class_field="kind"),
        height=q.Target(path, class_field="height"),
    )
    batch = next(iter(q.Loader(q.GridSampler(data, 16), 2, cast=True)))
    wanted = np.full((2, 16, 16), -100)
    wanted[0, :8, :12], wanted[0, 8:, 2:10] = 2, 3
    assert np.array_equal(batch["mask"], wanted)
    assert np.array_equal(batch["instances"] == -100, np.stack(np.split(image[0] == 0, 2, 1)))
    assert [len(boxes) for boxes in batch["boxes"]] == [2, 0]
    assert batch["kind"].tolist() == [3, -100]
    assert np.array_equal(batch["height"], [2, np.nan], equal_nan=True)
    assert whole(data, 16, cast=True, remap={"mask": {255: 7}})["mask"][15, 0] == 7


def test_ragged_padding_is_no_class(tmp_path: Path) -> None:
    for side in (2, 3):
        for layer in ("image", "mask"):
            write_raster(tmp_path / f"{layer}/{side}.tif", np.ones((1, side, side), "u1"), 9 * side)
    data = q.Dataset(image=q.Image(tmp_path / "image"), mask=q.Mask(tmp_path / "mask"))
    batch = next(iter(q.Loader(q.GridSampler(data, "all"), 2, ragged=True, cast=True)))
    assert counts(batch["mask"]) == {-100: 5, 1: 13}


def test_floats_are_classes_only_if_they_are_whole(tmp_path: Path) -> None:
    stored = np.where(CLASSES == 3, np.nan, CLASSES).astype("float32")
    mask = whole(masked(tmp_path, stored), cast=True)["mask"]
    assert mask.dtype == np.int64 and np.array_equal(mask, np.where(CLASSES == 3, -100, CLASSES))
    for heights, settings in [(stored + 0.75, {}), (stored, {"holds": "values"})]:
        data = masked(tmp_path, heights, **settings)
        stats = data.stats()
        assert stats.layers["mask"].bands[0].mean == pytest.approx(np.nanmean(heights))
        mask = whole(data, cast=True, normalize=stats)["mask"]
        assert mask.dtype == np.float32 and np.array_equal(mask, heights, equal_nan=True)
    data = masked(tmp_path, stored + 0.75, holds="classes")
    for job in (data.stats, lambda: whole(data, cast=True)):
        with pytest.raises(q.DataError, match=r"\.75 .*`holds`"):
            job()


@pytest.mark.parametrize("nodata", [None, 0])
def test_colours_become_classes_through_a_table(tmp_path: Path, nodata: Any) -> None:
    picture = COLOURS[CLASSES].transpose(2, 0, 1)
    with pytest.raises(q.DataError, match="colour-coded") as refusal:
        masked(tmp_path, picture, {"nodata": nodata})
    (line,) = re.findall("In a config: (.*)", str(refusal.value))
    config = tmp_path / "quadrat.toml"
    config.write_text(
        f"layers.image.paths = 'image.tif'\n[layers.mask]\npaths = 'mask.tif'\n{line}"
    )
    typed = masked(tmp_path, picture, {"nodata": nodata}, colours=TABLE)
    for data in (typed, q.Dataset.from_config(config)):
        assert np.array_equal(whole(data)["mask"], CLASSES)
        assert data.stats().layers["mask"].classes == counts(CLASSES)
    finer = q.Dataset(
        image=q.Image(tmp_path / "image.tif"),
        mask=q.Mask(tmp_path / "mask.tif", colours={**TABLE, "#000000": 1000}),
        resolution=5,
    )
    wanted = np.where(CLASSES == 0, 1000, CLASSES).repeat(2, 0).repeat(2, 1)
    assert np.array_equal(whole(finer, cast=True)["mask"], wanted)


def test_a_wrong_table_is_an_error(tmp_path: Path) -> None:
    picture = COLOURS[CLASSES].transpose(2, 0, 1)
    data = masked(tmp_path, picture, colours=dict(list(TABLE.items())[:3]))
    with pytest.raises(q.DataError, match=r"mask\.tif.*#ffff00.*JPEG"):
        whole(data)
    for table in [{"blue": 1}, {"#00ff": 1}, {"0,0,256": 1}, {"#0000ff": 1, "0,0,255": 2}]:
        with pytest.raises(q.ConfigError, match="colours"):
            masked(tmp_path, picture, colours=table)


def test_grey_palette_and_multilabel_masks_need_no_table(tmp_path: Path) -> None:
    grey = np.stack([CLASSES.astype("uint8")] * 3)
    assert np.array_equal(whole(masked(tmp_path, grey))["mask"], CLASSES)
    for count in (3, 4):
        flags = (np.arange(count)[:, None, None] == CLASSES).astype("uint8")
        data = masked(tmp_path, flags)
        assert np.array_equal(whole(data, cast=True)["mask"], flags)
        stored = masked(tmp_path, flags * 255, holds="classes")
        assert np.array_equal(whole(stored)["mask"], flags * 255)
    palette = Picture.fromarray(CLASSES.astype("uint8"))
    palette.putpalette(COLOURS.tobytes())
    palette.save(tmp_path / "palette.png")
    data = q.Dataset(image=q.Image(tmp_path / "image.tif"), mask=q.Mask(tmp_path / "palette.png"))
    assert np.array_equal(whole(data)["mask"], CLASSES)


def test_transparent_pixels_have_no_label_unless_they_are_listed(tmp_path: Path) -> None:
    alpha = np.where(CLASSES == 0, 0, 255).astype("uint8")
    Picture.fromarray(np.dstack([COLOURS[CLASSES], alpha])).save(tmp_path / "mask.png")
    image = q.Image(write_raster(tmp_path / "image.tif", np.ones((1, 16, 16), "uint8")))
    for more, clear in [({}, -100), ({"transparent": 7}, 7)]:
        data = q.Dataset(image=image, mask=q.Mask(tmp_path / "mask.png", colours=TABLE | more))
        assert np.array_equal(whole(data, cast=True)["mask"], np.where(alpha, CLASSES, clear))


@pytest.mark.parametrize("mask_nodata", [None, 0])
def test_a_mask_falls_through_where_its_image_does(tmp_path: Path, mask_nodata: Any) -> None:
    random = np.random.default_rng(5)
    shown, wanted = np.zeros((2, 16, 32), "uint8")
    for scene in range(3):
        image = (random.random((1, 16, 16)) < 0.6).astype("uint8") * np.uint8(scene + 1)
        mask = random.integers(0, 2, (1, 16, 16), "uint8") * np.uint8(scene + 1)
        write_raster(tmp_path / f"image/{scene}.tif", image, 8 * scene, nodata=0)
        write_raster(tmp_path / f"mask/{scene}.tif", mask, 8 * scene, nodata=mask_nodata)
        for out, own in [(shown, image), (wanted, mask)]:
            np.copyto(out[:, 8 * scene :][:, :16], own[0], where=image[0] > 0)
    data = q.Dataset(image=q.Image(tmp_path / "image"), mask=q.Mask(tmp_path / "mask"))
    sample = whole(data, (16, 32))
    assert np.array_equal(sample["image"][0], shown)
    assert np.array_equal(sample["mask"][shown > 0], wanted[shown > 0])
    small = next(iter(q.Loader(q.GridSampler(data, (16, 4)), 8, cast=True)))["mask"]
    assert np.array_equal(np.hstack(small), np.where(shown > 0, wanted.astype(int), -100))
    labelled = sample["mask"][sample["mask"] != mask_nodata]
    assert data.stats().layers["mask"].classes == counts(labelled)
    path = write_raster(tmp_path / "map.tif", wanted[None])
    assert q.evaluate(data, path).accuracy.value == 1


def test_a_task_gets_the_value_that_it_leaves_out(tmp_path: Path) -> None:
    torch = pytest.importorskip("torch")
    training = pytest.importorskip("training")
    from quadrat.lightning import DataModule

    masked(tmp_path, CLASSES.astype("uint8"), {"nodata": 0})
    with rasterio.open(tmp_path / "image.tif", "r+") as file:
        file.write(np.uint8(CLASSES != 3), 1)
        file.nodata = 0
    data = q.Dataset(image=q.Image(tmp_path / "image.tif"), mask=q.Mask(tmp_path / "mask.tif"))
    seen = []

    class Task(training.Counter):  # type: ignore[misc, name-defined]
        def training_step(self, batch: q.Batch, number: int) -> None:
            seen.append(batch["mask"][0].numpy())

    grid = q.GridSampler(data, 16)
    training.quiet_trainer(max_epochs=1).fit(Task(255), DataModule(grid))
    assert np.array_equal(seen[0], np.where(CLASSES == 3, 255, CLASSES))
    binary = Task(None)
    binary.loss = torch.nn.BCEWithLogitsLoss()
    with pytest.raises(q.ConfigError, match="no_label"):
        training.quiet_trainer(max_epochs=1).fit(binary, DataModule(grid))
