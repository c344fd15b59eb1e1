"""Maps from georeferenced chips."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from .. import _core
from .._budget import Budget
from .._data.layers import Image
from .._record import Record, each
from .._settings import plain, to_json
from .._signals import unwinding_on_signals
from .._types import AnyPath, Blend, Bytes, Colours, Paths
from .._warn import warn
from .options import WriteOptions, with_write


class Stitched(Record):
    """The maps that `stitch` wrote, the chips in them, and the number of maps that it skipped."""

    maps: list[Path]
    chips: int
    skipped: int
    warnings: list[str]

    _converters: ClassVar = {"maps": each(Path)}


def stitch(
    chips: Paths | Image,
    output: AnyPath,
    *,
    crs: str | None = None,
    blend: Blend | None = None,
    classes: bool = False,
    threshold: float | None = None,
    colours: Colours | None = None,
    band_names: Sequence[str] | None = None,
    nodata: float | None = None,
    resume: bool = False,
    model_name: str | None = None,
    rank: int | None = None,
    world_size: int | None = None,
    write: WriteOptions | None = None,
    memory: Bytes | Budget | None = None,
    threads: int | None = None,
    force: bool = False,
) -> Stitched:
    """Blends georeferenced chips into maps. With `crs`, all are brought to one grid in that CRS.

    `chips` is folders, files or globs, or an `Image` with settings such as `pattern`. The rest is
    as for `Stitcher`, where a scene is all the chips on one grid.
    """
    settings, budget = with_write(locals(), "chips", "output", "crs")
    layer = chips if isinstance(chips, Image) else Image(chips)
    with unwinding_on_signals():
        made = Stitched._of(
            _core.stitch(to_json(layer), plain(crs), output, to_json(settings), budget)
        )
    warn(made.warnings)
    return made
