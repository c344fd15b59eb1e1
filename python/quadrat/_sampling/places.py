"""Windows at places that the user lists."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._data.dataset import Dataset, core_of
from .._frames import frames_as_files, take_frames
from .._settings import given, plain, time_span, to_json
from .._types import Names, Size, Time
from ..errors import ConfigError
from .sampler import Sampler


class ListSampler(Sampler):
    """Gives a window at each of your own places, once. In a part, it gives those that lie there.

    Each sample's `meta` has its `id` and `columns`. A column of numbers is also an array of the
    batch, under its name.

    Args:
        dataset: A dataset, or a part of a split.
        places: Points, polygons or bounds: a vector file, a CSV file, a GeoDataFrame or a
            DataFrame; or a list of shapes, of `(x, y)` or of `(left, bottom, right, top)`.
        size: The window around the middle of each place, in pixels or like `"640m"`. Without it,
            a window spans its place.
        id_field: The column that holds each place's id; by default its row, from 0.
        columns: The columns to hand on with each sample.
        date_field: The column that holds each place's date.
        end_field: The column that holds the last of its dates, if it has several.
        time: The date of all places, or their first and last.
        date_format: The `strftime` format of the dates, if not year, month, day.
        within: How far an image's date may lie from a place's, such as `"7d"`.
        assume_crs: The CRS of places that do not state one. For a list of numbers it is by default
            the dataset's.
        table: The table of a vector file that has several.
        where: Keeps only places that meet this SQL condition.
        encoding: The encoding of text in a file that does not say.
        skip: Leaves out the places that cannot be read, with a warning.
        pad: Pads a window with invalid pixels where it runs past the data or the part.
        shuffle: Gives the places in a new order each epoch, for training.
        seed: Decides the shuffle, the dates and the flips.
    """

    def __init__(
        self,
        dataset: Dataset,
        places: Any,
        size: Size | None = None,
        *,
        id_field: str | None = None,
        columns: Names | None = None,
        date_field: str | None = None,
        end_field: str | None = None,
        time: Time | None = None,
        date_format: str | None = None,
        within: str | None = None,
        assume_crs: str | None = None,
        table: str | None = None,
        where: str | None = None,
        encoding: str | None = None,
        skip: bool = False,
        pad: bool = False,
        shuffle: bool = False,
        seed: int = 0,
    ) -> None:
        time = time_span(time)
        if isinstance(places, list | tuple):
            places = [getattr(place, "bounds", place) for place in places]
        settings = given(locals())
        self._frames = take_frames(settings, "places")
        places = plain(settings.pop("places", None))
        if not isinstance(places, str):
            settings["bounds"] = _bounds(places)
        else:
            # A pickle may be loaded in another working folder.
            settings["places"] = places if "://" in places else os.path.abspath(places)  # noqa: PTH100
        super().__init__(settings)

    def _build(self) -> _core.Sampler:
        with frames_as_files(to_json(self._settings), self._frames) as settings:
            return _core.Sampler.listed(core_of(self.dataset), settings)

    def _shown(self) -> Mapping[str, Any]:
        return given(self._settings, "bounds")


def _bounds(places: Any) -> list[list[float]]:
    if not isinstance(places, list) or not all(
        isinstance(place, list) and len(place) in (2, 4) for place in places
    ):
        raise ConfigError(
            "give the places as a file, a GeoDataFrame, or a list of (x, y) or of "
            "(left, bottom, right, top)"
        )
    return [place * (4 // len(place)) for place in places]
