"""Calls a model on a batch, and brings what it returns into the shape of a map."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import torch

from .._types import Batch
from ..errors import ConfigError

Inputs: TypeAlias = str | Sequence[str] | Mapping[str, str] | Callable[[Batch], Any]


@dataclass(frozen=True)
class Forward:
    model: Callable[..., Any]
    layer: str
    inputs: Inputs | None
    output_key: str | int | None
    output_scale: float | None
    flips: bool

    def names(self) -> list[str] | None:
        """The arrays that the model takes, or `None` if a function picks them."""
        inputs = self.inputs or self.layer
        if callable(inputs):
            return None
        if isinstance(inputs, str):
            return [inputs]
        return list(inputs.values() if isinstance(inputs, Mapping) else inputs)

    def returned(self, batch: Batch) -> Any:
        """All that the model returns."""
        # Ranks take different numbers of steps, so the wrapper would wait for the others for ever.
        is_wrapped = isinstance(self.model, torch.nn.parallel.DistributedDataParallel)
        model = self.model.module if is_wrapped else self.model  # type: ignore[attr-defined]
        if callable(self.inputs):
            return model(self.inputs(batch))
        names = self.names() or []
        if lacking := [name for name in names if name not in batch]:
            known = ", ".join(name for name in batch if name != "meta")
            raise ConfigError(f"`inputs` names {lacking[0]}, but a batch has {known}")
        values = [batch[name] for name in names]
        if isinstance(self.inputs, Mapping):
            return model(**dict(zip(self.inputs, values, strict=True)))
        return model(*values)

    def once(self, batch: Batch) -> torch.Tensor:
        """Its outputs, as samples, any bands, and the window's axes."""
        outputs = _chosen(self.returned(batch), self.output_key)
        if self.output_scale is None or outputs.ndim != 3:
            return outputs
        sides = batch[self.layer].shape[-_spatial_axes(batch, self.layer) :]
        return _as_grid(outputs, [round(side * self.output_scale) for side in sides])

    def __call__(self, batch: Batch) -> torch.Tensor:
        if not self.flips:
            return self.once(batch)
        axes = _spatial_axes(batch, self.layer)
        # Only pixels have flags beside them.
        mirrored = {name for name in batch if f"{name}_valid" in batch or name.endswith("_valid")}
        total = torch.zeros(())
        for count in range(axes + 1):
            for flipped in combinations(range(-axes, 0), count):
                outputs = self.once({**batch, **{it: batch[it].flip(flipped) for it in mirrored}})
                if not outputs.is_floating_point():
                    raise ConfigError(
                        f"`flips` averages scores, but the model returned {outputs.dtype}; return "
                        "its scores, and set `classes`"
                    )
                outputs = outputs.flip(flipped) if outputs.ndim > 2 else outputs
                total = total + outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        return total / float(2**axes)


@contextmanager
def evaluating(model: object) -> Iterator[None]:
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    modes = [(module, module.training) for module in modules]
    try:
        if isinstance(model, torch.nn.Module):
            model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes:
            module.training = mode


def _spatial_axes(batch: Batch, layer: str) -> int:
    flags, images = batch[f"{layer}_valid"], batch[layer]
    # A stack has its dates before its bands, and its flags have them too.
    has_dates = bool(batch["meta"][0].dates.get(layer)) and images.ndim > 4
    return int(flags.ndim) - 1 - has_dates


def _chosen(outputs: Any, key: str | int | None) -> torch.Tensor:
    if isinstance(outputs, torch.Tensor) and key is None:
        return outputs
    parts: Mapping[Any, Any] = getattr(outputs, "__dict__", {})
    if isinstance(outputs, Mapping):
        parts = outputs
    elif hasattr(outputs, "_asdict") and isinstance(key, str):
        parts = outputs._asdict()
    elif isinstance(outputs, list | tuple):
        parts = dict(enumerate(outputs))
        key = key + len(outputs) if isinstance(key, int) and key < 0 else key
    tensors = {name: part for name, part in parts.items() if isinstance(part, torch.Tensor)}
    if key in tensors or (key is None and len(tensors) == 1):
        return tensors[next(iter(tensors)) if key is None else key]
    remedy = f"set `output_key` to one of {list(tensors)}"
    if isinstance(outputs, torch.Tensor):
        remedy = "drop `output_key`"
    elif not tensors:
        remedy = "wrap it so that it returns one tensor, or set `boxes` for a detector"
    raise ConfigError(f"the model returned {type(outputs).__name__}; {remedy}")


def _as_grid(outputs: torch.Tensor, sides: list[int]) -> torch.Tensor:
    """A transformer's samples, tokens and features as a grid. Other outputs stay as they are."""
    patches, (_, tokens, features) = math.prod(sides), outputs.shape
    # A class token and registers come first. As many as a row could be the patches of another grid.
    if [tokens, features] == sides or not 0 <= tokens - patches < min(sides):
        return outputs
    return outputs[:, tokens - patches :].transpose(1, 2).unflatten(2, sides)  # type: ignore[no-any-return]
