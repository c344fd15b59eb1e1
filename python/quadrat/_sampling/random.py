"""Windows at random positions."""

from collections.abc import Mapping
from typing import Any, Literal

from .. import _core
from .._augmentation import Elastic
from .._data.dataset import Dataset, core_of
from .._settings import to_json
from .._types import Names, Numbers, Size
from .sampler import Sampler


class RandomSampler(Sampler):
    """Draws evenly over every position that a window can take.

    Args:
        dataset: A dataset, or a part of a split.
        size: The window in pixels: one number, `(y, x)` or `(z, y, x)`.
        count: The samples in an epoch, over all ranks; by default as many as would tile the data.
        seed: Decides every position, flip and date.
        fixed: Gives the same samples in every epoch, for validation.
        pad: Pads windows where a scene is too small for them, or a wider layer runs out.
        align: With `"block"`, a window touches as few blocks of its file as it can.
        order: With `"pooled"`, windows come from a few neighbourhoods at a time, so that fewer
            blocks are decoded. Every position is as likely as before, but a model may learn less
            from each step.
        mix: The neighbourhoods that a pooled order keeps open at once; 16 by default.
        min_valid: The least share of a window's pixels that must be valid.
        valid_in: The layers in which a pixel must be valid to count; all images by default.
        weight: What windows are spread evenly over; positions by default.
        file_weights: Draws each file in proportion to the weight of the first regular expression
            that its name matches, or to 1.
        weight_layer: Centres windows on pixels drawn in proportion to this layer's values.
        balance: Centres windows on each class of this layer equally often, or by `shares`.
        shares: How often each class is drawn. Others are never drawn.
        centre_on: Centres windows on the features of this vector layer.
        jitter: How many pixels a chosen pixel or feature may lie from the window's centre.
        rotate: Rotates windows by up to this many degrees either way, or by an angle in a range.
        tilt: The same about the y and x axes of a volume.
        scale: Enlarges what windows show by a factor in this range, such as `(0.5, 2)`.
        elastic: Bends windows smoothly.
        views: Reads each position this many times, each with its own augmentation and dates.
            Arrays then have the views as their second axis.
    """

    def __init__(
        self,
        dataset: Dataset,
        size: Size,
        *,
        count: int | None = None,
        seed: int = 0,
        fixed: bool = False,
        pad: bool = False,
        align: Literal["none", "block"] | None = None,
        order: Literal["random", "pooled"] | None = None,
        mix: int | None = None,
        min_valid: float | None = None,
        valid_in: Names | None = None,
        weight: Literal["position", "area", "file"] | None = None,
        file_weights: Mapping[str, float] | None = None,
        weight_layer: str | None = None,
        balance: str | None = None,
        shares: Mapping[Any, float] | None = None,
        centre_on: str | None = None,
        jitter: int | None = None,
        rotate: Numbers | None = None,
        tilt: Numbers | None = None,
        scale: Numbers | None = None,
        elastic: Elastic | None = None,
        views: int | None = None,
    ) -> None:
        super().__init__(locals())

    def _build(self) -> _core.Sampler:
        return _core.Sampler.random(core_of(self.dataset), to_json(self._settings))
