"""Ranks under torchrun, with gloo on loopback. One job of four serves most of these tests."""

import pickle
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import quadrat as q
from support import PROGRAMS, coordinates, corners, read, torchrun
from training import numbered_parts

RANKS, BATCH, COUNT = 4, 4, 204
STEPS = COUNT // (RANKS * BATCH)
Noted = list[dict[str, Any]]


@pytest.fixture(scope="module")
def train(data: q.Dataset) -> q.Sampler:
    return q.RandomSampler(data, 16, count=COUNT, seed=2, file_weights={"scene0": 9})


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("ranks")


@pytest.fixture(scope="module")
def ranks(data: q.Dataset, train: q.Sampler, folder: Path) -> Noted:
    alone = q.Loader(train, batch_size=7)
    list(islice(alone, 4))
    job = data, train, q.RandomSampler(data, 16, count=10, fixed=True), alone.state_dict()
    (folder / "job.pickle").write_bytes(pickle.dumps(job))
    torchrun(RANKS, PROGRAMS / "ranks.py", folder)
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(RANKS)]


@pytest.mark.parametrize("way", ["loop", "lightning"])
def test_ranks_share_the_whole_steps_of_one_process(
    ranks: Noted, train: q.Sampler, way: str
) -> None:
    assert [len(rank[way]) for rank in ranks] == [2 * STEPS] * RANKS
    alone, epochs = q.Loader(train), []
    for start in (0, STEPS):
        batches = [batch for rank in ranks for batch in rank[way][start : start + STEPS]]
        epochs.append(sorted(sample for batch in batches for sample in batch))
        assert epochs[-1] == corners(alone)[: STEPS * RANKS * BATCH]
    assert epochs[0] != epochs[1]
    in_first_scene = [column < 256 for epoch in epochs for _, _, column in epoch]
    assert np.mean(in_first_scene) == pytest.approx(9 / 12, abs=0.08)


def test_the_state_is_that_of_all_ranks(ranks: Noted) -> None:
    assert all(rank["state"] == ranks[0]["state"] for rank in ranks)
    assert (ranks[0]["state"]["epoch"], ranks[0]["state"]["consumed"]) == (2, 2 * RANKS * BATCH)


def test_ranks_resume_the_run_of_one_process(ranks: Noted, train: q.Sampler) -> None:
    resumed = sorted(sample for rank in ranks for sample in rank["resumed"])
    assert resumed == corners(q.Loader(train))[28:]


def test_each_validation_has_each_window_once(ranks: Noted) -> None:
    validated = [sample for rank in ranks for sample in rank["validated"]]
    assert sorted(validated) == sorted([(index, False) for index in range(10)] * 2)


def test_a_score_has_each_pixel_once_for_each_copy_of_the_model(tmp_path: Path) -> None:
    split, numbers = numbered_parts(tmp_path)
    grid = q.GridSampler(split["test"], 16)
    assert len(grid) == 7
    (tmp_path / "grid.pickle").write_bytes(pickle.dumps(grid))
    torchrun(2, PROGRAMS / "scoring_ranks.py", tmp_path)
    ranks = [pickle.loads((tmp_path / f"{rank}.pickle").read_bytes()) for rank in range(2)]
    for way in ("module", "loader"):
        for batch_size in (1, 2):
            (first, loss), (second, _) = (rank[way, batch_size] for rank in ranks)
            assert sorted(first + second) == numbers
            assert np.isfinite(loss)
        assert [sorted(rank[way, "one model"]) for rank in ranks] == [numbers] * 2


def test_ranks_share_the_scenes_to_predict(ranks: Noted, folder: Path) -> None:
    assert [sum(rank["predicted"]) for rank in ranks] == [4] * RANKS
    maps = [read(path) for path in sorted((folder / "maps").iterdir())]
    assert np.array_equal(maps, [coordinates(column=scene * 272) for scene in range(4)])
