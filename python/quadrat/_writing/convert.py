"""Copies of rasters and volumes in other blocks."""

from pathlib import Path
from typing import ClassVar

from .. import _core
from .._budget import Budget
from .._data.remote import Remote
from .._record import Record
from .._settings import to_json
from .._signals import unwinding_on_signals
from .._types import AnyPath, Bytes
from .._warn import warn
from .options import WriteOptions, with_write


class Converted(Record):
    """What `convert` made, and what that took."""

    output: Path
    shape: list[int]
    bands: int
    data_type: str
    block: list[int]
    codec: str
    overviews: int
    bytes: int
    bytes_read: int
    blocks_decoded: int
    threads: int
    seconds: float
    warnings: list[str]

    _converters: ClassVar = {"output": Path}


def convert(
    input: AnyPath,
    output: AnyPath,
    *,
    axes: str | None = None,
    remote: Remote | None = None,
    write: WriteOptions | None = None,
    memory: Bytes | Budget | None = None,
    threads: int | None = None,
    force: bool = False,
) -> Converted:
    """Rewrites a raster or a volume as a cloud-optimised GeoTIFF, a Zarr store or NIfTI.

    Args:
        input: A file, a URL, or an array inside a container.
        output: A name that ends in `.tif`, `.zarr`, `.nii` or `.nii.gz`.
        axes: The names of the input's axes, such as `zyx` or `zcyx`, in place of its own.
        remote: How to reach a remote input.
        write: How the output is laid out and compressed.
        memory: A `Budget` to share, or the size of one of its own; by default as for a `Dataset`.
        threads: The most threads to use; by default one for each core.
        force: Replaces an output that exists.
    """
    settings, budget = with_write(locals())
    with unwinding_on_signals():
        made = Converted._of(
            _core.convert(to_json(settings), getattr(remote, "sign", None), budget)
        )
    warn(made.warnings)
    return made
