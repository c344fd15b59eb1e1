"""What the suites share: the settings, the fork servers, and the record of every measurement."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from commands import Figures, MeasurementError
from fork_server import ForkServer

Measurement = Callable[[], Figures]
# Times a loader for so many seconds.
Contender = Callable[[float], Figures]


@dataclass(frozen=True)
class Settings:
    """See `run.py --help`."""

    runs: int
    further_runs: int
    seconds: float
    trial_seconds: float
    memory_seconds: float
    workloads: Sequence[str]
    batches: int
    epochs: int
    write_files: int
    seeds: int
    scene: Sequence[str]


def medians(runs: Sequence[Figures]) -> Figures:
    """Of each figure over the runs that worked. A figure that none has is NaN."""
    runs = [run for run in runs if run]
    figures: Figures = defaultdict(lambda: math.nan, runs=len(runs))
    if runs:
        figures |= {name: median(run[name] for run in runs) for name in runs[0]}
        rates = [run.get("patches_per_s", math.nan) for run in runs]
        figures |= {"slowest": min(rates), "fastest": max(rates)}
    return figures


def python_loader(server: ForkServer, module: str, **arguments: object) -> Contender:
    return lambda seconds: server.call(
        "loader_timing:time_loader", loader=module, seconds=seconds, arguments=arguments
    )


class Referee:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.torch = ForkServer(["torch", "torchgeo.datasets", "torchgeo.samplers"])
        # Its children import what they need, so their resident memory is a plain program's.
        self.plain = ForkServer()
        self.records: list[dict[str, object]] = []
        self.failures: list[str] = []

    def close(self) -> None:
        self.torch.close()
        self.plain.close()

    def take(self, label: str, measurement: Measurement) -> Figures:
        """Its figures, or none if it failed."""
        started = time.perf_counter()
        try:
            figures = measurement()
        except MeasurementError as error:
            self.records.append({"label": label, "error": str(error)})
            self.failures.append(label)
            print(f"{label} FAILED: {error}", file=sys.stderr)
            return {}
        self.records.append({"label": label, **figures})
        rate = f"{figures['patches_per_s']:,.0f}/s " if "patches_per_s" in figures else ""
        print(f"{label}: {rate}({time.perf_counter() - started:.1f} s)", file=sys.stderr)
        return figures

    def once(self, label: str, measurement: Measurement) -> Figures:
        """As `take`, but a failed measurement has NaN for every figure."""
        return medians([self.take(label, measurement)])

    def in_turns(
        self, label: str, measurements: Mapping[str, Measurement], further: Sequence[str] = ()
    ) -> dict[str, Figures]:
        """Medians of each. They take turns, so that a slow spell of the machine falls on all."""
        runs: dict[str, list[Figures]] = {name: [] for name in measurements}
        for run in range(self.settings.runs):
            for name, measurement in measurements.items():
                if name not in further or run < self.settings.further_runs:
                    runs[name].append(self.take(f"{label}, {name}, run {run + 1}", measurement))
        return {name: medians(each) for name, each in runs.items() if each}

    def timed(self, contender: Contender, prepare: Callable[[], None]) -> Measurement:
        def measurement() -> Figures:
            prepare()
            return contender(self.settings.seconds)

        return measurement

    def race(
        self, label: str, contenders: Mapping[str, Contender], prepare: Callable[[], None]
    ) -> dict[str, Figures]:
        """Times loaders in turns, with `prepare` before each run."""
        timed = {name: self.timed(each, prepare) for name, each in contenders.items()}
        return self.in_turns(label, timed)

    def fastest(self, label: str, contenders: Mapping[str, Contender]) -> str:
        """The name of the best in a short trial of each."""

        def trial(name: str) -> float:
            seconds = self.settings.trial_seconds
            figures = self.take(f"{label}, {name}, trial", lambda: contenders[name](seconds))
            return figures.get("patches_per_s", 0)

        return max(contenders, key=trial)
