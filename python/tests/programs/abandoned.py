"""Abandons iterators, and prints the process's threads, descriptors and memory before and after."""

import gc
import io
import json
import sys
import time
from pathlib import Path

import numpy  # noqa: F401  Its threads must be there before any are counted.
from tqdm import tqdm

import quadrat as q


def usage() -> list[int]:
    own = Path("/proc/self")
    resident_pages = int((own / "statm").read_text().split()[1])
    return [*(len(list((own / name).iterdir())) for name in ("task", "fd")), resident_pages]


def abandon(times: int) -> list[int]:
    for _ in range(times):
        next(iter(loader))
        for _batch in tqdm(loader, file=io.StringIO()):
            break
    # A thread that was joined may be listed for a moment longer.
    deadline = time.monotonic() + 10
    while usage()[0] > idle_threads and time.monotonic() < deadline:
        time.sleep(0.001)
    return usage()


# Nothing may depend on the collector of cycles.
gc.disable()
tqdm.monitor_interval = 0
idle_threads = usage()[0]
data = q.Dataset(image=q.Image(sys.argv[1]))
loader = q.Loader(q.RandomSampler(data, 64, count=999), batch_size=4, memory="32MiB", threads=3)
print(json.dumps([abandon(50), abandon(1000)]))
