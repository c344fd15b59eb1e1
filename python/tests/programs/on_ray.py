"""Predicts and reads on a Ray cluster of its own, and kills an actor in the middle of a job."""

import os
import pickle
import signal
import sys
from pathlib import Path

import ray
import torch
from predict_jobs import SETTINGS

import quadrat as q

source, folder = sys.argv[1], Path(sys.argv[2])


def make_model():
    torch.manual_seed(0)
    convolution, calls = torch.nn.Conv2d(2, 3, 5, padding=2), []
    (folder / f"loaded-{os.getpid()}").touch(exist_ok=False)

    def model(images):
        calls.append(None)
        if len(calls) == 7 and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return convolution(images)

    return model


ray.init(
    "local",
    num_cpus=2,
    num_gpus=0,
    include_dashboard=False,
    object_store_memory=200 << 20,
    _node_ip_address="127.0.0.1",
)
data = q.Dataset(image=q.Image(source))
q.ray.predict(make_model, data, folder / "map.zarr", job_size=64, force=True, **SETTINGS)
sampler = q.RandomSampler(data, 16, count=150, seed=4)
rows = q.ray.read(sampler, epoch=2, batch_size=2, flips=True).take_all()
(folder / "rows").write_bytes(pickle.dumps(rows))
ray.shutdown()
