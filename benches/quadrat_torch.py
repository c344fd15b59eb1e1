"""quadrat's PyTorch loader."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch

import quadrat.torch
from loader_timing import Batch
from quadrat_python import open_sampler


def blurred(sample: quadrat.Sample, seed: int) -> quadrat.Sample:
    """SciPy releases the GIL."""
    from scipy.ndimage import gaussian_filter

    return sample | {"image": torch.from_numpy(gaussian_filter(sample["image"].numpy(), (0, 2, 2)))}


def open_loader(loading: Mapping[str, Any], blurs: bool = False, **sampler: Any) -> Iterable[Batch]:
    loading = {**loading, "transform": blurred if blurs else None}
    loader: Iterable[Batch] = quadrat.torch.Loader(open_sampler(**sampler), **loading)
    return loader
