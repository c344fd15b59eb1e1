"""Objects that go to another process."""

import copy
import multiprocessing
import os
import pickle
from pathlib import Path
from typing import Any

import pytest

import quadrat as q
from support import corners


def run_elsewhere(pickled: bytes) -> tuple[Any, ...]:
    os.chdir("/")
    (loader, split), (again, _) = pickle.loads(pickled), pickle.loads(pickled)
    is_indexed_once = (
        again.sampler is loader.sampler
        and split.dataset is again.sampler.dataset._source[0].dataset
    )
    return is_indexed_once, corners(loader), str(split)


def test_a_loader_goes_on_in_another_process_and_folder(
    scenes: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(scenes)
    data = q.Dataset(image=q.Image("image/*.tif"))
    split = q.split.grid_cells(data, cell_size="64px", buffer="20m")
    sampler = q.RandomSampler(split["train"], 16, count=20)
    loader = q.Loader(sampler, 4, normalize=data.stats(), budget=q.Budget("32MiB"), flips=True)
    loader.set_epoch(3)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        results = pool.apply(run_elsewhere, [pickle.dumps((loader, split))])
    assert results == (True, corners(loader), str(split))
    assert len(results[1]) == 16


def test_a_copy_of_a_loader_runs_the_epoch_that_the_original_would(sampler: q.Sampler) -> None:
    loader = q.Loader(sampler, 4)
    next(iter(loader))
    copied = copy.deepcopy(loader)
    assert copied.sampler is sampler
    assert corners(copied) == corners(loader)


def test_results_pickle(split: q.Split, sampler: q.Sampler) -> None:
    meta = next(iter(q.Loader(sampler, 4)))["meta"]
    for result in (meta, meta[0], split.summary(), split["val"].stats(), split.audit()):
        restored = pickle.loads(pickle.dumps(result))
        assert (restored, str(restored)) == (result, str(result))
    assert restored.to_png() == split.audit().to_png()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("_dataset", "Dataset"),
        ("_split", "Split"),
        ("_stats", "Stats"),
        ("_grid_sampler", "GridSampler"),
        ("_random_sampler", "RandomSampler"),
        ("_loader", "Loader"),
        ("_meta", "BatchMeta"),
        ("_write_options", "WriteOptions"),
    ],
)
def test_a_pickle_of_the_first_release_finds_its_classes(module: str, name: str) -> None:
    assert pickle.loads(f"cquadrat.{module}\n{name}\n.".encode()) is getattr(q, name)
