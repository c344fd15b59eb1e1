"""The data module and plain loaders under a real trainer, in one rank."""

from pathlib import Path
from typing import Any

import pytest
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from torch.utils.data import DataLoader

import quadrat as q
from quadrat.lightning import DataModule
from quadrat.torch import Dataset, Loader
from support import corners
from training import Recorder, quiet_trainer


@pytest.mark.filterwarnings("error:Trying to infer the `batch_size`")
@pytest.mark.filterwarnings("error:You're resuming from a checkpoint")
@pytest.mark.parametrize(
    ("saving", "options"),
    [
        ({"every_n_train_steps": 1}, {}),
        ({"every_n_train_steps": 1}, {"limit_train_batches": 2}),
        ({"every_n_train_steps": 1}, {"reload_dataloaders_every_n_epochs": 1}),
        ({"save_on_train_epoch_end": True}, {"limit_train_batches": 2}),
        ({"save_on_train_epoch_end": False}, {}),
        ({"save_on_train_epoch_end": False}, {"val_check_interval": 1}),
    ],
)
@pytest.mark.parametrize("way", ["module", "loader"])
def test_every_checkpoint_resumes_with_the_next_batch(
    split: q.Split, sampler: q.Sampler, tmp_path: Path, saving: Any, options: Any, way: str
) -> None:
    val = q.RandomSampler(split["val"], 16, count=5, fixed=True)

    def fit(checkpoint: Path | None, **more: Any) -> list[Any]:
        model: Any = Recorder()
        module = DataModule(sampler, val, batch_size=16, flips=True) if way == "module" else None
        if way == "loader":
            model.train_dataloader = lambda: Loader(sampler, 16, cast=True, flips=True)
            model.val_dataloader = lambda: Loader(val, 16, cast=True)
        trainer = quiet_trainer(max_epochs=3, **options, **more)
        trainer.fit(model, datamodule=module, ckpt_path=checkpoint)
        return model.trained

    steps, reference = options.get("limit_train_batches", 3), q.Loader(sampler, 16, flips=True)
    expected = [corners([batch]) for _ in range(3) for batch in list(reference)[:steps]]
    assert (
        fit(None, callbacks=[ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **saving)])
        == expected
    )
    checkpoints = {int(path.stem.removeprefix("step=")): path for path in tmp_path.iterdir()}
    assert steps in checkpoints
    for step, path in sorted(checkpoints.items())[:-1]:
        assert fit(path) == expected[step:], step


def epochs(sampler: q.Sampler, *numbers: int) -> list[Any]:
    loader = q.Loader(sampler, len(sampler))
    return [loader.set_epoch(number) or corners(loader) for number in numbers]


def test_set_epoch_overrules_the_trainer(sampler: q.Sampler) -> None:
    model, loader = Recorder(), Loader(sampler, 48, cast=True)
    backwards = LambdaCallback(
        on_train_epoch_start=lambda trainer, _: loader.set_epoch(2 - trainer.current_epoch)
    )
    quiet_trainer(max_epochs=3, callbacks=[backwards], enable_checkpointing=False).fit(
        model, loader
    )
    assert model.trained == epochs(sampler, 2, 1, 0)


def test_a_data_module_starts_again_with_each_trainer(sampler: q.Sampler) -> None:
    model, module = Recorder(), DataModule(sampler, batch_size=48)
    for _ in range(2):
        quiet_trainer(max_epochs=2).fit(model, module)
    assert model.trained == epochs(sampler, 0, 1, 0, 1)


@pytest.mark.filterwarnings("ignore:.*does not have many workers")
@pytest.mark.parametrize("reloading", [0, 1])
def test_a_dataset_has_the_epoch_of_the_trainer(
    sampler: q.Sampler, tmp_path: Path, reloading: int
) -> None:
    def fit(checkpoint: Path | None, **more: Any) -> list[Any]:
        model: Any = Recorder()
        model.train_dataloader = lambda: DataLoader(Dataset(sampler, cast=True), 48)
        trainer = quiet_trainer(max_epochs=4, reload_dataloaders_every_n_epochs=reloading, **more)
        trainer.fit(model, ckpt_path=checkpoint)
        return model.trained

    saving = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    assert fit(None, callbacks=[saving]) == epochs(sampler, 0, 1, 2, 3)
    assert fit(tmp_path / "epoch=1.ckpt") == epochs(sampler, 2, 3)


def test_stages_share_a_budget_and_only_training_is_augmented(sampler: q.Sampler) -> None:
    module = DataModule(
        sampler, test=sampler, batch_size=48, memory="64MiB", flips=True, evaluation={"valid": True}
    )
    assert corners(module.train_dataloader()) == corners(q.Loader(sampler, flips=True))
    assert module.budget.bytes_read > 0
    assert module.test_dataloader().budget is module.budget
    assert corners(module.test_dataloader()) == corners(q.Loader(sampler))
    assert "image_valid" in module.test_dataloader().get(0, 0)
    with pytest.raises(q.ConfigError, match="predict"):
        module.predict_dataloader()
    model = Recorder()
    quiet_trainer(max_epochs=1).fit(model, datamodule=module)
    assert (len(model.trained), model.validated) == (1, [])
