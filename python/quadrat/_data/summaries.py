"""What `quadrat info` and `quadrat split` print."""

from typing import ClassVar

from .._record import Record, by_name, each


class LayerSummary(Record):
    """A description of one layer. Shape, pixel size and layout are those of its first file."""

    kind: str
    files: int
    bands: int
    band_names: list[str]
    units: list[str]
    packings: list[list[list[float]]]
    data_type: str
    nodata: str | None
    crs: list[str]
    shape: list[int]
    pixel_size: list[float]
    pixel_unit: str | None
    bounds: list[float] | None
    dates: list[str]
    layout: str | None
    reader: str | None
    cost: str | None
    features: int | None
    classes: dict[str, int]


class Pair(Record):
    """An image, and the files of each other layer that its samples are read with."""

    image: str
    partners: dict[str, list[str]]


class Summary(Record):
    """A description of a dataset."""

    layers: dict[str, LayerSummary]
    pairs: list[Pair]
    scenes: int
    pixels: int
    lon_lat_bounds: list[float] | None
    index_bytes: int
    warnings: list[str]

    _converters: ClassVar = {"layers": by_name(LayerSummary), "pairs": each(Pair)}


class PartSummary(Record):
    """One part's cells and files, and its share of the area: assigned, buffered and asked for."""

    cells: int | None
    files: int
    share: float
    after_buffer: float | None
    requested: float | None


class SplitSummary(Record):
    """A description of a split. Lengths are in `unit`, measured in the CRS `frame`."""

    by: str
    parts: dict[str, PartSummary]
    frame: str | None
    unit: str
    cell_size: float | None
    buffer: float
    seed: int
    valid_area: bool
    warnings: list[str]

    _converters: ClassVar = {"parts": by_name(PartSummary)}
