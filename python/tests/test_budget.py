"""Datasets, loaders, writers and stitchers that share one budget."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import quadrat as q
from support import coordinates, read, write_raster


def test_every_job_takes_a_budget_as_its_memory(tmp_path: Path) -> None:
    budget, source = q.Budget("64MiB"), tmp_path / "source.tif"
    values = read(write_raster(tmp_path / "a.tif", coordinates()))
    q.convert(tmp_path / "a.tif", source, memory=budget)
    data = q.Dataset(image=q.Image(source), memory=budget)
    assert data.config["memory"] == "64MiB"

    before = budget.blocks_decoded
    data.stats()
    decoded = budget.blocks_decoded
    assert decoded > before
    grid = q.GridSampler(data, 64)
    with q.Stitcher(grid, tmp_path / "map.tif", memory=budget) as stitcher:
        for batch in q.Loader(grid, 4, valid=True):
            stitcher.add(batch, batch["image"])
    assert budget.blocks_decoded == decoded, "the loader found the survey's blocks in the cache"
    assert np.array_equal(read(tmp_path / "map.tif"), values)
    assert q.Loader(grid, memory=budget).budget is budget
    assert pickle.loads(pickle.dumps(data)).config == data.config


def test_a_writer_holds_its_part_until_it_is_finished(tmp_path: Path) -> None:
    def writer(name: str, memory: q.Budget) -> q.Writer:
        return q.Writer(tmp_path / name, (600, 600), "f4", memory=memory)

    with pytest.raises(q.BudgetError) as refusal:
        writer("a.tif", q.Budget(1))
    budget = q.Budget(re.findall(r"at least (\d+MiB)", str(refusal.value))[0])
    with writer("a.tif", budget), pytest.raises(q.BudgetError, match="held by other work"):
        writer("b.tif", budget)
    writer("b.tif", budget).finish()


def test_a_failed_prediction_gives_its_part_back_although_its_error_is_kept(tmp_path: Path) -> None:
    pytest.importorskip("torch")
    image = q.Image(write_raster(tmp_path / "a.tif", coordinates()))
    data = q.Dataset(image=image, memory=q.Budget("64MiB"))
    with pytest.raises(KeyError) as kept:
        q.torch.predict(lambda _: {}["absent"], data, tmp_path / "map.tif", size=64)
    with pytest.raises(q.BudgetError) as refusal:
        q.Loader(q.RandomSampler(data, 64, count=10**6), 10**6)
    assert "held by other work" not in str(refusal.value)
    assert kept.tb is not None


def test_a_loader_takes_one_budget(sampler: q.Sampler) -> None:
    with pytest.raises(q.ConfigError, match="give one"):
        q.Loader(sampler, memory=q.Budget("8MiB"), budget=q.Budget("8MiB"))


@pytest.fixture(scope="module")
def tiled(tmp_path_factory):
    folder, tiles = tmp_path_factory.mktemp("tiled"), {"blockxsize": 512, "blockysize": 512}
    image = write_raster(folder / "image.tif", np.ones((4, 2048, 2048), np.uint16), **tiles)
    mask = write_raster(folder / "mask.tif", np.ones((1, 2048, 2048), np.uint8), **tiles)
    return q.Dataset(image=q.Image(image), mask=q.Mask(mask))


@pytest.mark.parametrize(
    ("batch", "size"), [(64, 256), (32, 512), (8, 1024), (64, 512), (256, 256)]
)
def test_the_default_budget_has_room_for_every_thread(tiled, batch, size):
    loader = q.Loader(q.RandomSampler(tiled, size, count=batch), batch, cast=True, threads=8)
    assert loader.warnings == []
    assert next(iter(loader))["image"].shape == (batch, 4, size, size)


def test_a_budget_that_was_set_stays_and_says_what_it_costs(tiled):
    sampler = q.RandomSampler(tiled, 512, count=320)
    with pytest.warns(UserWarning, match=r"room for \d+ of 32 threads; set memory to") as caught:
        loader = q.Loader(sampler, 32, cast=True, threads=32, memory="512MiB")
    assert loader.budget.memory == 512 << 20
    enough = re.search(r"to (\d+MiB)", str(caught[0].message))[1]
    assert q.Loader(sampler, 32, cast=True, threads=32, memory=enough).warnings == []
