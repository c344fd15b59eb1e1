"""Maps of a model's outputs, made batch by batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import _core
from .._budget import Budget
from .._core import Stitcher as CoreStitcher
from .._loading.meta import BatchMeta
from .._sampling.sampler import Sampler, core_of
from .._settings import describe, plain, to_json
from .._types import AnyPath, Batch, Blend, Bytes, Colours
from ..errors import ConfigError
from .arrays import flags_of, values_of
from .options import WriteOptions, with_write
from .output import Output


def stitch_settings(arguments: Mapping[str, Any], *others: str) -> tuple[str, _core.Budget | None]:
    settings, budget = with_write(arguments, *others)
    if isinstance(settings.get("int8"), bool):
        settings["int8"] = 1 if settings["int8"] else None
    return to_json(settings), budget


class Stitcher(Output):
    """Blends a model's outputs for a grid's windows into maps on the source's own grid.

    Batches may come in any order, and each map appears as soon as it has had all its windows.
    A `with` block calls `finish`, unless it raised: then only the finished maps are left.

    Args:
        sampler: A `GridSampler`.
        output: A name that ends in `.tif`, `.zarr`, `.nii` or `.nii.gz` is one map, unless it
            holds `{scene}` or `{date}`. A folder, or a name without an extension, gets a map for
            each scene and date.
        blend: How overlaps are blended; by default smoothly, but cropped for one band of whole
            numbers or values with colours.
        classes: Writes the number of the highest band in place of the values. A single band gives
            class 1 where it is above the threshold.
        threshold: That score; 0 suits logits. Without it the scores must be from 0 to 1, and it
            is 0.5.
        colours: Red, green, blue and alpha for each class from 0.
        band_names: A name for each band of the map.
        nodata: The map's nodata value; by default NaN, 255 for classes, or a mask.
        output_scale: The pixels of the outputs for each of the input's: 1/16 for the tokens of
            16-pixel patches, 4 for super-resolution, and 1 over the stride for one vector a window.
        source_grid: Puts the map on the grid of the files, if the dataset has a `resolution`.
        int8: Stores floats from minus this to plus this as `int8`, with a scale. `True` is 1.
        allow_nan: Gives nodata where an output is NaN over valid input, and not an error.
        resume: Skips the maps that exist, as a rerun should. They must have been made from the
            same data, with the same settings, by a model that `model_name` or `model_summary`
            shows to be the same.
        model_name: Text that changes whenever the model does, such as a hash of its checkpoint.
        model_summary: Up to six numbers that follow from the model's outputs for a fixed input.
            Those of one model may differ by 0.001, as on other hardware.
        rank: This process's number. Each map is made by one of the processes.
        world_size: The number of processes that share the maps.
        write: How maps are laid out and compressed.
        memory: A `Budget` to share, or the size of one of its own; by default as for a `Dataset`.
        threads: The most threads to use; by default one for each core.
        force: Replaces maps that exist.

    Attributes:
        sampler: The windows of the maps that this rank has to make, or `None` if it has none.
            Load all of them, with no rank, and with `valid=True` if the input has nodata.
    """

    _core: _core.Stitcher

    def __init__(
        self,
        sampler: Sampler,
        output: AnyPath,
        *,
        blend: Blend | None = None,
        classes: bool = False,
        threshold: float | None = None,
        colours: Colours | None = None,
        band_names: Sequence[str] | None = None,
        nodata: float | None = None,
        output_scale: float | None = None,
        source_grid: bool = False,
        int8: float | None = None,
        allow_nan: bool = False,
        resume: bool = False,
        model_name: str | None = None,
        model_summary: Sequence[float] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        write: WriteOptions | None = None,
        memory: Bytes | Budget | None = None,
        threads: int | None = None,
        force: bool = False,
    ) -> None:
        settings, budget = stitch_settings(locals(), "sampler", "output")
        self._adopt(_core.Stitcher(core_of(sampler), output, settings, budget), sampler, output)

    def _adopt(self, core: CoreStitcher, sampler: Sampler, output: AnyPath) -> None:
        self._core = core
        remaining = self._core.sampler()
        self.sampler: Sampler | None = None if remaining is None else Remaining(sampler, remaining)
        self._paths: list[Path] | None = None
        self._repr = describe(self, sampler, plain(output))

    def add(self, batch: Batch, outputs: Any) -> None:
        """Takes an array or a tensor with the batch's samples, any bands, and the window's axes.

        Flips and turns are undone, and padding is ignored.
        """
        meta: BatchMeta = batch["meta"]
        self._core.add(meta._json, values_of(outputs), flags_of(batch.get(self._core.valid_name)))

    def finish(self) -> list[Path]:
        """Checks that this rank's maps are finished, and returns the paths of all ranks' maps."""
        if self._paths is None:
            self._paths = self._core.finish()
        return self._paths


class Remaining(Sampler):
    """The windows that a stitcher still awaits."""

    def __init__(self, whole: Sampler, core: _core.Sampler) -> None:
        self.dataset, self._settings = whole.dataset, whole._settings
        self._adopt(core)

    def _recipe(self) -> dict[str, Any]:
        raise ConfigError("a stitcher's sampler cannot be pickled; pass on the grid sampler itself")
