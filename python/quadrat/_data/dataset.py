"""Datasets, and parts of them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

from .. import _core
from .._budget import Budget, take_budget
from .._frames import frames_as_files, take_frames
from .._recipe import Rebuilt
from .._settings import describe, given, time_span, to_json
from .._types import AnyPath, Bytes, Data, Numbers, Size, Time
from .._warn import warn
from ..errors import ConfigError
from . import window
from .arrays import Array
from .layers import Layer
from .remote import Remote
from .stats import Stats
from .summaries import Summary


class Dataset(Rebuilt[_core.Dataset]):
    """The ground and time that all its layers cover, or a part of that.

    It holds an index, but no open file and no pixel. Layers are keyword arguments, as in
    `Dataset(image=Image("imagery"), mask=Mask("labels"))`. The first image layer sets the grid.

    Args:
        layers: Layers by name, for names that cannot be keywords here, such as `index`.
        crs: Brings every window to this CRS, in place of its own file's.
        resolution: Resamples everything to this pixel size, in the units of the CRS, or with a
            unit of its own, as in `"1.5mm"`.
        overlap: Whether files that overlap are one picture, or each gives its own samples.
        region: Keeps windows inside the polygons of this vector file or GeoDataFrame.
        manifest: A CSV file with a row for each crop and a column of paths for each layer.
        index: A folder in which headers and surveys are saved, so that later starts read neither.
        skip_unreadable: Leaves out files whose headers cannot be read, with a warning.
        memory: The budget of surveys, statistics and loaders. Given a `Budget`, they all share it.
            By default loaders take what they need, and the rest 512 MiB or less.
        remote: How to reach remote files.
        base: The folder from which relative paths start; the working folder by default.
    """

    _source: tuple[Rebuilt[_core.Split], str] | None = None
    _budget: Budget | None = None
    _arrays: Sequence[tuple[str, Array]] = ()
    _frames: Mapping[str, bytes] = MappingProxyType({})

    def __init__(
        self,
        layers: Mapping[str, Layer] | None = None,
        /,
        *,
        crs: str | None = None,
        resolution: Numbers | str | None = None,
        overlap: Literal["mosaic", "separate"] | None = None,
        region: Data | None = None,
        manifest: AnyPath | None = None,
        index: AnyPath | None = None,
        skip_unreadable: bool = False,
        memory: Bytes | Budget | None = None,
        remote: Remote | None = None,
        base: AnyPath = ".",
        **named: Layer,
    ) -> None:
        config = given(locals(), "named")
        self._budget = take_budget(config)
        if not isinstance(layers, Mapping | None):
            raise ConfigError("name each layer, as in image=Image(...), or use from_config")
        config["layers"] = {**(layers or {}), **named}
        for name, layer in config["layers"].items():
            if not isinstance(layer, Layer):
                raise ConfigError(
                    f"`{name}` is neither a setting nor a layer; give Image(...), Mask(...) "
                    "or another kind"
                )
        own = config["layers"].items()
        self._arrays = [(name, array) for name, layer in own for array in layer._arrays]
        self._frames = take_frames(config, "region")
        self._frames |= {path: it for _, layer in own for path, it in layer._frames.items()}
        self._open(config, getattr(remote, "sign", None))

    @classmethod
    def from_config(cls, path: AnyPath, *, sign: Callable[[str], str] | None = None) -> Dataset:
        """Opens what a `quadrat.toml` describes. `sign` is as for `Remote`."""
        dataset = cls.__new__(cls)
        dataset._open(json.loads(_core.load_config(path)), sign)
        return dataset

    def _open(self, config: dict[str, Any], sign: Callable[[str], str] | None) -> None:
        # A pickle may be loaded in another working folder.
        self._config = to_json({**config, "base": Path(config["base"]).absolute()})
        self._sign = sign
        self._adopt(self._build())
        warn(self.warnings)

    @classmethod
    def _part_of(cls, split: Rebuilt[_core.Split], name: str, whole: Dataset) -> Dataset:
        part = cls.__new__(cls)
        part._source = split, name
        part._budget = whole._budget
        part._adopt(part._build())
        return part

    def _build(self) -> _core.Dataset:
        if self._source is None:
            arrays = [(layer, *array.for_crate()) for layer, array in self._arrays]
            budget = getattr(self._budget, "_core", None)
            with frames_as_files(self._config, self._frames) as config:
                return _core.Dataset(config, self._sign, budget, arrays)
        split, name = self._source
        return split._core.part(name)

    @property
    def _memory(self) -> Bytes | Budget | None:
        """What a job works in unless it is told otherwise, if the user has said."""
        size: str | None = self.config["memory"]
        return self._budget or size

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, with the keys of a config file."""
        return dict(json.loads(self._core.config()))

    @property
    def layer_names(self) -> list[str]:
        """The names of the layers, in the order given."""
        return self._core.layer_names()

    @property
    def part(self) -> str | None:
        """Its name, if it is a part of a split."""
        return self._core.part()

    @property
    def warnings(self) -> list[str]:
        """What was found while indexing that could silently hurt a model."""
        return self._core.warnings()

    def summary(self, size: Size = 256) -> Summary:
        """Describes the layers, and what a window of `size` costs to read from each."""
        return Summary._of(self._core.summary(to_json(size)))

    def stats(self) -> Stats:
        """Reads every pixel once, within the budget, for band statistics and class counts."""
        return Stats._of(self._core.stats())

    def read(
        self,
        bounds: Sequence[float],
        *,
        crs: Any = None,
        time: Time | None = None,
        within: str | None = None,
        pad: bool = False,
        xarray: bool = False,
        **options: Any,
    ) -> Any:
        """The window that spans left, bottom, right and top: a dict with an array for each layer.

        Args:
            bounds: They are widened to whole pixels.
            crs: That of the bounds; by default the dataset's.
            time: The date to read, or the first and the last that stacks may show.
            within: How far an image's date may lie from it, such as `"7d"`.
            pad: Pads the window with invalid pixels where it runs past the data or the part.
            xarray: Gives an `xarray.Dataset`, with coordinates and dates.
            **options: `cast`, `ignore`, `valid` and `metadata`, as for a `Loader`.
        """
        place = {"bounds": [bounds], "assume_crs": crs, "time": time_span(time), "within": within}
        sample = window.read(self._core, place | {"pad": pad}, options)
        return window.as_xarray(self._core, sample) if xarray else sample

    def __repr__(self) -> str:
        return describe(self, **given({"layers": self.layer_names, "part": self.part}))


def core_of(dataset: Dataset) -> _core.Dataset:
    if not isinstance(dataset, Dataset):
        raise ConfigError(
            f"a {type(dataset).__name__} is not a dataset; give a Dataset, or a part such as "
            'split["train"]'
        )
    return dataset._core
