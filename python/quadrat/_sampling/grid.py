"""Windows that cover every pixel."""

from .. import _core
from .._data.dataset import Dataset, core_of
from .._settings import to_json
from .._types import Names, Size
from .sampler import Sampler


class GridSampler(Sampler):
    """Covers every pixel, row by row. The last window of a row or column is flush with the edge.

    Args:
        dataset: A dataset, or a part of a split.
        size: The window in pixels: one number, `(y, x)` or `(z, y, x)`. With `"all"`, each file
            is one sample.
        stride: The step from one window to the next; by default the smallest layer's size.
        shuffle: Gives the windows in a new order each epoch, for training.
        seed: Decides the shuffle and the flips.
        pad: Pads windows with invalid pixels where no whole one fits. It is on by default, unless
            the stride leaves gaps, or the dataset has a target, which describes a whole window.
        min_valid: Leaves out windows with less than this share of valid pixels.
        valid_in: The layers in which a pixel must be valid to count; all images by default.
    """

    def __init__(
        self,
        dataset: Dataset,
        size: Size,
        *,
        stride: Size | None = None,
        shuffle: bool = False,
        seed: int = 0,
        pad: bool | None = None,
        min_valid: float | None = None,
        valid_in: Names | None = None,
    ) -> None:
        super().__init__(locals())

    def _build(self) -> _core.Sampler:
        return _core.Sampler.grid(core_of(self.dataset), to_json(self._settings))
