"""One rank under torchrun: a plain loop, Lightning and prediction. It saves what it was given."""

import pickle
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

import quadrat as q
from quadrat.lightning import DataModule
from support import corners
from training import Recorder, quiet_trainer

folder = Path(sys.argv[1])
data, train, val, state = pickle.loads((folder / "job.pickle").read_bytes())
dist.init_process_group("gloo")
noted: dict[str, Any] = {}

loader = q.torch.Loader(train, batch_size=4)
noted["loop"] = [corners([batch]) for _ in range(2) for batch in loader]
list(islice(loader, 2))
noted["state"] = loader.state_dict()
loader.load_state_dict(state)
noted["resumed"] = corners(loader)

model = Recorder()
trainer = quiet_trainer(max_epochs=2, devices=dist.get_world_size(), strategy="ddp")
trainer.fit(model, datamodule=DataModule(train, val, batch_size=4))
noted["lightning"], noted["validated"] = model.trained, model.validated

noted["predicted"] = []
identity = torch.nn.Identity()
identity.register_forward_hook(lambda _, __, outputs: noted["predicted"].append(len(outputs)))
q.torch.predict(identity, data, folder / "maps", size=128, model_name="identity")

(folder / f"{dist.get_rank()}.pickle").write_bytes(pickle.dumps(noted))
dist.barrier()
dist.destroy_process_group()
