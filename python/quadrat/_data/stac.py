"""STAC catalogues as a source of files."""

from collections.abc import Sequence

from .._settings import Settings, given
from .._types import AnyPath, Names


class Stac(Settings):
    """The items of a STAC catalogue, and the assets of each that make a layer's bands.

    Args:
        source: The path or URL of an item, an item collection, a static catalogue, a
            stac-geoparquet file or an API, or a glob of such files.
        assets: The assets to read, in band order, each by its key or its band's common name.
        alternate: Reads each asset from the copy of this name among its `alternate` links.
        collections: Keeps only items of these collections.
        bbox: Keeps only items that meet west, south, east and north, in degrees.
        datetime: Keeps only items from a time such as `2023-06` or `2023-06-01/2023-08-31`.
        where: Keeps only items that pass comparisons such as `eo:cloud_cover < 20`.
        max_items: Stops after this many items have passed.
    """

    def __init__(
        self,
        source: AnyPath,
        *,
        assets: Names | None = None,
        alternate: str | None = None,
        collections: Names | None = None,
        bbox: Sequence[float] | None = None,
        datetime: str | None = None,
        where: Names | None = None,
        max_items: int | None = None,
    ) -> None:
        assets, collections, where = (
            [names] if isinstance(names, str) else names for names in (assets, collections, where)
        )
        super().__init__(given(locals()))
