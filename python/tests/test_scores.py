"""Under Lightning, a stock metric sees each pixel of a part once, or the run is refused."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler
from torchmetrics.classification import MulticlassAccuracy

import quadrat as q
from quadrat.lightning import DataModule
from quadrat.torch import Dataset, Loader
from support import open_scenes, write_boxes, write_raster
from training import Counter, numbered_parts, quiet_trainer

pytestmark = pytest.mark.filterwarnings("ignore:.*does not have many workers")


@pytest.fixture(scope="module")
def parts(tmp_path_factory: pytest.TempPathFactory) -> tuple[q.Split, list[int]]:
    return numbered_parts(tmp_path_factory.mktemp("numbered"))


@pytest.fixture(scope="module")
def grid(parts: tuple[q.Split, list[int]]) -> q.Sampler:
    return q.GridSampler(parts[0]["test"], 16)


@pytest.mark.parametrize("way", ["module", "loader", "dataset"])
def test_a_step_gets_each_label_once(
    parts: tuple[q.Split, list[int]], grid: q.Sampler, way: str
) -> None:
    source = {
        "module": lambda: DataModule(val=grid, test=grid, batch_size=3),
        "loader": lambda: Loader(grid, 3, cast=True),
        "dataset": lambda: DataLoader(Dataset(grid, cast=True), 3, num_workers=1),
    }[way]()
    task = Counter()
    quiet_trainer().validate(task, source, verbose=False)
    quiet_trainer().test(task, source, verbose=False)
    assert sorted(task.labels) == sorted(parts[1] * 2)


@pytest.mark.parametrize("way", ["module", "loader", "dataset"])
def test_random_windows_are_the_same_in_every_validation(
    parts: tuple[q.Split, list[int]], way: str
) -> None:
    windows = q.RandomSampler(parts[0]["train"], 4, count=7)
    sources = {
        "module": lambda: [DataModule(windows, windows, batch_size=3)],
        "loader": lambda: [Loader(windows, 3, cast=True) for _ in range(2)],
        "dataset": lambda: [DataLoader(Dataset(windows, cast=True), 3) for _ in range(2)],
    }[way]()
    task = Counter()
    quiet_trainer(max_epochs=3).fit(task, *sources)
    first = [label for batch in q.Loader(windows) for label in batch["mask"].ravel().tolist()]
    assert task.labels == first * 3


def task_with(ignore_index: Any = ..., **modules: torch.nn.Module) -> Counter:
    task = Counter(ignore_index)
    if ignore_index is ...:
        del task.ignore_index
    for name, module in modules.items():
        task.add_module(name, module)
    return task


@pytest.mark.parametrize(
    ("task", "options", "phrase"),
    [
        (task_with(), {}, "no `ignore_index`"),
        (task_with(None), {}, "no `ignore_index`"),
        (task_with(loss=torch.nn.CrossEntropyLoss()), {}, "no `ignore_index`"),
        (task_with(loss=torch.nn.MSELoss()), {}, "no `ignore_index`"),
        (task_with(-1, loss=torch.nn.BCEWithLogitsLoss()), {}, "BCEWithLogitsLoss"),
        (task_with(-1, metric=MulticlassAccuracy(3)), {}, "-1 and None"),
        (task_with(metric=MulticlassAccuracy(3)), {"ignore": 0}, "`ignore` is 0"),
    ],
)
def test_a_task_that_would_count_repeats_is_refused(
    grid: q.Sampler, task: Counter, options: Any, phrase: str
) -> None:
    loader = Loader(grid, cast=True, **options)
    for source in (DataModule(test=grid, **options), loader):
        with pytest.raises(q.ConfigError, match=phrase):
            quiet_trainer().test(task, source)
    assert len(list(loader)) == len(grid)


def test_the_ignore_value_may_come_from_a_metric_or_a_setting(
    parts: tuple[q.Split, list[int]], grid: q.Sampler
) -> None:
    by_metric = task_with(metric=MulticlassAccuracy(3, ignore_index=-1))
    for task, options in [(by_metric, {}), (task_with(), {"ignore": -1})]:
        quiet_trainer().test(task, DataModule(test=grid, **options), verbose=False)
        assert sorted(task.labels) == parts[1]


def test_a_task_needs_no_ignore_value_if_it_weighs_by_counted_or_nothing_repeats(
    parts: tuple[q.Split, list[int]], grid: q.Sampler
) -> None:
    task = task_with()
    quiet_trainer().test(task, DataModule(test=grid, evaluation={"counted": True}), verbose=False)
    assert sorted(task.labels) == parts[1]
    task = task_with()
    quiet_trainer().test(task, DataModule(test=q.GridSampler(parts[0].dataset, 20)), verbose=False)
    assert sorted(task.labels) == list(range(60 * 60))


def test_the_padding_of_a_ragged_batch_does_not_count(tmp_path: Path) -> None:
    for side in (5, 8):
        write_raster(tmp_path / f"image/{side}.tif", np.ones((2, side, side), np.uint8), 10 * side)
        write_raster(tmp_path / f"mask/{side}.tif", np.ones((1, side, side), np.uint8), 10 * side)
    module = DataModule(test=q.GridSampler(open_scenes(tmp_path), "all"), batch_size=2, ragged=True)
    with pytest.raises(q.ConfigError, match="ignore_index"):
        quiet_trainer().test(task_with(), module)
    task = Counter()
    quiet_trainer().test(task, module, verbose=False)
    assert task.labels == [1] * (25 + 64)


def test_training_on_padding_needs_an_ignore_value_too(grid: q.Sampler) -> None:
    with pytest.raises(q.ConfigError, match="pad=False"):
        quiet_trainer(max_epochs=1).fit(task_with(), DataModule(grid))


def test_a_distributed_sampler_that_repeats_samples_is_refused(grid: q.Sampler) -> None:
    dataset = Dataset(grid, cast=True)
    loader = DataLoader(dataset, sampler=DistributedSampler(dataset, len(grid) + 1, 0, False))
    with pytest.raises(q.ConfigError, match="DistributedSampler"):
        quiet_trainer().test(Counter(), loader)


def test_boxes_come_once_and_only_from_their_own_part(tmp_path: Path) -> None:
    squares = [((x, y, x + 6, y + 6), {}) for x in range(1, 54, 9) for y in range(1, 54, 9)]
    data = q.Dataset(
        image=q.Image(write_raster(tmp_path / "image.tif", np.ones((1, 60, 60), np.uint8))),
        trees=q.Boxes(write_boxes(tmp_path / "trees.geojson", squares)),
    )
    halves = [((0, 0, 13, 60), {"part": "test"}), ((13, 0, 60, 60), {"part": "train"})]
    part = q.Split.load(write_boxes(tmp_path / "parts.geojson", halves), data)["test"]
    wanted = np.zeros((60, 60), int)
    for (left, top, right, bottom), _ in squares:
        wanted[top:bottom, left : min(right, 13)] += 1

    boxed, shown = np.zeros((2, 60, 60), int)
    for batch in q.Loader(q.GridSampler(part, 16), once=True):
        _, y, x = batch["meta"][0].origin
        for left, top, right, bottom in batch["trees"][0].round().astype(int):
            boxed[y + top : y + bottom, x + left : x + right] += 1
        rows, columns = batch["image"][0, 0].nonzero()
        shown[y + rows, x + columns] += 1
    assert np.array_equal(boxed, wanted)
    assert (shown == (np.arange(60) < 13)).all()


def test_a_target_gets_whole_windows_alone(tmp_path: Path) -> None:
    plots = write_boxes(tmp_path / "plots.geojson", [((0, 0, 60, 60), {"height": 2.5})])
    data = q.Dataset(
        image=q.Image(write_raster(tmp_path / "image.tif", np.ones((1, 60, 60), np.uint8))),
        height=q.Target(plots, class_field="height"),
    )
    strips = [((0, 0, 40, 16), {"part": "test"}), ((0, 40, 60, 45), {"part": "test"})]
    part = q.Split.load(write_boxes(tmp_path / "parts.geojson", strips), data)["test"]
    with pytest.warns(q.QuadratWarning, match="no window reaches 300 of the 940 pixels"):
        grid = q.GridSampler(part, 16)
    ranks = [q.Loader(grid, 2, once=True, rank=rank, world_size=2) for rank in range(2)]
    heights = [[batch["height"].tolist() for batch in loader] for loader in ranks]
    assert heights == [[[2.5, 2.5]], [[2.5]]]
    with pytest.raises(q.ConfigError, match="batch_size"):
        q.Loader(grid, once=True, world_size=2)


def test_a_torchgeo_task_scores_the_pixels_of_the_part(parts: tuple[q.Split, list[int]]) -> None:
    tasks = pytest.importorskip("torchgeo.tasks")
    split, numbers = parts
    classes = {"mask": {number: number % 7 // 5 for number in range(60 * 60)}}
    module = DataModule(test=q.GridSampler(split["test"], 16), remap=classes)
    options = {"model": "fcn", "in_channels": 2, "num_classes": 2}
    with pytest.raises(q.ConfigError, match="ignore_index"):
        quiet_trainer().test(tasks.SemanticSegmentation(**options), module)

    task = tasks.SemanticSegmentation(**options, ignore_index=255)
    # With all scores alike, it answers class 0 everywhere.
    for parameter in task.parameters():
        torch.nn.init.zeros_(parameter)
    (scores,) = quiet_trainer().test(task, module, verbose=False)
    share = np.mean([classes["mask"][number] == 0 for number in numbers])
    assert scores["test_OverallAccuracy"] == pytest.approx(share, abs=1e-6)
    assert scores["test_loss"] == pytest.approx(math.log(2))
