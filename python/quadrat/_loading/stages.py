"""What happens to a batch between the crate and the caller."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from .._types import Batch, Sample, Transform
from .._warn import warn
from .samples import Stack, joined, sample_of, transformed
from .workers import Processes, Threads, global_randomness

# A transform is watched on the calling thread for this many samples.
WATCHED = 8


class Device(Protocol):
    def pin(self, batch: Batch) -> None:
        """Prepares the crate's own arrays for the copy."""

    def send(self, batch: Batch) -> Batch:
        """Returns once the copy has ended."""

    def receive(self, batch: Batch) -> Batch:
        """Hands a batch that has arrived to the calling thread."""

    def close(self) -> None: ...


@dataclass
class Watch:
    """Whether a transform uses the global generators, with which threads would race."""

    transform: Transform
    seen: int = 0
    uses_globals: bool = False

    def run(self, sample: Sample) -> Sample:
        if self.seen >= WATCHED or self.uses_globals:
            return transformed(sample, self.transform)
        before = global_randomness()
        sample = transformed(sample, self.transform)
        self.seen += 1
        if global_randomness()[: len(before)] != before:
            self.uses_globals = True
            warn([
                "the transform uses a global random generator, which threads cannot share, so it "
                "runs on the calling thread; set `transform_processes`, or draw from "
                "`np.random.default_rng(seed)`"
            ])  # fmt: skip
        return sample


@dataclass
class Stages:
    """Those of one epoch."""

    convert: Callable[[Batch], Batch]
    stack: Stack
    watch: Watch | None
    workers: Threads | None
    device: Device | None
    format: Callable[[Batch], Batch] | None
    _process: int = field(default_factory=os.getpid)
    _closing: threading.RLock = field(default_factory=threading.RLock)

    def may_run_ahead(self) -> bool:
        if self.watch is None:
            return self.device is not None
        is_safe = self.watch.seen >= WATCHED and not self.watch.uses_globals
        return isinstance(self.workers, Processes) or (self.workers is not None and is_safe)

    def finish(self, batch: Batch) -> Batch:
        """Does all on the calling thread."""
        batch = self.convert(batch)
        if self.watch:
            run = self.watch.run if self.workers else self._run
            samples = [run(sample_of(batch, number)) for number in range(len(batch["meta"]))]
            batch = joined(batch, samples, self.stack)
        return self.receive(self._send(batch))

    def _run(self, sample: Sample) -> Sample:
        assert self.watch
        return transformed(sample, self.watch.transform)

    def _send(self, batch: Batch) -> Batch:
        return self.device.send(batch) if self.device else batch

    def begin(self, batch: Batch) -> Callable[[], Batch]:
        """Starts on a batch, and returns what completes it."""
        if self.device and not self.workers:
            self.device.pin(batch)
        batch = self.convert(batch)
        if not self.workers:
            return lambda: self._send(batch)
        count = len(batch["meta"])
        begun = [self.workers.begin(sample_of(batch, number)) for number in range(count)]
        return lambda: self._send(joined(batch, [result() for result in begun], self.stack))

    def receive(self, batch: Batch) -> Batch:
        batch = self.device.receive(batch) if self.device else batch
        return self.format(batch) if self.format else batch

    def stop(self) -> None:
        """Gives up the work that has not begun."""
        with self._closing:
            if self.workers:
                self.workers.stop()

    def close(self) -> None:
        """Frees all, once no batch is under way."""
        if self._process == os.getpid():
            with self._closing:
                self.stop()
                if self.workers:
                    self.workers.join()
                if self.device:
                    self.device.close()
