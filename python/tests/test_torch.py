"""Tensors, PyTorch's own DataLoader, and prediction, in one rank."""

import copy
import multiprocessing
import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, Subset
from torch.utils.data._utils.pin_memory import pin_memory

import quadrat as q
from quadrat.torch import Dataset, Loader, predict
from quadrat.torch._fingerprint import LEVELS
from support import coordinates, corners, read, write_boxes, write_raster

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def test_tensors_equal_the_arrays(sampler: q.Sampler) -> None:
    options: Any = {"batch_size": 8, "cast": True, "valid": True}
    tensors, arrays = list(Loader(sampler, **options)), list(q.Loader(sampler, **options))
    assert len(tensors) == 6
    for name, kind in [("image", torch.float32), ("mask", torch.int64), ("mask_valid", torch.bool)]:
        assert tensors[0][name].dtype == kind
        assert all(np.array_equal(a[name], b[name]) for a, b in zip(tensors, arrays, strict=True))


def test_a_transform_gets_tensors(sampler: q.Sampler) -> None:
    def mirror(sample: dict[str, Any], seed: int) -> dict[str, Any]:
        return {"image": sample["image"].flip(-1), "weight": 0.5}

    plain = next(iter(Loader(sampler, 4, cast=True)))
    batch = next(iter(Loader(sampler, 4, cast=True, transform=mirror)))
    assert torch.equal(batch["image"], plain["image"].flip(-1))
    assert batch["weight"].tolist() == [0.5] * 4


def test_meta_survives_pinning(sampler: q.Sampler, monkeypatch: pytest.MonkeyPatch) -> None:
    # Pinning itself needs a GPU; the walk through the batch does not.
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
    batch = next(iter(Loader(sampler, 4)))
    assert corners([pin_memory(batch)]) == corners([batch])


def test_the_batch_on_its_way_to_a_device_is_not_counted(sampler: q.Sampler) -> None:
    loader = Loader(sampler, 8, device="meta")
    batches = iter(loader)
    for step in range(6):
        assert (loader.state_dict()["consumed"], batches.remaining) == (8 * step, 6 - step)
        batch = next(batches)
        assert (batch["image"].device.type, batch["meta"][0].index) == ("meta", 8 * step)
    assert (list(batches), loader.state_dict()["consumed"]) == ([], 48)
    list(islice(loader, 2))
    loader.load_state_dict(loader.state_dict())
    assert [batch["meta"][0].index for batch in loader] == [16, 24, 32, 40]


def test_ranks_are_followed_when_they_appear(
    sampler: q.Sampler, monkeypatch: pytest.MonkeyPatch
) -> None:
    loader, reference = Loader(sampler, 4), q.Loader(sampler)
    loader.set_epoch(2)
    reference.set_epoch(2)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "3")
    assert corners(loader) == corners(reference)[1::3]
    assert len(Loader(sampler, 4, world_size=1)) == 12


@pytest.mark.parametrize(
    ("variables", "share"),
    [
        ({"SLURM_STEP_NUM_TASKS": "3", "SLURM_PROCID": "2"}, slice(2, None, 3)),
        ({"SLURM_PROCID": "0"}, slice(None)),
        ({"SLURM_STEP_NUM_TASKS": "3", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "1"}, slice(None)),
        (
            {"SLURM_STEP_NUM_TASKS": "3", "SLURM_PROCID": "0", "RANK": "1", "WORLD_SIZE": "6"},
            slice(1, None, 6),
        ),
    ],
    ids=["srun", "sbatch", "shell", "torchrun"],
)
def test_only_the_tasks_of_srun_are_ranks(
    sampler: q.Sampler, monkeypatch: pytest.MonkeyPatch, variables: dict[str, str], share: slice
) -> None:
    for name, value in {"SLURM_NTASKS": "3", **variables}.items():
        monkeypatch.setenv(name, value)
    assert corners(Loader(sampler, 4)) == corners(q.Loader(sampler))[share]


@pytest.mark.parametrize(
    "options",
    [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}],
    ids=["alone", "workers", "persistent"],
)
def test_each_pass_over_a_dataset_is_the_next_epoch(sampler: q.Sampler, options: Any) -> None:
    reference = q.Loader(sampler)
    epochs = [corners(reference) for _ in range(6)]
    dataset = Dataset(sampler)
    loader = DataLoader(dataset, 5, shuffle=True, **options)
    assert sorted(corners(loader)) == epochs[0]
    assert set(corners(islice(loader, 1))) < set(epochs[1])
    assert sorted(corners(loader)) == epochs[2]
    wrapped = DataLoader(Subset(ConcatDataset([dataset, dataset]), range(48, 60)), **options)
    assert (corners(wrapped), dataset.epoch) == (epochs[3][:12], 3)
    dataset.set_epoch(5)
    assert sorted(corners(loader)) == sorted(corners(loader)) == epochs[5]


def test_ranks_with_a_distributed_sampler_agree_on_the_epoch(sampler: q.Sampler) -> None:
    loaders = []
    for rank in range(3):
        dataset = Dataset(sampler)
        loaders.append(DataLoader(dataset, 4, sampler=DistributedSampler(dataset, 3, rank)))
    reference = q.Loader(sampler)
    for epoch in (0, 1, 7, 8):
        reference.set_epoch(epoch)
        if epoch == 7:
            for loader in loaders:
                loader.sampler.set_epoch(epoch)
        assert sorted(each for loader in loaders for each in corners(loader)) == corners(reference)


