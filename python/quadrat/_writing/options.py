"""How outputs are stored."""

from collections.abc import Mapping
from typing import Any, Literal

from .. import _core
from .._budget import take_budget
from .._settings import Settings, given, plain
from .._types import Size


class WriteOptions(Settings):
    """How a GeoTIFF or a Zarr store is laid out and compressed.

    Args:
        block: The size of a tile or chunk; by default 512 for a raster and 64 for a volume.
        shard: The size of a Zarr shard, a multiple of the block. By default a chunk is a file.
        codec: The compression; Zstandard by default.
        level: The codec's effort; by default 1 for Zstandard and 6 for DEFLATE.
        predictor: Whether a GeoTIFF stores differences; by default, unless it has colours.
        overviews: The most overviews to build; by default all for a GeoTIFF and none for Zarr.
        resampling: How overviews are made; by default the mode for values with colours and for one
            band of whole numbers with no scale, and else the average.
    """

    def __init__(
        self,
        *,
        block: Size | None = None,
        shard: Size | None = None,
        codec: Literal["zstd", "deflate", "none"] | None = None,
        level: int | None = None,
        predictor: bool | None = None,
        overviews: int | None = None,
        resampling: Literal["average", "nearest", "mode"] | None = None,
    ) -> None:
        super().__init__(given(locals()))


def with_write(
    arguments: Mapping[str, Any], *others: str
) -> tuple[dict[str, Any], _core.Budget | None]:
    """A function's settings, with `memory`, `threads` and `force` in `write`; and any `Budget`."""
    settings = given(arguments, *others)
    budget = take_budget(settings)
    job = {name: settings.pop(name) for name in ("memory", "threads", "force") if name in settings}
    settings["write"] = plain(settings.get("write", {})) | job
    return settings, budget._core if budget else None
