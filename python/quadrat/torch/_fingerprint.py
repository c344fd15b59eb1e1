"""Tells one model from another, by its weights and by its outputs for fixed inputs."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

# The ranges of the fixed inputs: normalised values, reflectances, bytes and raw counts.
LEVELS = [(-3, 3), (0, 1), (0, 255), (0, 10_000)]
SUMMARY_LENGTH = 6


def digest(model: object, text: str) -> str:
    """Of `text` and a module's weights. Their names are left out, as wrappers change those."""
    total = hashlib.sha256(text.encode())
    for tensor in model.state_dict().values() if isinstance(model, torch.nn.Module) else ():
        if isinstance(tensor, torch.Tensor) and not (
            torch.nn.parameter.is_lazy(tensor) or tensor.is_meta
        ):
            values = tensor.detach().cpu()
            values = values.dequantize() if values.is_quantized else values.to_dense()
            total.update(values.contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return total.hexdigest()


def summary(model: Callable[[torch.Tensor], Any], like: torch.Tensor) -> list[float] | None:
    """Numbers that move by about the share by which the outputs do, for samples like this one.

    There are none if the outputs show nothing of the model: it fails, or they are all the same.
    """
    # This generator's numbers are the same in every version of NumPy.
    random = np.random.RandomState(0)
    inputs = [_fixed_input(random, tuple(like.shape), *levels) for levels in LEVELS]
    numbers, varies = np.zeros(SUMMARY_LENGTH), False
    for values in inputs:
        try:
            outputs = model(torch.from_numpy(values).to(like)[None])
            flat = outputs.detach().cpu().double().numpy().ravel()
        except Exception:
            # If it fails on real windows too, the caller hears of it then.
            return None
        is_finite = np.isfinite(flat)
        flat = np.where(is_finite, flat, 0)
        mean, spread = flat.mean(), flat.std()
        varies |= bool(spread > 0)
        spread = spread or 1.0
        shape = ((flat - mean) / spread + is_finite) / math.sqrt(flat.size)
        terms = np.append(shape, [math.asinh(mean / spread), math.log(spread)])
        for number in range(SUMMARY_LENGTH):
            signs = 2 * random.randint(2, size=terms.size, dtype=np.int8) - 1
            numbers[number] += (terms * signs).sum() / math.sqrt(len(LEVELS))
    return list(numbers.tolist()) if varies and np.isfinite(numbers).all() else None


def _fixed_input(
    random: np.random.RandomState, shape: tuple[int, ...], low: int, high: int
) -> NDArray[np.float64]:
    """Patches of many sizes with noise on them, and a blank corner as where pixels are missing."""
    values = np.zeros(shape)
    for side, weight in [(32, 0.5), (8, 0.3), (1, 0.2)]:
        rows, columns = (np.arange(count) // side for count in shape[-2:])
        patches = random.rand(*shape[:-2], rows[-1] + 1, columns[-1] + 1)
        values += weight * patches[..., rows[:, None], columns]
    values = low + (high - low) * np.clip(1.5 * values - 0.25, 0, 1)
    values[..., : shape[-2] // 8, : shape[-1] // 8] = 0
    return values.round() if high >= 255 else values
