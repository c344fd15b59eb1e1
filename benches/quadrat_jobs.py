"""Time one Zarr map with and without jobs, and the planning of a country's."""

import time

import quadrat as q
from commands import Figures
from resident import resident_mib

SIZE, OVERLAP, CLASSES = 512, 64, 8


def predict(source: str, output: str, settings: dict[str, object]) -> Figures:
    """The model is one convolution of a pixel, so that little hides the bookkeeping."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = torch.nn.Conv2d(4, CLASSES, 1)
    data = q.Dataset(image=q.Image(source))
    started = time.perf_counter()
    q.torch.predict(
        model,
        data,
        output,
        size=SIZE,
        overlap=OVERLAP,
        classes=True,
        write=q.WriteOptions(shard=4096, overviews=6),
        progress=False,
        **settings,  # type: ignore[arg-type]
    )
    return {"seconds": time.perf_counter() - started}


def plan(source: str, output: str) -> Figures:
    """All that a worker does before its first window, from opening the files on."""
    started = time.perf_counter()
    sampler = q.GridSampler(q.Dataset(image=q.Image(source)), SIZE, stride=SIZE - OVERLAP)
    jobs = q.Jobs(sampler, output, model_name="any", classes=True)
    remaining = jobs.remaining()
    with_windows = jobs.stitcher(remaining[len(remaining) // 2]).sampler
    assert with_windows is not None
    seconds = time.perf_counter() - started
    counts = {"jobs": len(remaining), "windows": len(sampler)}
    return {"seconds": seconds, "memory_mib": resident_mib(peak=True), **counts}
