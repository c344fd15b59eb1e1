"""Reads whole scans and stacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import quadrat as q


def samples(size: Any = "all", **layers: Any) -> list[q.Batch]:
    return list(q.Loader(q.GridSampler(q.Dataset(**layers), size), threads=1))


def whole(path: Any, **options: Any) -> NDArray[Any]:
    """The steps of a file, each with its bands first."""
    return np.concatenate([it["x"] for it in samples(x=q.Image(path, **options))])


def check_windows(path: Any, expected: NDArray[Any], size: Any, **options: Any) -> None:
    """Random windows equal those of `expected`, which has bands, z, y and x."""
    sampler = q.RandomSampler(q.Dataset(x=q.Image(path, **options)), size, count=6, seed=1)
    for batch in q.Loader(sampler, threads=2):
        box = (slice(at, at + n) for at, n in zip(batch["meta"][0].origin, size, strict=True))
        index: tuple[slice, ...] = (slice(None), *box)
        np.testing.assert_array_equal(batch["x"][0], expected[index])
