"""TerraTorch's segmentation task on a folder of scenes. It needs its own TorchGeo."""

import sys

from lightning import Trainer
from terratorch.tasks import SemanticSegmentationTask

import quadrat as q
from quadrat.lightning import DataModule

folder = sys.argv[1]
data = q.Dataset(
    image=q.Image(f"{folder}/image", pattern=r"_(?<date>\d{8})"), mask=q.Mask(f"{folder}/mask")
)
module = DataModule(
    train=q.RandomSampler(data, 32, count=2),
    test=q.GridSampler(data, 32, stride=200),
    batch_size=2,
    format="terratorch",
    metadata=True,
)
model = {
    "backbone": "prithvi_eo_v2_tiny_tl",
    "backbone_pretrained": False,
    "backbone_bands": ["RED", "GREEN"],
    "backbone_img_size": 32,
    "necks": [{"name": "SelectIndices", "indices": [-1]}, {"name": "ReshapeTokensToImage"}],
    "decoder": "FCNDecoder",
    "num_classes": 3,
}
task = SemanticSegmentationTask(
    model, "EncoderDecoderFactory", ignore_index=-100, plot_on_val=False
)
trainer = Trainer(max_steps=1, limit_test_batches=1, logger=False, enable_checkpointing=False)
trainer.fit(task, datamodule=module)
(scores,) = trainer.test(task, datamodule=module)
assert trainer.global_step == 1
assert scores["test/loss"] > 0
