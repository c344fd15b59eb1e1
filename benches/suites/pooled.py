"""What the pooled order saves in decoding, and what it costs a model."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from statistics import mean, stdev

from commands import ensure_workload
from quadrat_cli import Job, raster_job
from referee import Referee
from report import Row, markdown_table, number
from suites.volumes import crop_job

ORDERS = ("random", "pooled")
WORLD_SIZES = (1, 8)
WINDOWS_A_RANK = 3072


def decode_row(referee: Referee, workload: str, job: Job) -> Row:
    def decodes(order: str, ranks: int) -> str:
        share = job.sampled(order=order, count=WINDOWS_A_RANK * ranks)
        arguments = asdict(share.loaded(rank=0, world_size=ranks))
        count = partial(referee.plain.call, "quadrat_decodes:count_decodes", **arguments)
        figures = referee.once(f"{workload}, {order}, world size {ranks}", count)
        return number(figures["blocks"] / figures["windows"], 2)

    return [workload, *(decodes(order, ranks) for order in ORDERS for ranks in WORLD_SIZES)]


def spread(values: list[float], sign: str = "") -> str:
    return f"{mean(values):{sign}.3f} ± {stdev(values):.3f}"


def training_table(referee: Referee) -> str:
    images, masks = referee.settings.scene
    train = partial(referee.torch.call, "pooled_training:train", images=images, masks=masks)
    seeds = range(max(2, referee.settings.seeds))
    runs = {
        name: [referee.take(f"{name}, seed {n}", partial(train, seed=n, order=name)) for n in seeds]
        for name in ORDERS
    }

    def row(name: str) -> Row:
        if not all(runs[name] + runs["random"]):
            return [name, *["failed"] * 4]
        scores = [run["iou"] for run in runs[name]]
        gains = [ours - run["iou"] for ours, run in zip(scores, runs["random"], strict=True)]
        return [
            name,
            number(mean(run["neighbourhoods"] for run in runs[name]), 1),
            f"{number(min(scores), 3)} to {number(max(scores), 3)}",
            spread(scores),
            spread(gains, "+") if name != "random" else "",
        ]

    header = ["Order", "Neighbourhoods", "Range of IoU", "Mean ± deviation", "Less random's"]
    return markdown_table(header, map(row, runs))


def run(referee: Referee) -> Iterator[str]:
    jobs = {name: raster_job(ensure_workload(name)) for name in ("cog", "many")}
    jobs["crops"] = crop_job(ensure_workload("crops"))
    columns = [f"{order}, 1 rank of {ranks}" for order in ORDERS for ranks in WORLD_SIZES]
    yield markdown_table(
        ["Decodes a window", *columns], [decode_row(referee, *each) for each in jobs.items()]
    )
    yield training_table(referee)
