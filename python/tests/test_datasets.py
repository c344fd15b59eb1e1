"""Layers of every kind, configs, splits and audits."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
import zarr

import quadrat as q
from support import CRS, coordinates, corners, write_boxes, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")


def test_a_config_file_gives_the_same_samples(scenes: Path, data: q.Dataset) -> None:
    config = scenes / "quadrat.toml"
    config.write_text('[layers.image]\nkind = "image"\npaths = "image"\n')
    loaded = q.Dataset.from_config(config)
    first, second = (q.Loader(q.RandomSampler(each, 16, count=9)) for each in (loaded, data))
    assert corners(first) == corners(second)
    summary = loaded.summary()
    assert (summary.layers["image"].files, summary.layers["image"].crs) == (4, [CRS])
    assert summary.pixels == 4 * 256 * 256
    assert "uint16" in str(summary)


def test_vectors_give_masks_instances_boxes_and_targets(tmp_path: Path) -> None:
    trees = [((2, 4, 10, 12), {"kind": "oak"}), ((12, 14, 20, 30), {"kind": "elm"})]
    path = write_boxes(tmp_path / "trees.geojson", trees)
    named: Any = {"class_field": "kind", "classes": {"oak": 3, "elm": 5}}
    data = q.Dataset(
        image=q.Image(write_raster(tmp_path / "image.tif", coordinates(64))),
        mask=q.Mask(path, where="kind = 'oak'", **named),
        crowns=q.Instances(path),
        trees=q.Boxes(path, **named),
        centre=q.Target(path, **named),
    )
    grid = q.GridSampler(data, 32)
    for transform in (None, lambda sample, _: sample):
        batch = next(iter(q.Loader(grid, batch_size=4, transform=transform)))
        assert (batch["mask"][0, 4:12, 2:10] == 3).all()
        assert batch["mask"].sum() == 3 * 64
        assert np.bincount(batch["crowns"][0].ravel().astype(int))[1:].tolist() == [64, 128]
        assert batch["trees"][0].tolist() == [[2, 4, 10, 12], [12, 14, 20, 30]]
        assert [boxes.shape for boxes in batch["trees"][1:]] == [(0, 4)] * 3
        assert [classes.tolist() for classes in batch["trees_classes"]] == [[3, 5], [], [], []]
        assert batch["centre"].tolist() == [5, 0, 0, 0]


def test_volumes_from_a_manifest(tmp_path: Path) -> None:
    volumes = np.random.default_rng(0).integers(0, 999, (2, 12, 20, 24), dtype=np.uint16)
    zarr.create_array(tmp_path / "a.zarr", data=volumes[0], chunks=(4, 8, 8))
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.create_dataset("raw", data=volumes[1], chunks=(4, 8, 8), compression="gzip")
    (tmp_path / "crops.csv").write_text("raw,age,part\na.zarr,31,train\nb.h5/raw,47,val\n")
    data = q.Dataset(raw=q.Image(axes="zyx"), age=q.Target(), manifest=tmp_path / "crops.csv")
    split = q.split.manifest(data)
    for row, (name, age) in enumerate([("train", 31), ("val", 47)]):
        sample = q.Loader(q.RandomSampler(split[name], size=(4, 6, 8))).get(0, 0)
        z, y, x = sample["meta"].origin
        assert np.array_equal(sample["raw"][0], volumes[row, z : z + 4, y : y + 6, x : x + 8])
        assert (sample["meta"].row, sample["age"]) == (row, age)


def test_a_layer_may_have_the_name_of_a_setting(scenes: Path) -> None:
    bands: Any = np.array([2])
    data = q.Dataset({"index": q.Image(scenes.glob("image/*.tif"), bands=bands)})
    assert q.Loader(q.GridSampler(data, 8)).get(0, 0)["index"][0, 0].tolist() == list(range(8))


def sources(part: q.Dataset) -> set[str]:
    loader = q.Loader(q.GridSampler(part, 64), batch_size=64)
    return {Path(source).name[:6] for batch in loader for source in batch["meta"]["source"]}


def test_each_kind_of_split(scenes: Path, tmp_path: Path) -> None:
    data = q.Dataset(image=q.Image(scenes / "image", pattern=r"_(?P<date>\d{8})"))
    by_time = q.split.time(data, {"old": "..2021", "new": "2022.."})
    assert sources(by_time["old"]) == {"scene0", "scene1"}
    folds = q.split.files(data, q.split.folds(4))
    assert list(folds) == ["fold1", "fold2", "fold3", "fold4"]
    assert len(sources(folds["not:fold2"]) - sources(folds["fold2"])) == 3
    grouped = q.split.groups(data, [3, 1], group=r"scene\d")
    assert (len(sources(grouped["train"])), len(sources(grouped["val"]))) == (3, 1)
    drawn = [((0, 0, 256, 256), {"use": "a"}), ((272, 0, 528, 256), {"use": "b"})]
    path = write_boxes(tmp_path / "parts.geojson", drawn)
    assert sources(q.split.polygons(data, path, part_field="use")["b"]) == {"scene1"}


def pixels(part: q.Dataset) -> set[tuple[int, int]]:
    images = [batch["image"] for batch in q.Loader(q.GridSampler(part, 16), batch_size=512)]
    return set(map(tuple, np.concatenate(images)[:, :, ::5, ::5].swapaxes(1, 3).reshape(-1, 2)))


def test_a_split_is_saved_drawn_and_audited(split: q.Split, tmp_path: Path) -> None:
    assert not pixels(split["train"]) & pixels(split["val"])
    assert split.summary().parts["train"].share == pytest.approx(0.7, abs=0.03)
    split.save(tmp_path / "split.geojson")
    loaded = q.Split.load(tmp_path / "split.geojson", split.dataset)
    assert pixels(loaded.extend()["val"]) == pixels(split["val"])
    assert split._repr_png_().startswith(b"\x89PNG")
    assert not split.audit().has_leak
    leaky = q.audit({"all": split.dataset, "val": split["val"]})
    assert leaky.has_leak
    assert leaky.pairs[0].shared_area > 0
    assert leaky.to_png().startswith(b"\x89PNG")


def test_reprs_show_settings_and_no_secrets(sampler: q.Sampler) -> None:
    assert repr(q.Loader(sampler, batch_size=4)) == (
        "Loader(RandomSampler(Dataset(layers=['image', 'mask'], part='train'), "
        "size=16, count=48, seed=5), batch_size=4)"
    )
    layer = q.Image("https://me:secret@127.0.0.1/a.tif?token=secret", bands=[1])
    assert repr(layer) == "Image(paths='https://127.0.0.1/a.tif', bands=[1])"


def test_a_split_by_time_is_refused_on_files_without_dates(scenes: Path) -> None:
    dated = q.Dataset(image=q.Image(scenes / "image", pattern=r"_(?<date>\d{8})"))
    text = q.split.time(dated, {"train": 2020, "test": 2021}).to_geojson()
    with pytest.raises(q.DataError, match="no dates"):
        q.Split.from_geojson(text, q.Dataset(image=q.Image(scenes / "image")))


def test_each_bands_own_nodata_is_heeded(tmp_path: Path) -> None:
    values = np.ones((3, 8, 8), np.int16)
    values[:2, :2] = -9999
    path = write_raster(tmp_path / "a.tif", values)
    bands = (
        f'<PAMRasterBand band="{band}"><NoDataValue>{nodata}</NoDataValue></PAMRasterBand>'
        for band, nodata in enumerate([-9999, -9999, 255], 1)
    )
    Path(f"{path}.aux.xml").write_text(f"<PAMDataset>{''.join(bands)}</PAMDataset>")

    def valid(data: q.Dataset) -> int:
        return int(q.Loader(q.GridSampler(data, 8), valid=True).get(0, 0)["image_valid"].sum())

    assert valid(q.Dataset(image=q.Image(path, bands=[2, 1]))) == 48
    assert valid(q.Dataset(image=q.Image(path))) == 48


def test_a_sampler_says_when_its_windows_must_repeat(data: q.Dataset) -> None:
    with pytest.warns(q.QuadratWarning, match="only 4 places"):
        q.RandomSampler(data, 256, count=100)