class WithBudget(Dataset):
    def __getitem__(self, index: int) -> dict[str, Any]:
        return {**super().__getitem__(index), "memory": self.budget.memory}


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_give_the_same_pixels_in_every_epoch(sampler: q.Sampler, method: str) -> None:
    context = multiprocessing.get_context(method)
    context.set_forkserver_preload(["quadrat.torch", "support"])
    reference = q.Loader(sampler, 6, flips=True)
    dataset = WithBudget(sampler, memory="64MiB", flips=True, cast=True)
    assert dataset[-1]["meta"].index == 47
    running = iter(q.Loader(q.RandomSampler(sampler.dataset, 16, count=10**6)))
    loader = DataLoader(
        dataset, 6, num_workers=4, multiprocessing_context=context, persistent_workers=True
    )
    for epoch in range(2):
        dataset.set_epoch(epoch)
        for batch, expected in zip(loader, reference, strict=True):
            assert np.array_equal(batch["image"], expected["image"])
            assert batch["meta"] == expected["meta"]
            assert batch["memory"].tolist() == [16 << 20] * 6
    assert next(running)["meta"][0].index == 0


def test_a_dataset_is_a_sequence_whose_copy_has_its_own_epoch(sampler: q.Sampler) -> None:
    dataset = Dataset(sampler)
    copied = copy.deepcopy(dataset)
    dataset.set_epoch(1)
    assert corners(DataLoader(copied, 8)) == corners(q.Loader(sampler))
    with pytest.raises(IndexError):
        dataset[48]


def test_an_error_in_a_worker_keeps_its_class(sampler: q.Sampler) -> None:
    with pytest.raises(q.BudgetError, match=r"(\d+)MiB") as raised:
        Dataset(sampler, memory=1)
    least = max(map(int, re.findall(r"(\d+)MiB", str(raised.value)))) << 20
    with pytest.raises(q.BudgetError, match="each of 4 workers"):
        list(DataLoader(Dataset(sampler, memory=least), num_workers=4))


def test_boxes_collate_as_lists(tmp_path: Path) -> None:
    data = q.Dataset(
        image=q.Image(write_raster(tmp_path / "image.tif", coordinates(64))),
        trees=q.Boxes(write_boxes(tmp_path / "trees.geojson", [((2, 4, 10, 12), {})])),
    )
    dataset = Dataset(q.GridSampler(data, 32))
    for loader in (DataLoader(dataset, 4, collate_fn=dataset.collate), Loader(dataset.sampler, 4)):
        batch = next(iter(loader))
        assert batch["image"].shape == (4, 2, 32, 32)
        assert [boxes.tolist() for boxes in batch["trees"]] == [[[2, 4, 10, 12]], [], [], []]
        assert batch["trees_classes"][0].dtype == torch.int64


def test_a_rerun_predicts_only_the_maps_that_are_missing(data: q.Dataset, tmp_path: Path) -> None:
    seen: list[int] = []
    model = torch.nn.Dropout()
    model.register_forward_hook(lambda _, inputs, outputs: seen.append(len(outputs)))
    maps = predict(model, data, tmp_path, size=100, overlap=22)
    assert (len(maps), sum(seen), model.training) == (4, 4 * 9 + len(LEVELS), True)
    maps[2].unlink()
    assert predict(model, data, tmp_path, size=100, overlap=22) == maps
    assert sum(seen) == 5 * 9 + 2 * len(LEVELS)
    for number, path in enumerate(sorted(maps)):
        assert np.array_equal(read(path), coordinates(column=number * 272))
    with pytest.warns(q.QuadratWarning, match="force"):
        predict(model, data, tmp_path, size=100, overlap=22)
    predict(lambda x: x.bfloat16() * 0, data, tmp_path, size=300, force=True, classes=True)
    assert not read(maps[0]).any()
    with pytest.raises(q.ConfigError, match="overlap"):
        predict(model, data, tmp_path, size=100, overlap=100)


def test_predicted_classes_are_not_blended_and_one_map_is_not_taken_for_finished(
    tmp_path: Path,
) -> None:
    data = q.Dataset(image=q.Image(write_raster(tmp_path / "a.tif", coordinates())))

    def classes(images: torch.Tensor) -> torch.Tensor:
        return (images[:, 1, :1, :1] > 0).long().expand(-1, 100, 100) * 10

    (made,) = predict(classes, data, tmp_path / "map.tif", size=100, overlap=40)
    assert np.unique(read(made)).tolist() == [0, 10]
    with pytest.raises(q.WriteError, match="force"):
        predict(classes, data, made, size=100)


def test_ranks_do_not_take_one_map_for_finished(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    data = q.Dataset(image=q.Image(write_raster(tmp_path / "a.tif", coordinates())))
    (made,) = predict(lambda x: x, data, tmp_path / "map.tif", size=256)
    monkeypatch.setattr("quadrat.torch._predict.rank_and_world_size", lambda: (0, 2))
    with pytest.raises(q.WriteError, match="force"):
        predict(lambda x: x, data, made, size=256)


def test_the_budget_that_predict_asks_for_is_enough(data: q.Dataset, tmp_path: Path) -> None:
    memory = "1MiB"
    # The loader refuses first, and the stitcher once it has seen an output.
    for _ in range(3):
        try:
            assert len(predict(lambda x: x, data, tmp_path, size=256, memory=memory)) == 4
            return
        except q.BudgetError as error:
            memory = re.findall(r"at least (\d+MiB)", str(error))[0]
    pytest.fail(f"{memory} is still too small")
