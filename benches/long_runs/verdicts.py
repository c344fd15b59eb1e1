"""Whether a run was flat, and the table that says so."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any

from long_runs.cases import OURS
from quadrat_cli import DEFAULT_BUDGET_MIB
from report import Row, markdown_table, memory_limit_mib, number
from suites.volumes import FLAT_MIB

# What `watch` returned, or an `error`.
Run = Mapping[str, Any]

# Flat means that the last quarter of a run lies no higher than the second, give or take the
# larger of this share and these amounts.
SLACK_SHARE = 0.05
SLACK = {"memory_mib": FLAT_MIB, "threads": 2, "descriptors": 4}
ADDED_LIMIT_MIB = memory_limit_mib(0, DEFAULT_BUDGET_MIB)


def quarter(run: Run, measure: str, which: int) -> Sequence[float]:
    readings = run["readings"]
    start, end = (readings["seconds"][-1] * edge / 4 for edge in (which - 1, which))
    pairs = zip(readings["seconds"], readings[measure], strict=True)
    return [value for second, value in pairs if start <= second <= end]


def level(run: Run, measure: str, which: int) -> float:
    """A quarter's peak, but the median of descriptors: a thread holds one just while it reads."""
    values = quarter(run, measure, which) or [0]
    return median(values) if measure == "descriptors" else max(values)


def has_risen(run: Run, measure: str) -> bool:
    early, late = (level(run, measure, which) for which in (2, 4))
    return late > early + max(SLACK[measure], SLACK_SHARE * early)


def fault(run: Run) -> str | None:
    """Why the run does not count as flat."""
    if "error" in run:
        return "failed"
    if run["is_capped"]:
        return f"stopped at the cap after {run['readings']['seconds'][-1]:.0f} s"
    if any(len(set(quarter(run, "work", which))) < 2 for which in (2, 4)):
        return "too little work to tell"
    risen = [measure.removesuffix("_mib") for measure in SLACK if has_risen(run, measure)]
    return f"{' and '.join(risen)} rose" if risen else None


def our_faults(cases: Mapping[str, Any]) -> Iterator[str]:
    for name, case in cases.items():
        for contender in OURS:
            run = case["runs"][contender]
            if why := fault(run):
                yield f"{name}, {contender}: {why}"
            elif run["peak_added_mib"] > ADDED_LIMIT_MIB:
                yield f"{name}, {contender}: it added more than {ADDED_LIMIT_MIB} MiB"


def cells(run: Run, unit: str) -> Row:
    why = fault(run)
    verdict = f"**no**: {why}" if why else "yes"
    if "error" in run:
        return [*[""] * (1 + len(SLACK)), verdict]
    levels = (
        " → ".join(number(level(run, measure, which), 0) for which in (2, 4)) for measure in SLACK
    )
    return [f"{number(run['readings']['work'][-1], 0)} {unit}", *levels, verdict]


def table(cases: Mapping[str, Any]) -> str:
    return markdown_table(
        ["Case", "Contender", "Work done", "Added memory (MiB)", "Threads", "Descriptors", "Flat"],
        [
            [name, contender, *cells(run, case["unit"])]
            for name, case in cases.items()
            for contender, run in case["runs"].items()
        ],
    )
