"""One map from many workers, judged by the map of one process as xarray reads it."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn.functional import avg_pool2d

import quadrat as q
from programs.predict_jobs import SETTINGS, Model
from support import PROGRAMS, python, read, torchrun, write_raster

PROGRAM = PROGRAMS / "predict_jobs.py"
VALUES = np.random.default_rng(0).random((2, 150, 203), np.float32)


def opened(store, group=None):
    return xr.open_zarr(store, group=group, consolidated=False, chunks=None)["data"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    values = VALUES.copy()
    values[:, :70, 60:140] = np.nan
    return write_raster(tmp_path_factory.mktemp("in") / "a.tif", values, nodata=np.nan)


@pytest.fixture(scope="module")
def image(source):
    return q.Dataset(image=q.Image(source))


@pytest.fixture(scope="module")
def alone(image, tmp_path_factory):
    store = tmp_path_factory.mktemp("alone") / "map.zarr"
    q.torch.predict(Model(), image, store, **SETTINGS)
    return opened(store)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (Model(), {}),
        (Model(), {"classes": True}),
        (Model(), {"blend": "crop", "job_size": (32, 96)}),
        (lambda images: (images[:, 0] * 9).to(torch.int16), {}),
        (lambda images: avg_pool2d(images, 4), {"output_scale": 0.25, "int8": 1, "job_size": 16}),
        (torch.nn.Upsample(scale_factor=2), {"output_scale": 2, "job_size": 160}),
    ],
)
def test_jobs_give_the_map_and_the_overviews_of_one_process(image, tmp_path, model, settings):
    settings = (
        SETTINGS | {"job_size": 64, "write": q.WriteOptions(block=16, overviews=2)} | settings
    )
    q.torch.predict(model, image, tmp_path / "jobs.zarr", **settings)
    q.torch.predict(model, image, tmp_path / "one.zarr", **settings | {"job_size": None})
    for level in (None, "1", "2"):
        made, expected = (opened(tmp_path / name, level) for name in ("jobs.zarr", "one.zarr"))
        xr.testing.assert_equal(made, expected)
    assert zarr.open_array(tmp_path / "jobs.zarr/data").shards


def test_jobs_make_a_volume(tmp_path):
    values = np.random.default_rng(1).random((40, 50, 70), np.float32)
    zarr.create_array(tmp_path / "in.zarr", data=values, dimension_names=list("zyx"))
    data, store = q.Dataset(image=q.Image(tmp_path / "in.zarr")), tmp_path / "out.zarr"
    q.torch.predict(torch.clone, data, store, size=24, overlap=4, job_size=32)
    assert_array_equal(zarr.open_group(store)["0"], values)
    assert_allclose(
        zarr.open_group(store)["1"], values.reshape(20, 2, 25, 2, 35, 2).mean((1, 3, 5)), 1e-5
    )


def test_a_kill_loses_no_finished_job(source, image, alone, tmp_path):
    store, model = tmp_path / "map.zarr", Model()
    python(PROGRAM, source, store, 25, status=-9)
    with pytest.raises(FileNotFoundError):
        opened(store)
    with pytest.raises(q.Error):
        q.Dataset(image=q.Image(store))
    markers = {path: path.stat().st_mtime_ns for path in store.glob("data/jobs/0/[0-9]*.json")}
    assert len(markers) == 5
    q.torch.predict(model, image, store, job_size=64, **SETTINGS)
    assert markers == {path: path.stat().st_mtime_ns for path in markers}
    xr.testing.assert_equal(opened(store), alone)
    assert [path.name for path in tmp_path.iterdir()] == ["map.zarr"]


def test_ranks_of_torchrun_share_the_jobs(source, alone, tmp_path):
    torchrun(2, PROGRAM, source, tmp_path / "map.zarr")
    assert_allclose(opened(tmp_path / "map.zarr"), alone, atol=1e-6)


def test_tasks_of_a_slurm_array_share_the_jobs(image, alone, tmp_path, monkeypatch):
    store, export = tmp_path / "map.zarr", tmp_path / "map.tif"
    for name, value in {"MIN": 1, "MAX": 3, "COUNT": 3}.items():
        monkeypatch.setenv(f"SLURM_ARRAY_TASK_{name}", str(value))
    for task in "312":
        assert not (store / "zarr.json").exists()
        assert not export.exists()
        monkeypatch.setenv("SLURM_ARRAY_TASK_ID", task)
        q.torch.predict(Model(), image, store, jobs=True, job_size=64, export=export, **SETTINGS)
    assert_array_equal(read(export), alone)


def run(jobs, job):
    with jobs.stitcher(job) as stitcher:
        for batch in q.Loader(stitcher.sampler, 4, cast=True, valid=True):
            stitcher.add(batch, batch["image"])


def test_a_lost_shard_is_no_nodata(image, source, tmp_path):
    store = tmp_path / "map.zarr"
    jobs = q.Jobs(q.GridSampler(image, 32), store, job_size=64, model_name="copy")
    assert jobs.remaining() == list(range(12))
    for job in jobs.remaining():
        assert not jobs.finish()
        run(jobs, job)
    (store / "data/c/0/1/2").unlink()
    with pytest.raises(q.WriteError, match="lost files of the jobs 6"):
        jobs.finish()
    assert jobs.remaining() == [6]
    run(jobs, 6)
    run(jobs, 0)
    assert jobs.finish()
    assert_array_equal(opened(store), read(source))


def test_dates_are_added_to_a_store(image, source, tmp_path):
    store = tmp_path / "map.zarr"

    def add(date, model, **settings):
        write = q.WriteOptions(block=32)
        q.torch.predict(
            model, image, store, size=48, job_size=64, date=date, write=write, **settings
        )

    for date, factor in [(2021, 1), ("2022-06-01", 2), (2021, 1)]:
        add(date, lambda images, factor=factor: images * factor)
    made = opened(store)
    assert_array_equal(made.time, np.array(["2021", "2022-06-01"], "M8[s]"))
    assert_array_equal(made, [read(source), 2 * read(source)])
    assert_array_equal(opened(store, "1")[1], 2 * opened(store, "1")[0])
    assert opened(store, "1")[1].notnull().any()
    batch = next(iter(q.Loader(q.GridSampler(q.Dataset(a=q.Image(store / "data", dates=2)), 32))))
    assert_array_equal(batch["a"][0], made[..., :32, :32])

    for date, settings, cause in [
        ("2021-05", {}, "add only dates after"),
        (None, {}, "give a `date`"),
        (2023, {"classes": True}, "stored in another way"),
        (2023, {"force": True}, "other dates"),
    ]:
        with pytest.raises(q.Error, match=cause):
            add(date, torch.clone, **settings)
    with pytest.raises(q.ConfigError, match="1 bands of float32, but earlier ones had 2"):
        add(2023, lambda images: images[:, :1])
    xr.testing.assert_equal(opened(store), made)


def test_jobs_of_another_run_are_never_mixed_in(image, alone, tmp_path):
    store, settings = tmp_path / "map.zarr", SETTINGS | {"job_size": 64}
    q.torch.predict(torch.clone, image, store, **settings)
    for changed, cause in [
        ({"model_name": "other"}, "by another model"),
        ({"overlap": 8}, "with other settings"),
        ({"job_size": 192}, "another `job_size`"),
    ]:
        with pytest.raises(q.WriteError, match=cause):
            q.torch.predict(Model(), image, store, **settings | changed)
    q.torch.predict(Model(), image, store, force=True, **settings)
    xr.testing.assert_equal(opened(store), alone)
    shutil.rmtree(store / "data/jobs")
    with pytest.raises(q.WriteError, match="not made by jobs"):
        q.torch.predict(Model(), image, store, **settings)


def test_ray_survives_a_killed_actor_and_reads_the_samples_of_the_seed(
    source, image, alone, tmp_path
):
    # Without this file, Ray asks the metadata addresses of the clouds where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    on_loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    python(PROGRAMS / "on_ray.py", source, tmp_path, HOME=str(tmp_path), **on_loopback)
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("loaded-*"))) in (2, 3)
    assert_allclose(opened(tmp_path / "map.zarr"), alone, atol=1e-6)

    rows = sorted(pickle.loads((tmp_path / "rows").read_bytes()), key=lambda row: row["index"])
    loader = q.Loader(q.RandomSampler(image, 16, count=150, seed=4), flips=True)
    assert [row["index"] for row in rows] == list(range(150))
    for row in rows:
        sample = loader.get(2, row["index"])
        assert_array_equal(row["image"], sample["image"])
        assert tuple(row["transform"]) == sample["meta"].transform


def test_a_run_that_finishes_no_job_changes_nothing(image, source, tmp_path):
    def run(model, name, **settings):
        return opened(q.torch.predict(model, image, tmp_path / name, size=48, **settings)[0])

    run(torch.clone, "map.zarr", jobs=True)
    with pytest.raises(q.DataError, match="NaN"):
        run(lambda x: x * torch.nan, "map.zarr", jobs=True, force=True, model_name="bad")
    assert_array_equal(opened(tmp_path / "map.zarr"), read(source))

    run(torch.clone, "years.zarr", date=2020)
    with pytest.raises(q.ConfigError, match="use one model"):
        run(lambda x: x[:, :1], "years.zarr", date=2021)
    assert_array_equal(run(torch.clone, "years.zarr", date=2021), [read(source)] * 2)


def test_an_unfinished_date_can_be_given_up(image, source, tmp_path):
    def jobs(date, name):
        grid = q.GridSampler(image, 32)
        return q.Jobs(grid, tmp_path / "map.zarr", job_size=128, date=date, model_name=name)

    def run_all(jobs):
        for job in jobs.remaining():
            run(jobs, job)
        assert jobs.finish()

    run_all(jobs(2020, "right"))
    run(jobs(2021, "wrong"), 0)
    for folder in ("data/jobs", "data/c"):
        with pytest.raises(q.WriteError, match="delete the folders `1` in its data/jobs, data/c"):
            jobs(2021, "right")
        shutil.rmtree(tmp_path / "map.zarr" / folder / "1")
    run_all(jobs(2021, "right"))
    assert_array_equal(opened(tmp_path / "map.zarr"), [read(source)] * 2)


def test_workers_may_take_the_last_step_at_once(image, source, tmp_path):
    settings = {"job_size": 64, "model_name": "copy", "write": q.WriteOptions(block=16)}
    workers = [q.Jobs(q.GridSampler(image, 32), tmp_path / "a.zarr", **settings) for _ in range(4)]
    for job in workers[0].remaining():
        run(workers[job % 4], job)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(q.Jobs.finish, workers))
    assert_array_equal(opened(tmp_path / "a.zarr"), read(source))
