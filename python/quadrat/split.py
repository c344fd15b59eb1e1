"""The ways to split a dataset, or a part of another split.

Several take these settings:

    fractions: The parts and their shares, which need not add up to anything. Three numbers alone
        are `train`, `val` and `test`, and the default is 70, 15 and 15.
    buffer: The least distance on the ground between windows of different parts; 0 by default.
        `"auto"` takes it from `suggest`.
    size: Makes sure that every part can hold a window of this size.
    seed: Decides which part gets what.
    valid_area: Measures shares by valid pixels rather than by footprints. It surveys the images.
    balance: Also brings each part's share of every class of this layer close to its fraction.
    part_field: The column that names the part; `part` by default.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from . import _core
from ._data.dataset import Dataset, core_of
from ._data.split import Split
from ._data.suggestion import Suggestion
from ._settings import counter, given, to_json
from ._types import AnyPath, Length, Size
from ._warn import warn

__all__ = ["files", "folds", "grid_cells", "groups", "manifest", "polygons", "suggest", "time"]

Fractions: TypeAlias = Mapping[str, float] | Sequence[float] | str


def grid_cells(
    dataset: Dataset,
    fractions: Fractions | None = None,
    *,
    cell_size: Length | None = None,
    cells_across: int | None = None,
    buffer: Length | None = None,
    size: Size | None = None,
    seed: int = 0,
    valid_area: bool = False,
    balance: str | None = None,
) -> Split:
    """Assigns the cells of one grid, so that the shares of covered area come close to `fractions`.

    `cell_size` is a length such as `"500m"` or `"1024px"`, or `"auto"` to take it from `suggest`.
    `cells_across` is a count along the longer side of the data. With neither, the size is chosen
    from the data's extent.
    """
    return _split("cells", locals())


def files(
    dataset: Dataset,
    fractions: Fractions | None = None,
    *,
    buffer: Length | None = None,
    size: Size | None = None,
    seed: int = 0,
    valid_area: bool = False,
    balance: str | None = None,
) -> Split:
    """Assigns whole files. Those that show the same ground stay together."""
    return _split("file", locals())


def groups(
    dataset: Dataset,
    fractions: Fractions | None = None,
    *,
    group: str,
    buffer: Length | None = None,
    size: Size | None = None,
    seed: int = 0,
    valid_area: bool = False,
    balance: str | None = None,
) -> Split:
    """Assigns groups of files, such as a patient's or a city's.

    `group` is a column of the manifest, an attribute of the files, or else a regular expression
    whose first group, or whole match, in a file's name is that file's group.
    """
    return _split("group", locals())


def manifest(
    dataset: Dataset,
    *,
    part_field: str | None = None,
    buffer: Length | None = None,
    size: Size | None = None,
) -> Split:
    """Follows a column of the manifest."""
    return _split("manifest", locals())


def polygons(
    dataset: Dataset,
    polygons: AnyPath,
    *,
    part_field: str | None = None,
    buffer: Length | None = None,
    size: Size | None = None,
) -> Split:
    """Follows the polygons of a vector file."""
    return _split("polygons", locals())


def time(dataset: Dataset, periods: Mapping[str, str | int], *, size: Size | None = None) -> Split:
    """Follows dates, so parts may share ground. A period is like `2019` or `2018-01..2018-06`."""
    periods = {name: str(period) for name, period in dict(periods).items()}
    return _split("time", locals())


def folds(count: int) -> dict[str, float]:
    """Fractions for `count` equal parts, named `fold1` and so on."""
    return dict.fromkeys(_core.folds(counter("count", count)), 1.0)


def suggest(
    dataset: Dataset,
    *,
    size: Size | None = None,
    layers: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Suggestion:
    """Measures how far the ground stays alike, and proposes a cell size and a buffer.

    A cell will hold a window of `size` beside its buffer. `layers` are all images, masks and
    targets by default, and `seed` decides which of their pixels are compared.
    """
    settings = to_json(given(locals(), "dataset"))
    suggestion = Suggestion._around(_core.Suggestion(core_of(dataset), settings))
    warn(suggestion.warnings)
    return suggestion


def _split(by: str, arguments: Mapping[str, Any]) -> Split:
    dataset, settings = arguments["dataset"], given(arguments, "dataset")
    if isinstance(settings.get("fractions"), Mapping):
        settings["fractions"] = _core.fractions(list(settings["fractions"].items()))
    return Split(dataset, _core.Split(core_of(dataset), to_json({**settings, "by": by})))
