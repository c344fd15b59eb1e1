"""One Zarr map from many workers."""

from __future__ import annotations

import os
from typing import Any

from .. import _core
from .._data.remote import Remote
from .._sampling.sampler import Sampler, core_of
from .._settings import counter, describe, given, to_json
from .._signals import unwinding_on_signals
from .._types import AnyPath, Size
from .stitcher import Stitcher, stitch_settings


class Jobs:
    """A Zarr map cut into jobs of whole shards, which any process may run, and may run again.

    Every process plans the same jobs, and they share nothing but the store. The map equals that of
    one `Stitcher`. It opens only once `finish` has returned `True`.

    Args:
        sampler: A `GridSampler`.
        output: A path or an `s3://` URL that ends in `.zarr`.
        job_size: The side of a job in pixels of the map, which is rounded up to whole shards. The
            default is 32 windows.
        date: Adds the map to the store's time axis as this date, after those that it has.
        remote: How to reach a store in a bucket.
        **stitch: The settings of a `Stitcher`, which must have `model_name` or `model_summary`.
            With `rank` and `world_size`, ranks take the jobs in turn.
    """

    def __init__(
        self,
        sampler: Sampler,
        output: AnyPath,
        *,
        job_size: Size | None = None,
        date: Any = None,
        remote: Remote | None = None,
        **stitch: Any,
    ) -> None:
        date = str(date) if isinstance(date, int) else date
        own = given({"job_size": job_size, "date": date, "remote": remote})
        settings, budget = stitch_settings(stitch)
        sign = getattr(remote, "sign", None)
        self._core = _core.Jobs(core_of(sampler), output, (to_json(own), settings), sign, budget)
        self._sampler, self._output = sampler, _core.redact(os.fspath(output))

    def __len__(self) -> int:
        return self._core.count()

    def remaining(self) -> list[int]:
        """The numbers of this rank's jobs that are not finished, or have lost a file."""
        return self._core.remaining()

    def stitcher(self, job: int) -> Stitcher:
        """A stitcher for one job. Load its `sampler`; finishing it puts the job into the store."""
        stitcher = Stitcher.__new__(Stitcher)
        stitcher._adopt(self._core.stitcher(counter("job", job)), self._sampler, self._output)
        return stitcher

    def finish(self) -> bool:
        """Builds the overviews and the metadata if all jobs are finished, and says if they are."""
        with unwinding_on_signals():
            return self._core.finish()

    def __repr__(self) -> str:
        return describe(self, self._sampler, self._output)
