"""One of two ranks under torchrun, which test a task. It saves the labels that it was given."""

import pickle
import sys
from pathlib import Path
from typing import Any

import torch.distributed as dist
from lightning.pytorch.strategies import ModelParallelStrategy

import quadrat as q
from quadrat.lightning import DataModule
from training import Counter, quiet_trainer

folder = Path(sys.argv[1])
grid = pickle.loads((folder / "grid.pickle").read_bytes())
noted: dict[Any, Any] = {}


class Sharded(Counter):
    def configure_model(self) -> None:
        pass


for batch_size in (1, 2):
    for way, source in [
        ("module", DataModule(test=grid, batch_size=batch_size)),
        ("loader", q.torch.Loader(grid, batch_size, cast=True)),
    ]:
        task = Counter()
        (scores,) = quiet_trainer(devices=2, strategy="ddp").test(task, source, verbose=False)
        noted[way, batch_size] = task.labels, scores["loss"]

for way, source in [("module", DataModule(test=grid)), ("loader", q.torch.Loader(grid, cast=True))]:
    task = Sharded()
    strategy = ModelParallelStrategy(data_parallel_size=1, tensor_parallel_size=2)
    quiet_trainer(devices=2, strategy=strategy).test(task, source, verbose=False)
    noted[way, "one model"] = task.labels

(folder / f"{dist.get_rank()}.pickle").write_bytes(pickle.dumps(noted))
dist.barrier()
dist.destroy_process_group()
