"""Gaussian random fields whose range is known: the distance at which correlation is down to 5%."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.floating[Any]]
SPHERICAL_RANGE = 0.8114

# The correlation at a distance, in ranges.
MODELS: dict[str, Callable[[Field], Field]] = {
    "exponential": lambda lag: 0.05**lag,
    "gaussian": lambda lag: 0.05 ** (lag**2),
    "spherical": lambda lag: np.polyval([0.5, 0, -1.5, 1], np.minimum(lag * SPHERICAL_RANGE, 1)),
}


def field(
    shape: tuple[int, ...], reach: float | tuple[float, ...], seed: int, model: str = "exponential"
) -> Field:
    """A field of variance 1, by circulant embedding. `reach` is its range along each axis."""
    reaches = np.broadcast_to(reach, len(shape))
    sides = [-(-int(side + own) // 32) * 32 for side, own in zip(shape, reaches, strict=True)]
    steps = [np.fft.fftfreq(side, own / side) for side, own in zip(sides, reaches, strict=True)]
    lags = np.sqrt(sum(step**2 for step in np.meshgrid(*steps, indexing="ij", sparse=True)))
    spectrum = np.sqrt(np.fft.rfftn(MODELS[model](lags)).real.clip(0))
    noise = np.fft.rfftn(np.random.default_rng(seed).standard_normal(sides))
    whole = np.fft.irfftn(spectrum * noise, sides, range(len(sides)))
    return whole[tuple(map(slice, shape))].astype(np.float32)


def range_of_halves(reach: float, model: str) -> float:
    """The range of `field > 0`, whose correlation is 2 / pi times the arcsine of the field's."""
    lags = np.linspace(0, 1, 1001)
    return float(reach * lags[np.argmax(2 / np.pi * np.arcsin(MODELS[model](lags)) < 0.05)])
