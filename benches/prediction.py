"""Time `predict` on one scene, with a model that costs nothing."""

import time

import torch

import quadrat
import quadrat.torch
from commands import Figures

SIZE, OVERLAP, CLASSES, BATCH_SIZE = 512, 64, 8, 8


def time_predict(scene: str, output: str) -> Figures:
    torch.set_num_threads(1)
    # Smooth scores give patches of classes, as a real model does.
    coarse = torch.rand(BATCH_SIZE, CLASSES, 8, 8, generator=torch.manual_seed(0))
    scores = torch.nn.functional.interpolate(coarse, SIZE, mode="bilinear")
    data = quadrat.Dataset(image=quadrat.Image(scene))
    clocks = time.perf_counter, time.process_time, time.thread_time
    started = [clock() for clock in clocks]
    quadrat.torch.predict(
        lambda images: scores[: len(images)],
        data,
        output,
        size=SIZE,
        overlap=OVERLAP,
        batch_size=BATCH_SIZE,
        classes=True,
        force=True,
        progress=False,
    )
    seconds, in_all, calling = (clock() - at for clock, at in zip(clocks, started, strict=True))
    return {"seconds": seconds, "cpu_seconds": in_all, "calling_share": calling / in_all}
