"""Band statistics and class counts."""

from typing import ClassVar

from .._record import Record, by_name, by_number, each


class BandStats(Record):
    """Figures for one band, after its scale and offset."""

    mean: float
    std: float
    min: float
    max: float
    percentiles: dict[int, float]

    _converters: ClassVar = {"percentiles": by_number}


class LayerStats(Record):
    """Figures for one layer. `classes` counts a mask's pixels, or other labels' features."""

    valid: int
    invalid: int
    bands: list[BandStats]
    is_complex: bool
    is_mask: bool
    classes: dict[int, int]

    _converters: ClassVar = {"bands": each(BandStats), "classes": by_number}


class Stats(Record):
    """Figures for the valid pixels of a dataset or a part, which a loader's `normalize` takes.

    `Stats(json.load(file))` reads what `to_dict` gave. `quadrat stats --json` has the same for each
    part: `Stats(json.load(file)["parts"]["train"])`.
    """

    layers: dict[str, LayerStats]

    _converters: ClassVar = {"layers": by_name(LayerStats)}
