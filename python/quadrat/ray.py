"""Predictions and samples on a Ray cluster. It needs the extra `quadrat[ray]`."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import ray

from ._data.dataset import Dataset
from ._loading.loader import Loader
from ._sampling.sampler import Sampler
from ._settings import counter
from ._types import AnyPath, Batch
from .errors import ConfigError, WriteError

if TYPE_CHECKING:
    from .torch._jobs import JobRunner

__all__ = ["predict", "read"]

RESTARTS = 3
BATCHES_IN_A_TASK = 32


def predict(
    make_model: Callable[[], Callable[..., Any]],
    dataset: Dataset,
    output: AnyPath,
    *,
    workers: int | None = None,
    actor_options: Mapping[str, Any] | None = None,
    **settings: Any,
) -> list[Any]:
    """Runs the jobs of one Zarr map on a pool of actors, and returns the paths of what it made.

    An actor that dies is started again, up to three times, and so is its job. A rerun does only
    the jobs that remain. Every node must see the data and the output at the same paths.

    Args:
        make_model: Each actor calls it once, and moves a module to its GPU. It must give all of
            them the same weights.
        output: A path on a shared disk, or an `s3://` URL, that ends in `.zarr`.
        workers: The number of actors; by default one for each GPU, or else for each core.
        actor_options: What Ray gives each, such as `{"num_gpus": 0.5, "num_cpus": 4}`.
        **settings: Those of `quadrat.torch.predict`. `memory` is for each actor.
    """
    from .torch import _predict, _prediction

    bound = inspect.signature(_predict.predict).bind(None, None, None, **settings)
    bound.apply_defaults()
    settings = dict(bound.arguments)
    export = settings["export"]
    exports = [export] if isinstance(export, str | os.PathLike) else export
    settings["export"] = [Path(path).absolute() for path in exports]
    output = output if "://" in str(output) else Path(output).absolute()
    if not ray.is_initialized():
        ray.init()
    count, options = _resources(workers, actor_options or {})
    actor: Any = ray.remote(_Worker).options(**options)
    actors = [actor.remote(make_model, dataset, output, settings) for _ in range(count)]
    try:
        # An actor gets a job once it has answered, so none waits for one that has no room yet.
        pending = {actor.is_ready.remote(): actor for actor in actors}
        first = pending[ray.wait(list(pending))[0][0]]
        remaining: list[int] = ray.get(first.plan.remote())
        done = _run(pending, remaining)
        if settings["progress"]:
            done = iter(_prediction.with_bar(done, len(remaining), "job"))
        for actor in done:
            first = actor
        paths: list[Any] = ray.get(first.finish.remote())
        return paths
    finally:
        for actor in actors:
            ray.kill(actor)


def _resources(workers: int | None, given: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    gpus = given.get("num_gpus", int(any(node.get("GPU") for node in nodes)))
    cores = [node.get("CPU", 0) * gpus / node["GPU"] for node in nodes if gpus and node.get("GPU")]
    cpus = given.get("num_cpus", max(1, int(min(cores, default=1))))
    needs = [(name, need) for name, need in (("GPU", gpus), ("CPU", cpus)) if need]
    room = sum(min((node.get(it, 0) // need for it, need in needs), default=1) for node in nodes)
    if workers is None and room == 0:
        raise ConfigError(
            f"no node of the cluster has {cpus} cores and {gpus} GPUs; change `actor_options`, or "
            "set `workers` if the cluster will grow"
        )
    count = int(room) if workers is None else counter("workers", workers)
    if count == 0:
        raise ConfigError("workers is 0; use at least 1")
    restarts = {"max_restarts": RESTARTS, "max_task_retries": RESTARTS}
    return count, {"num_cpus": cpus, "num_gpus": gpus, **restarts, **given}


def _run(pending: dict[Any, Any], jobs: list[int]) -> Iterator[Any]:
    """Gives each actor its next job as it answers, and yields it whenever it has finished one."""
    waiting, running = jobs[::-1], set[Any]()
    while waiting or running:
        (answer,), _ = ray.wait(list(pending))
        ray.get(answer)
        actor = pending.pop(answer)
        if waiting:
            call = actor.run.remote(waiting.pop())
            pending[call] = actor
            running.add(call)
        if answer in running:
            running.remove(answer)
            yield actor


class _Worker:
    def __init__(
        self, make_model: Callable[[], Any], dataset: Dataset, output: str, settings: dict[str, Any]
    ) -> None:
        self._given = make_model, dataset, output, settings
        self._runner: JobRunner | None = None

    def is_ready(self) -> None:
        pass

    def _start(self, force: bool = False) -> JobRunner:
        import torch

        from .torch._jobs import JobRunner
        from .torch._prediction import Prediction

        if self._runner is None:
            make_model, dataset, output, settings = self._given
            resources = ray.get_runtime_context().get_assigned_resources()  # type: ignore[no-untyped-call]
            model = make_model()
            if resources.get("GPU") and isinstance(model, torch.nn.Module):
                model.to(settings["device"] or "cuda")
            threads = settings["threads"] or max(1, int(resources.get("CPU", 1)))
            prediction = Prediction(model, dataset, settings | {"threads": threads})
            identity = prediction.identity()
            self._runner = JobRunner(prediction, output, identity, (0, 1), may_replace=force)
        return self._runner

    def plan(self) -> list[int]:
        """Only the first actor may replace an earlier store, before any other has started."""
        runner = self._start(force=True)
        jobs = runner.jobs.remaining()
        if self._given[-1]["force"]:
            # That takes a finished job.
            runner.run(jobs.pop(0))
        return jobs

    def run(self, job: int) -> None:
        self._start().run(job)

    def finish(self) -> list[Any]:
        runner = self._start()
        if not runner.finish():
            raise WriteError(
                f"{runner.paths[0]}: lacks jobs that other nodes have finished; write to a shared "
                "disk or a bucket"
            )
        return runner.paths


def read(sampler: Sampler, *, epoch: int = 0, batch_size: int = 16, **settings: Any) -> Any:
    """One epoch of a sampler as a `ray.data.Dataset`, with a row for each sample.

    A row has the arrays that a `Loader` gives for that sample, and the `index`, `source`, `time`,
    `crs`, `transform`, `origin` and any `id` of its `meta`. Rows keep their order only under
    Ray's `preserve_order`.

    Args:
        epoch: The epoch whose samples are read.
        batch_size: The samples in a block of Ray's.
        **settings: Those of `quadrat.Loader`. Each task has its own `memory`, and one thread.
    """
    if taken := {"rank", "world_size", "drop_last"} & settings.keys():
        raise ConfigError(f"Ray shares out all samples itself; drop `{taken.pop()}`")
    settings = {"threads": 1, **settings, "drop_last": False, "world_size": 1}
    state = Loader(sampler, batch_size, **settings).state_dict()
    state["epoch"] = counter("epoch", epoch)
    samples = BATCHES_IN_A_TASK * batch_size

    def read_samples(tasks: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        loader = Loader(sampler, batch_size, **settings)
        for task in tasks["id"].tolist():
            loader.load_state_dict(state | {"consumed": task * samples})
            with closing(iter(loader)) as batches:
                for _, batch in zip(range(BATCHES_IN_A_TASK), batches, strict=False):
                    yield _columns(batch)

    count = -(-len(sampler) // samples)
    return ray.data.range(count, override_num_blocks=count).map_batches(
        read_samples,
        batch_size=None,
    )


def _columns(batch: Batch) -> dict[str, Any]:
    meta = batch.pop("meta")
    names = ["index", "source", "time", "crs", "transform", "origin"]
    columns = {name: np.array(meta[name]) for name in names + ["id"] * (meta[0].id is not None)}
    if taken := columns.keys() & batch.keys():
        raise ConfigError(
            f"the layer `{taken.pop()}` has the name of a column of `meta`; rename it"
        )
    for name, values in batch.items():
        columns[name] = values
        if isinstance(values, list):
            # Each sample has its own number of boxes.
            columns[name] = np.fromiter(values, object, len(values))
    return columns
