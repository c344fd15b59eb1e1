"""Large arrays, written window by window."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _core
from .._budget import Budget
from .._settings import describe, plain, to_json
from .._types import AnyPath, Bytes, Colours
from .arrays import flags_of, values_of
from .options import WriteOptions, with_write
from .output import Output

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class Writer(Output):
    """Writes a cloud-optimised GeoTIFF, a Zarr store or NIfTI, in fixed memory.

    Windows may come in any alignment and order, but may not overlap. The output appears at
    `finish`, or at the end of a `with` block that raised nothing; otherwise nothing is left.

    Args:
        output: A name that ends in `.tif`, `.zarr`, `.nii` or `.nii.gz`.
        shape: `(y, x)` or `(z, y, x)`.
        data_type: The type of the values, as NumPy knows it.
        bands: The number of bands; 1 by default.
        crs: A raster's CRS: a code such as `EPSG:32615`, WKT, or a PROJ string.
        transform: A raster's six coefficients, in the order of rasterio's `Affine`.
        voxel_size: The size of a volume's voxels along z, y and x.
        origin: The corner of a volume's first voxel.
        unit: The unit of those two, such as `micrometer`.
        nodata: The value of pixels that hold nothing, and so of those that are never written.
        band_names: A name for each band.
        colours: Red, green, blue and alpha for each value from 0.
        scaling: The scale and offset that turn each band's values into quantities.
        mask: Whether to store a mask of the valid pixels.
        write: How the output is laid out and compressed.
        memory: A `Budget` to share, or the size of one of its own; by default as for a `Dataset`.
        threads: The most threads to use; by default one for each core.
        force: Replaces an output that exists.
    """

    _core: _core.Writer

    def __init__(
        self,
        output: AnyPath,
        shape: Sequence[int],
        data_type: DTypeLike,
        *,
        bands: int | None = None,
        crs: str | None = None,
        transform: Sequence[float] | None = None,
        voxel_size: Sequence[float] | None = None,
        origin: Sequence[float] | None = None,
        unit: str | None = None,
        nodata: float | None = None,
        band_names: Sequence[str] | None = None,
        colours: Colours | None = None,
        scaling: Sequence[Sequence[float]] | None = None,
        mask: bool = False,
        write: WriteOptions | None = None,
        memory: Bytes | Budget | None = None,
        threads: int | None = None,
        force: bool = False,
    ) -> None:
        spec, budget = with_write(locals(), "output")
        import numpy as np

        spec["data_type"] = np.dtype(data_type).name
        # An `Affine` also has the constant last row of its matrix.
        if plain(spec.get("transform", []))[6:] == [0, 0, 1]:
            spec["transform"] = plain(transform)[:6]
        options = spec.pop("write")
        self._core = _core.Writer(output, to_json(spec), to_json(options), budget)
        self._is_finished = False
        self._repr = describe(self, plain(output), tuple(shape), spec["data_type"])

    def write(self, origin: Sequence[int], values: Any, *, mask: Any = None) -> None:
        """Writes the window whose first pixel is at `origin`, `(y, x)` or `(z, y, x)`.

        `values` is an array or a tensor with the bands and then those axes; a single band needs no
        axis. `mask` has no band axis, and is 0 where pixels are invalid.
        """
        self._core.write(to_json(origin), values_of(values), flags_of(mask))

    def finish(self) -> None:
        """Fills what was never written with nodata, or else 0, and puts the output in its place."""
        if not self._is_finished:
            self._core.finish()
        self._is_finished = True
