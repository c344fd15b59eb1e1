"""Settings of the random changes that are made while a window is read."""

from ._settings import Settings, given
from ._types import Numbers


class Elastic(Settings):
    """A smooth random deformation, for a `RandomSampler`.

    Args:
        spacing: The pixels between the points that move: one number, `(y, x)` or `(z, y, x)`.
        sigma: The standard deviation of their steps, in pixels. It may be up to a sixth of
            `spacing`, and no step is over twice as long.
    """

    def __init__(self, spacing: Numbers, sigma: Numbers) -> None:
        super().__init__(given(locals()))


class Intensity(Settings):
    """Random changes to each image layer, for a `Loader`. Each also takes a range, `(low, high)`.

    They come after the cast and any normalisation, in the order gamma, gain, shift and noise. All
    bands and dates of a layer change alike, and invalid pixels stay 0.

    Args:
        gain: Multiplies by a factor that is up to this far from 1.
        shift: Adds a number that is up to this far from 0.
        gamma: Bends each band between its least and greatest value, by an exponent in this range.
        noise: Adds noise with this standard deviation.
    """

    def __init__(
        self,
        *,
        gain: Numbers | None = None,
        shift: Numbers | None = None,
        gamma: Numbers | None = None,
        noise: Numbers | None = None,
    ) -> None:
        super().__init__(given(locals()))
