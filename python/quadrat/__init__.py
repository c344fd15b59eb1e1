"""Splits large rasters and volumes into parts, and streams windows from them in fixed memory.

    data = quadrat.Dataset(image=quadrat.Image("imagery"), mask=quadrat.Mask("labels"))
    split = quadrat.split.grid_cells(data, {"train": 0.8, "val": 0.2}, size=256)
    sampler = quadrat.RandomSampler(split["train"], size=256, count=20_000)
    for batch in quadrat.Loader(sampler, batch_size=16, memory="512MiB"):
        batch["image"], batch["mask"], batch["meta"]

`quadrat.torch` and `quadrat.lightning` are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

from . import _pickled_names, split
from ._augmentation import Elastic, Intensity
from ._budget import Budget
from ._core import VERSION
from ._data.audit import Audit, AuditPair, AuditPart, audit
from ._data.dataset import Dataset
from ._data.evaluate import (
    ClassScores,
    Evaluation,
    ObjectClassScores,
    ObjectScores,
    Score,
    evaluate,
)
from ._data.layers import Boxes, Image, Instances, Layer, Mask, Quality, Target
from ._data.remote import Remote
from ._data.split import Split
from ._data.stac import Stac
from ._data.stats import BandStats, LayerStats, Stats
from ._data.suggestion import Lag, Suggestion, Variogram
from ._data.summaries import LayerSummary, PartSummary, SplitSummary, Summary
from ._loading.batches import Batches
from ._loading.loader import Loader
from ._loading.meta import BatchMeta, Meta
from ._sampling.grid import GridSampler
from ._sampling.places import ListSampler
from ._sampling.random import RandomSampler
from ._sampling.sampler import Sampler
from ._types import Batch, Sample, Transform
from ._writing.convert import Converted, convert
from ._writing.jobs import Jobs
from ._writing.objects import ObjectStitcher
from ._writing.options import WriteOptions
from ._writing.polygons import Polygonized, polygonize
from ._writing.stitch import Stitched, stitch
from ._writing.stitcher import Stitcher
from ._writing.writer import Writer
from .errors import (
    BudgetError,
    CancelledError,
    ConfigError,
    DataError,
    Error,
    NotFoundError,
    QuadratWarning,
    ReadError,
    TransformError,
    WriteError,
)

_pickled_names.register()

__version__ = VERSION
__all__ = [
    "Audit", "AuditPair", "AuditPart", "BandStats", "Batch", "BatchMeta", "Batches", "Boxes",
    "Budget", "BudgetError", "CancelledError", "ClassScores", "ConfigError", "Converted",
    "DataError", "Dataset", "Elastic", "Error", "Evaluation", "GridSampler", "Image", "Instances",
    "Intensity", "Jobs", "Lag", "Layer", "LayerStats", "LayerSummary", "ListSampler", "Loader",
    "Mask", "Meta", "NotFoundError", "ObjectClassScores", "ObjectScores", "ObjectStitcher",
    "PartSummary", "Polygonized", "QuadratWarning", "Quality", "RandomSampler", "ReadError",
    "Remote", "Sample", "Sampler", "Score", "Split", "SplitSummary", "Stac", "Stats", "Stitched",
    "Stitcher", "Suggestion", "Summary", "Target", "Transform", "TransformError", "Variogram",
    "WriteError", "WriteOptions", "Writer", "audit", "convert", "evaluate", "polygonize", "split",
    "stitch",
]  # fmt: skip

if TYPE_CHECKING:
    from . import lightning as lightning
    from . import ray as ray
    from . import torch as torch
else:

    def __getattr__(name):
        if name in ("torch", "lightning", "ray"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
