"""A detector's outputs become one layer. Shapely cuts the truth to each window, and judges."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import pytest
import rasterio
import rasterio.features
import shapely
from affine import Affine
from pyproj import Transformer

import quadrat as q
from support import CRS, write_raster
from vectors import (
    PLACE,
    assert_same,
    ious,
    knowing,
    layer_of,
    moved,
    objects_of,
    random_boxes,
    read_layer,
    stitched,
    write_blank,
)

OUT = Path("objects.fgb")
BOX = {"boxes": [[1, 2, 9, 12]]}


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def blank() -> q.Dataset:
    return q.Dataset(image=q.Image(write_blank(Path("blank.tif"))))


@pytest.fixture(scope="module")
def neon() -> tuple[q.Dataset, Any]:
    if "QUADRAT_CORPUS" not in os.environ:
        pytest.skip("QUADRAT_CORPUS is not set")
    image = Path(os.environ["QUADRAT_CORPUS"]) / "scenes/neon-tree-crowns/OSBS_029.tif"
    table = image.with_suffix(".csv")
    boxes = np.loadtxt(table, delimiter=",", skiprows=1, usecols=range(1, 5))
    with rasterio.open(image) as file:
        truth = layer_of(boxes, file.transform, file.crs)
    return q.Dataset(image=q.Image(image), trees=q.Boxes(table, class_field="label")), truth


def grid(data: q.Dataset, size: int, overlap: int, **options: Any) -> q.Sampler:
    return q.GridSampler(data, size, stride=size - overlap, **options)


def blobs(seed: int, count: int, radii: tuple[int, int]) -> Any:
    """Whole pixels of ellipses that lie at any angle, and may overlap."""
    random = np.random.default_rng(seed)
    shapes = []
    for _ in range(count):
        place = Affine.translation(*random.uniform(radii[1], 256 - radii[1], 2))
        shape = Affine.rotation(random.uniform(0, 180)) @ Affine.scale(*random.uniform(*radii, 2))
        ellipse = moved(shapely.Point(0, 0).buffer(1), place @ shape)
        mask = rasterio.features.rasterize([ellipse], (256, 256), dtype="uint8")
        ((outline, _),) = rasterio.features.shapes(mask, mask > 0)
        shapes.append(shapely.geometry.shape(outline))
    return layer_of(shapes)


def test_the_330_boxes_of_the_neon_scene_are_its_61_trees(neon: tuple[q.Dataset, Any]) -> None:
    data, truth = neon
    sampler, detect = grid(data, 128, 64), knowing(truth)
    samples = [meta for batch in q.Loader(sampler) for meta in batch["meta"]]
    assert sum(len(detect(meta)["boxes"]) for meta in samples) == 330
    layer = stitched(sampler, detect, OUT)
    assert len(layer) == 61 and set(layer["name"]) == {"Tree"}
    assert_same(truth, layer)
    scores = q.evaluate(data, OUT, cell_size="100px").objects
    assert (scores.labelled, scores.matched, scores.ap.value) == (61, 61, 1)


@pytest.mark.parametrize(("size", "overlap"), [(48, 8), (64, 1), (100, 0), (128, 0), (200, 150)])
def test_the_neon_trees_at_other_sizes(
    neon: tuple[q.Dataset, Any], size: int, overlap: int
) -> None:
    data, truth = neon
    # Without an overlap, two trees that end near a border could be one whose edges were missed.
    options = {"tolerance": 0} if overlap == 1 else {}
    assert_same(truth, stitched(grid(data, size, overlap), knowing(truth), OUT, **options))


@pytest.mark.parametrize("overlap", [32, 64])
def test_noisy_neon_trees(neon: tuple[q.Dataset, Any], overlap: int) -> None:
    data, truth = neon
    assert_same(truth, stitched(grid(data, 128, overlap), knowing(truth, noise=1.5), OUT), 0.6)


@pytest.mark.parametrize("seed", range(12))
def test_boxes_of_any_size_that_overlap_each_other(blank: q.Dataset, seed: int) -> None:
    random = np.random.default_rng(seed)
    size = int(random.integers(40, 130))
    overlap = int(random.integers(size // 2)) if seed % 3 else 0
    boxes = np.vstack([random_boxes(seed, 60, (3, 50)), random_boxes(seed + 99, 2, (140, 220))])
    truth = layer_of(boxes, score=random.random(62), **{"class": random.integers(2, size=62)})
    layer = stitched(grid(blank, size, overlap), knowing(truth), OUT, tolerance=0)
    assert_same(truth, layer)
    assert sorted(zip(layer["class"], layer.score, strict=True)) == sorted(
        zip(truth["class"], truth.score, strict=True)
    )


def test_close_neighbours_and_nested_objects_stay_apart(blank: q.Dataset) -> None:
    pairs = [[50, 10, 90, 50], [52, 12, 92, 52], [40, 100, 150, 200], [55, 120, 105, 140]]
    truth = layer_of([*pairs, [40, 220, 64, 240], [64, 220, 90, 240]])
    assert_same(truth, stitched(grid(blank, 64, 16), knowing(truth), OUT))


@pytest.mark.parametrize("overlap", [0, 24])
def test_the_boxes_of_round_objects_shrink_where_they_are_cut(
    blank: q.Dataset, overlap: int
) -> None:
    centres = np.mgrid[22:240:43, 25:240:41].reshape(2, -1).T
    truth = layer_of(shapely.buffer(shapely.points(centres), 17))
    layer = stitched(grid(blank, 64, overlap), knowing(truth), OUT)
    assert_same(truth.set_geometry(truth.envelope), layer)
    assert_same(truth, stitched(grid(blank, 64, overlap), knowing(truth, masks=True), OUT), 0.9)


def test_the_end_of_an_object_is_not_an_object(blank: q.Dataset) -> None:
    """The second window's box is too unlike the first's to join it."""
    found = {(0, 0, 0): [[60, 10, 120, 70]], (0, 0, 96): [[0, 30, 5, 36]]}
    layer = stitched(grid(blank, 128, 32), lambda meta: {"boxes": found.get(meta.origin, [])}, OUT)
    assert_same(layer_of(found[0, 0, 0]), layer)


def test_order_batches_flips_and_padding_change_nothing(blank: q.Dataset) -> None:
    detect = knowing(layer_of(random_boxes(1, 80, (8, 60))), noise=2)

    def boxes(layer: Any) -> Any:
        return sorted(layer.bounds.round(6).itertuples(index=False))

    plain = stitched(grid(blank, 96, 32), detect, Path("plain.parquet"))
    assert plain.equals(
        stitched(grid(blank, 96, 32), detect, Path("one.parquet"), {"batch_size": 1})
    )
    assert boxes(stitched(grid(blank, 96, 32, shuffle=True), detect, OUT)) == boxes(plain)

    truth, sampler = blobs(2, 10, (6, 30)), grid(blank, 96, 32)
    for masks in (False, True):
        expected = truth if masks else truth.set_geometry(truth.envelope)
        with q.ObjectStitcher(sampler, OUT, force=True) as stitcher:
            ranks = [
                q.Loader(sampler, flips=True, turns=True, rank=rank, world_size=3)
                for rank in range(3)
            ]
            metas = [batch["meta"] for rank in ranks for batch in rank]
            assert any(any(meta["is_padding"]) for meta in metas)
            for meta in metas:
                stitcher.add({"meta": meta}, list(map(knowing(truth, masks), meta)))
        assert_same(expected, read_layer(OUT))


@pytest.mark.parametrize(
    ("seed", "size", "overlap"), [(0, 64, 8), (1, 64, 2), (2, 50, 20), (3, 128, 40)]
)
def test_instances_are_their_outlines(blank: q.Dataset, seed: int, size: int, overlap: int) -> None:
    truth = blobs(seed, 14, (5, 45))
    layer = stitched(grid(blank, size, overlap), knowing(truth, masks=True), OUT)
    assert layer.is_valid.all()
    assert_same(truth, layer)


def test_masks_with_holes_and_pieces_as_torchvision_gives_them(blank: q.Dataset) -> None:
    torch = pytest.importorskip("torch")
    scores = np.zeros((256, 256), np.float32)
    scores[100:160, 90:170] = np.random.default_rng(0).random((60, 80)) ** 0.7

    def detect(meta: q.Meta) -> dict[str, Any]:
        _, y, x = meta.origin
        masks = torch.tensor(scores[None, None, y : y + 128, x : x + 128], requires_grad=True)
        return {"boxes": torch.tensor([[0.0, 0, 128, 128]]), "masks": masks}

    layer = stitched(grid(blank, 128, 20), detect, OUT)
    assert len(layer) > 1 and layer.is_valid.all() and set(layer.object_id) == {1}
    burnt = rasterio.features.rasterize(layer.geometry, scores.shape, transform=PLACE)
    np.testing.assert_array_equal(burnt, scores > 0.5)
    assert layer.area.sum() == burnt.sum() * 100


@pytest.mark.parametrize("ending", ["gpkg", "parquet", "fgb", "geojson"])
def test_formats_names_and_the_least_score(blank: q.Dataset, ending: str) -> None:
    names = ["007", 'a "b"; --é']
    truth = layer_of(
        random_boxes(3, 9, (20, 60)), score=np.arange(9) / 8, **{"class": np.arange(9) % 2}
    )
    options = {"class_names": names, "min_score": 0.5}
    layer = stitched(grid(blank, 96, 32), knowing(truth), Path(f"out.{ending}"), **options)
    assert_same(truth[4:], layer, 0.999)
    assert list(layer.sort_values("score")["name"]) == (names * 3)[:5]


def test_padding_and_other_parts_have_no_objects(blank: q.Dataset) -> None:
    small = q.Dataset(image=q.Image(write_blank(Path("small.tif"), 40)))
    found = {"boxes": [[30, 30, 50, 60], [45, 0, 60, 20], [5, 5, 5, 9]]}
    assert_same(layer_of([[30, 30, 40, 40]]), stitched(grid(small, 64, 0), lambda _: found, OUT))

    part = q.split.grid_cells(blank, {"a": 0.5, "b": 0.5}, cell_size="32px", seed=1)["a"]
    whole = {"boxes": [[0, 0, 64, 64]], "masks": np.ones((1, 64, 64), bool)}
    layer = stitched(grid(part, 64, 16), lambda _: whole, OUT)
    assert layer.union_all().area == 256 * 256 * 100 / 2


@pytest.mark.parametrize("masks", [False, True])
def test_objects_merge_across_scenes_in_two_crss(masks: bool) -> None:
    for name, crs, shift in [("west", "EPSG:32632", -1800), ("east", CRS, -100)]:
        x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(12, 45)
        place = Affine(10, 0, round(x) + shift, 0, -10, round(y) + 1000)
        write_blank(Path(f"scenes/{name}.tif"), 200, crs=crs, transform=place)
    centres = np.mgrid[-96:100:32, 40:170:41].reshape(2, -1).T
    truth = layer_of(shapely.buffer(shapely.points(centres), 13), place)
    sampler = grid(q.Dataset(image=q.Image("scenes")), 96, 24)
    layer = objects_of(stitched(sampler, knowing(truth, masks), OUT))
    assert layer.crs == "EPSG:4326"
    assert_same(truth if masks else truth.set_geometry(truth.envelope), layer, 0.8)
    assert stitched(sampler, knowing(truth), OUT, crs=CRS).crs == CRS


@pytest.mark.parametrize("size", [48, "all"])
def test_tiles_are_one_scene_and_dates_are_not(size: Any) -> None:
    for date in ("20200101", "20210101"):
        for column in (0, 64):
            write_raster(
                Path(f"tiles/t{column}_{date}.tif"), np.ones((1, 64, 64), np.uint8), column
            )
    data = q.Dataset(image=q.Image("tiles", pattern=r"_(?P<date>\d{8})"))
    truth = layer_of([[40, 10, 90, 30]])
    layer = stitched(q.GridSampler(data, size), knowing(truth), OUT)
    assert sorted(layer["date"]) == ["2020-01-01", "2021-01-01"]
    assert ious(layer, truth).min() > 0.9999


@pytest.mark.parametrize("ending", ["gpkg", "parquet", "geojson"])
@pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")
def test_plain_images_keep_their_own_pixels(ending: str) -> None:
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    boxes = {"a": [16, 16, 48, 48], "b": [0, 0, 32, 32]}
    for name, (left, *_) in boxes.items():
        PIL.Image.new("RGB", (64, 64)).save(f"images/{name}.png")
        Path(f"labels/{name}.txt").write_text(f"1 {(left + 16) / 64} {(left + 16) / 64} 0.5 0.5")
    data, path = q.Dataset(image=q.Image("images"), boxes=q.Boxes("labels")), Path(f"out.{ending}")
    layer = stitched(
        grid(data, 64, 0), lambda meta: {"boxes": [boxes[Path(meta.source).stem]]}, path
    )
    stems = [Path(source).stem for source in layer.source]
    assert dict(zip(stems, layer.bounds.to_numpy().tolist(), strict=True)) == boxes
    scores = q.evaluate(data, path).objects
    assert (scores.labelled, scores.predicted, scores.matched) == (2, 2, 2)


def test_objects_are_written_as_the_windows_pass() -> None:
    sampler = grid(q.Dataset(image=q.Image(write_blank(Path("in/large.tif"), 1024))), 32, 0)
    found = {"boxes": [[x, y, x + 4, y + 4] for x in (6, 20) for y in (6, 20)]}
    Path("out").mkdir()
    with q.ObjectStitcher(sampler, "out/objects.geojson") as stitcher:
        for batch in q.Loader(sampler, batch_size=512):
            stitcher.add(batch, [found] * 512)
            if batch["meta"][0].index == 0:
                early = sum(
                    path.stat().st_size for path in Path("out").rglob("*") if path.is_file()
                )
    assert early > stitcher.finish().stat().st_size / 5


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"boxes": [[1, 2, np.nan, 4]]}, "box 0 is .*NaN"),
        ({"boxes": [[1, 2, 130, 4]]}, "leaves the window"),
        ({"boxes": [[-3, 2, 9, 4]]}, "leaves the window"),
        ({"boxes": [[9, 2, 3, 4]]}, "ends before it starts"),
        ({"boxes": [[1, 2, 3, 4, 0.9]]}, r"`boxes` has the shape \[1, 5\]"),
        ({"boxes": [[1, 2, 3, 4], [1]]}, "`boxes` is no array"),
        ({"scores": [1]}, "has no `boxes`"),
        ({**BOX, "scores": [np.nan]}, "score 0 is NaN"),
        ({**BOX, "scores": [1, 1]}, "`scores` has the shape"),
        ({**BOX, "labels": [0.5]}, "whole numbers"),
        ({**BOX, "labels": ["tree"]}, "give numbers"),
        ({**BOX, "labels": [2]}, "label 2 has no name"),
        ({**BOX, "masks": np.ones((1, 28, 28))}, "`masks` has the shape"),
        ({**BOX, "masks": np.full((1, 128, 128), np.nan)}, "mask 0 holds NaN"),
        ({**BOX, "masks": np.full((1, 128, 128), -4.0)}, "set `threshold`"),
    ],
)
def test_bad_outputs_name_their_window(blank: q.Dataset, found: Any, message: str) -> None:
    def detect(meta: q.Meta) -> Any:
        return found if meta.origin == (0, 128, 0) else {"boxes": []}

    with pytest.raises(q.Error, match=f"blank.tif at row 128, column 0: .*{message}"):
        stitched(grid(blank, 128, 0), detect, OUT, class_names=["ground", "tree"])
    assert list(Path().iterdir()) == [Path("blank.tif")]


def test_misuse_is_refused_and_leaves_no_file(blank: q.Dataset) -> None:
    sampler = grid(blank, 128, 0)
    first, second = (batch["meta"] for batch in q.Loader(sampler, batch_size=2))
    with pytest.raises(q.DataError, match="2 of its windows never came"):
        stitcher = q.ObjectStitcher(sampler, OUT)
        stitcher.add({"meta": first}, [BOX] * 2)
        stitcher.finish()
    other = next(iter(q.Loader(grid(blank, 64, 0), batch_size=2)))["meta"]
    with_masks = {**BOX, "masks": np.ones((1, 128, 128))}
    for outputs, meta, message in [
        ([BOX] * 2, first, "came twice"),
        ([BOX], second, "each of the batch's 2 samples"),
        ([BOX] * 2, other, "not in the stitcher's grid"),
        ([with_masks] * 2, second, "only some windows have `masks`"),
    ]:
        with (
            pytest.raises(q.ConfigError, match=message),
            q.ObjectStitcher(sampler, OUT) as stitcher,
        ):
            stitcher.add({"meta": first}, [BOX] * 2)
            stitcher.add({"meta": meta}, outputs)
    with pytest.raises(q.ConfigError, match="grid sampler"):
        q.ObjectStitcher(q.RandomSampler(blank, 64), OUT)
    with pytest.raises(q.ConfigError, match=r"\.gpkg"):
        q.ObjectStitcher(sampler, "objects.tif")
    assert list(Path().iterdir()) == [Path("blank.tif")]
    assert stitched(sampler, lambda _: {"boxes": np.zeros((0, 4))}, Path("none.gpkg")).empty
    with pytest.raises(q.Error, match="force"):
        q.ObjectStitcher(sampler, "none.gpkg")


@pytest.mark.parametrize("load", [{}, {"flips": True, "turns": True}])
def test_no_object_lies_on_nodata(load: Any) -> None:
    values = np.ones((1, 64, 128), np.uint8)
    values[..., 32:] = 0
    sampler = grid(q.Dataset(image=q.Image(write_raster(Path("a.tif"), values, nodata=0))), 64, 0)
    detect = knowing(layer_of([[40, 10, 50, 20], [25, 30, 45, 40], [90, 5, 99, 9]]))
    assert_same(layer_of([[25, 30, 32, 40]]), stitched(sampler, detect, OUT, load))
    with pytest.raises(q.ConfigError, match="`valid`"):
        stitched(sampler, detect, OUT, {"valid": False})
