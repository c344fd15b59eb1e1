"""Draws the results of the examples over their images."""

from pathlib import Path
from typing import Any

import geopandas
import numpy as np
from matplotlib.figure import Figure

import quadrat as q

SIDE = 1024


def first_window(data: q.Dataset, side: int = SIDE) -> tuple[Any, tuple[float, ...], Any]:
    """The pixels of the first layer as rows, columns and bands, their extent and their CRS."""
    name = data.layer_names[0]
    sample = q.Loader(q.GridSampler(data, side), cast=True, valid=True).get(0, 0)
    valid = sample[f"{name}_valid"]
    height, width = (int(valid.any(axis).nonzero()[0].max()) + 1 for axis in (1, 0))
    pixels = np.moveaxis(sample[name][:, :height, :width], 0, -1)
    step_x, _, left, _, step_y, top = sample["meta"].transform
    return pixels, (left, left + width * step_x, top + height * step_y, top), sample["meta"].crs


def stretched(pixels: Any) -> Any:
    """Three bands from 0 to 1."""
    pixels = pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., [0, 0, 0]]
    low, high = np.percentile(pixels, [0.5, 99.5])
    return ((pixels - low) / (high - low)).clip(0, 1)


def draw_layer(data: q.Dataset, layer: Path, path: Path) -> None:
    pixels, extent, crs = first_window(data)
    figure = Figure((8, 8))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(stretched(pixels), extent=extent)  # type: ignore[arg-type]
    features = geopandas.read_file(layer)
    for outline in features.to_crs(crs).exterior:
        axes.plot(*outline.xy, color="yellow", linewidth=1)
    axes.set(xlim=extent[:2], ylim=extent[2:])
    axes.set_axis_off()
    figure.savefig(path)


def draw_panels(panels: dict[str, Any], path: Path) -> None:
    figure = Figure((4 * len(panels), 4.3), layout="constrained")
    for axes, (title, pixels) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.imshow(pixels, "tab10", vmin=0, vmax=9, interpolation="nearest")
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path)
