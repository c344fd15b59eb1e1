"""What it costs to cut a map into jobs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from commands import Figures, ensure_workload
from referee import Referee
from report import at_most, markdown_table, number, target_table
from suites.write import OUTPUT, writing

WAYS: dict[str, dict[str, object]] = {
    "No jobs": {},
    "Default jobs": {"jobs": True},
    "Jobs of 4,096 pixels": {"job_size": 4096},
}


def run(referee: Referee) -> Iterator[str]:
    store = OUTPUT / "map.zarr"

    def predict(settings: dict[str, object], source: Path) -> Figures:
        call = partial(referee.torch.call, "quadrat_jobs:predict")
        return call(source=source, output=store, settings=settings)

    def plan(source: Path) -> Figures:
        return referee.plain.call("quadrat_jobs:plan", source=source, output=store)

    scenes = [ensure_workload("cog") / "image"]
    maps = {name: writing(scenes, partial(predict, each)) for name, each in WAYS.items()}
    seconds = {name: own["seconds"] for name, own in referee.in_turns("jobs", maps).items()}
    yield markdown_table(["`cog`", "Time (s)"], [[it, number(seconds[it])] for it in seconds])

    country = {"country": writing([ensure_workload("country") / "image"], plan)}
    planned = referee.in_turns("planning", country)["country"]
    yield f"1,000,000 km² at 1 m: {planned['windows']:,} windows in {planned['jobs']:,} jobs."
    yield target_table(
        [
            at_most("Default jobs ÷ no jobs", seconds["Default jobs"] / seconds["No jobs"], 1.1),
            at_most("Planning (s)", planned["seconds"], 10),
            at_most("Planning, peak memory (MiB)", planned["memory_mib"], 200),
        ]
    )
