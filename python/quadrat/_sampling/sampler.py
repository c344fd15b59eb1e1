"""What all samplers have."""

from collections.abc import Mapping
from typing import Any

from .. import _core
from .._data.dataset import Dataset
from .._recipe import Rebuilt
from .._settings import describe, given, plain
from .._warn import warn
from ..errors import ConfigError


class Sampler(Rebuilt[_core.Sampler]):
    """The windows of a dataset in a seeded order: at random, on a grid, or from a list.

    Sample `i` of an epoch depends on the data, the sampler's settings, the epoch and `i`, and on
    nothing else. Its length is the samples of an epoch, over all ranks.
    """

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.dataset: Dataset = arguments["dataset"]
        self._settings: dict[str, Any] = plain(given(arguments, "dataset"))
        self._adopt(self._build())
        warn(self.warnings)

    @property
    def warnings(self) -> list[str]:
        """What could silently hurt a model, beside the dataset's own warnings."""
        return self._core.warnings()

    @property
    def is_fixed(self) -> bool:
        """Whether every epoch has the same windows in the same order, as evaluation wants."""
        return self._core.is_fixed()

    @property
    def unreached(self) -> tuple[int, int] | None:
        """For a grid, the pixels of the dataset that no window reaches, and all of its pixels."""
        return self._core.unreached()

    def __len__(self) -> int:
        return self._core.len()

    def __repr__(self) -> str:
        return describe(self, self.dataset, **{**self._shown(), "count": len(self)})

    def _shown(self) -> Mapping[str, Any]:
        return self._settings


def core_of(sampler: Sampler) -> _core.Sampler:
    if not isinstance(sampler, Sampler):
        raise ConfigError(
            f"a {type(sampler).__name__} is not a sampler; give a RandomSampler, a GridSampler or "
            "a ListSampler"
        )
    return sampler._core
