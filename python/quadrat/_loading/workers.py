"""The threads or processes that run a user's transform."""

from __future__ import annotations

import os
import pickle
import random
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from typing import Any

from .._types import Sample, Transform
from ..errors import ConfigError, TransformError
from .samples import seed_of, transformed

# The transform of a worker process.
_own: list[Transform] = []


class Threads:
    """They suit a transform that releases the GIL, as NumPy, SciPy, OpenCV and PyTorch do."""

    def __init__(self, transform: Transform, count: int) -> None:
        self._transform = transform
        self._pool: Executor = ThreadPoolExecutor(count, "quadrat-transform")

    def begin(self, sample: Sample) -> Callable[[], Sample]:
        """Starts on a sample, and returns what waits for it."""
        return self._pool.submit(transformed, sample, self._transform).result

    def stop(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def join(self) -> None:
        self._pool.shutdown()


class Processes(Threads):
    """They suit one that holds the GIL, or that uses the global random generators."""

    def __init__(self, transform: Transform, count: int) -> None:
        from concurrent.futures import ProcessPoolExecutor

        self._pool = ProcessPoolExecutor(count, initializer=_start, initargs=(transform,))
        try:
            # It forks now, before the loader has threads.
            self._pool.submit(int).result()
        except (pickle.PicklingError, AttributeError, TypeError, BrokenExecutor) as error:
            self._pool.shutdown(wait=False)
            raise ConfigError(
                f"the transform cannot be sent to another process ({error}); define it at the top "
                "of a module, and start the script under `if __name__ == '__main__'`"
            ) from error

    def begin(self, sample: Sample) -> Callable[[], Sample]:
        future = self._pool.submit(_run, _packed(sample))

        def result() -> Sample:
            try:
                return dict(pickle.loads(future.result()))
            except BrokenExecutor as error:
                raise TransformError(
                    "a process that ran the transform has died, perhaps for lack of memory; lower "
                    "`transform_workers`, or set it to 0 to see the cause"
                ) from error

        return result

    def stop(self) -> None:
        # A pool that has been shut down without waiting can no longer be waited for.
        self._pool.shutdown(cancel_futures=True)


def _packed(sample: Sample) -> bytes:
    # The pickle of a tensor has all of the batch that it is a view of.
    own = {name: it.clone() if hasattr(it, "is_leaf") else it for name, it in sample.items()}
    return pickle.dumps(own, pickle.HIGHEST_PROTOCOL)


def _start(transform: Transform) -> None:
    import multiprocessing

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    _own[:] = [transform]


def _run(packed: bytes) -> bytes:
    import numpy as np

    sample = pickle.loads(packed)
    seed = seed_of(sample)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
    try:
        return _packed(transformed(sample, _own[0]))
    except Exception as error:
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            raise TransformError(f"the transform raised {error!r}") from error
        raise


def global_randomness() -> list[Any]:
    """The states of the generators that all threads share."""
    import numpy as np

    states = [random.getstate(), pickle.dumps(np.random.get_state())]  # noqa: NPY002
    torch = sys.modules.get("torch")
    return states + ([torch.get_rng_state().numpy().tobytes()] if torch else [])
