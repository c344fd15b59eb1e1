"""Drops an iterator, and then exits, while sign hooks run."""

import os
import sys
import threading
import time

import quadrat as q

is_signing = threading.Event()
is_slow = False


def sign(url: str) -> str:
    is_signing.set()
    end = time.monotonic() + is_slow
    while time.monotonic() < end:
        pass
    return f"{url}?token=0"


def open_data(url: str) -> q.Dataset:
    return q.Dataset(image=q.Image(url), remote=q.Remote(sign=sign))


loader = q.Loader(q.GridSampler(open_data(sys.argv[1]), 64))
is_slow = True
# A child has no signatures yet.
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
is_signing.clear()
batches = iter(loader)
is_signing.wait()
del batches
print("dropped")
is_signing.clear()
threading.Thread(target=open_data, args=[sys.argv[2]], daemon=True).start()
is_signing.wait()
