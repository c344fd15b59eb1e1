"""The layers of a dataset, one class for each kind."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Literal, TypeAlias

from .._frames import take_frames
from .._settings import Settings, describe, given
from .._types import Data, Length, Names, Numbers, Size
from ..errors import ConfigError
from .arrays import Array, take_arrays
from .stac import Stac

Bands: TypeAlias = int | str | Sequence[int | str]
Nodata: TypeAlias = float | Literal["none"]
Resampling: TypeAlias = Literal["nearest", "bilinear", "cubic", "average", "mode"]
Preset: TypeAlias = Literal["landsat-c2", "sentinel2-l2a"]
Outside: TypeAlias = Literal["background", "unlabelled"]


class Quality(Settings):
    """A band that says which pixels of the same acquisition are unfit, such as clouds.

    Args:
        band: Its name in the layer's pattern or STAC items, or its number in each file, from 1.
        values: Pixels with one of these values are invalid.
        bits: Pixels with one of these bits set are invalid. The lowest bit is 0.
    """

    def __init__(
        self,
        band: int | str,
        *,
        values: Sequence[int] | None = None,
        bits: Sequence[int] | None = None,
    ) -> None:
        super().__init__(given(locals()))


class Layer(Settings):
    """A set of rasters, volumes or vector files. Each kind takes the settings that apply to it.

    Args:
        paths: Files, folders, globs or URLs; or NumPy arrays, xarray objects or GeoDataFrames.
            With a manifest or STAC there are none. An array is read where it is, so it must not
            change.
        transform: Places an array: rasterio's `Affine`, or its a to f.
        crs: The CRS of an array that states none.
        times: The date of a NumPy array, or that of each step along its first axis.
        stac: Takes the files from a catalogue.
        filter: Keeps only files whose names match this regular expression.
        pattern: A regular expression for file names, with the groups `band`, `date` and `scene`.
        preset: Knows a product's file names, scale, offset, nodata and clouds.
        assume_baseline: The processing baseline of Sentinel-2 files for which nothing else gives
            one.
        date_format: The `strftime` format of the pattern's date, if not year, month, day.
        date_tags: Takes each file's date from its tags.
        undated: Its files hold for all dates, whatever date they state.
        dates: Makes each sample a stack of this many dates or periods, or of `"all"`.
        period: Makes each sample a stack with a step for each period, such as `"1month"`.
        composite: How the dates of a period become one image; the median by default. Without a
            period, all dates make one.
        steps: Makes each sample a stack of the dates that lie this many steps from its own, counted
            along the dates of the first image layer.
        within: Pairs the nearest date that is at most this far from the sample's, such as `"7d"`.
        time_offset: Shows the date that is this much later than the sample's, such as `"-1year"`.
        optional: Where it has no file it is invalid, and the other layers still give samples.
        resolution: With `"native"` it keeps its files' pixel size, over the same ground.
        own_dates: Its stack chooses dates by itself, rather than share those of the other stacks.
        size: The layer's own window size, around the centre of the sampler's.
        assume_crs: The CRS of files that give coordinates without one.
        bands: The bands to read, in order: numbers from 1, or names.
        nodata: The value of missing pixels in place of the files' own, or `"none"`. For vectors
            it is the value of unlabelled ground.
        alpha: Whether a band that the files tag as alpha marks invalid pixels, rather than holds
            data. By default its name and its values decide.
        quality: The band that marks invalid pixels.
        resampling: How pixels are brought to another grid.
        scale: Multiplies values when they are cast to floats, in place of the files' own scale:
            one number, or one for each band.
        offset: Is added after the scale, in place of the files' own offset.
        wavelengths: The central wavelength of each band in micrometres.
        holds: What a raster mask holds. By default it holds values if it has a scale, an offset or
            fractions, and classes otherwise.
        colours: The class of each colour of a colour-coded mask. A colour is written like
            `"#0000ff"`, `(0, 0, 255)` or `"transparent"`.
        ignore_control_points: Reads a scene that has only control points or RPCs as it is stored,
            with no place.
        ignore_orientation: Says that labels fit a photograph's stored pixels, although an EXIF tag
            turns it.
        axes: The names of an array's axes, such as `zyx` or `zcyx`.
        voxel_size: The size of a voxel as z, y and x, in place of the arrays' own. It may have a
            unit, as in `"1.5mm"`.
        origin: Where the corner of the first voxel lies, in place of the arrays' own offset.
        class_field: The attribute of each feature that holds its class or value.
        classes: The number of each class of that field.
        table: The table of a vector file that has several.
        encoding: The encoding of text in vector files that do not say, such as `cp1251`.
        where: Keeps only features that meet this SQL condition.
        buffer: How far lines and points are widened to each side.
        all_touched: Burns every pixel that a feature touches.
        outside: What ground without a feature means; background by default.
        background: The class of the background; 0 by default.
        labelled: A vector file of the areas that were labelled. All else is unlabelled.
        columns: The columns of the manifest that make a target; the layer's name by default.
    """

    kind: ClassVar[str]

    _arrays: Sequence[Array] = ()
    _frames: Mapping[str, bytes] = MappingProxyType({})

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        settings = given(arguments)
        self._frames = take_frames(settings, "paths", "labelled")
        self._arrays = take_arrays(settings)
        if self._arrays and self.kind not in ("image", "mask"):
            raise ConfigError(f"an array cannot hold {self.kind}; give a GeoDataFrame or a file")
        if isinstance(settings.get("steps"), int):
            settings["steps"] = [settings["steps"]]
        super().__init__({**settings, "kind": self.kind})

    def __repr__(self) -> str:
        return describe(self, **given(self._settings, "kind"))


class Image(Layer):
    """Measurements in any number of bands. `Layer` describes the settings."""

    kind = "image"

    def __init__(
        self,
        paths: Data | None = None,
        *,
        stac: Stac | None = None,
        filter: str | None = None,
        pattern: str | None = None,
        preset: Preset | None = None,
        assume_baseline: float | None = None,
        composite: Literal["median", "mean", "max", "least-cloudy"] | None = None,
        wavelengths: Numbers | None = None,
        date_format: str | None = None,
        date_tags: bool = False,
        undated: bool = False,
        dates: int | Literal["all"] | None = None,
        period: str | None = None,
        steps: int | Sequence[int] | None = None,
        within: str | None = None,
        time_offset: str | None = None,
        optional: bool = False,
        resolution: Literal["native"] | None = None,
        transform: Sequence[float] | None = None,
        crs: Any = None,
        times: Any = None,
        own_dates: bool = False,
        size: Size | None = None,
        assume_crs: str | None = None,
        bands: Bands | None = None,
        nodata: Nodata | None = None,
        alpha: bool | None = None,
        quality: Quality | None = None,
        resampling: Resampling | None = None,
        scale: Numbers | None = None,
        offset: Numbers | None = None,
        ignore_control_points: bool = False,
        ignore_orientation: bool = False,
        axes: str | None = None,
        voxel_size: Numbers | str | None = None,
        origin: Numbers | str | None = None,
    ) -> None:
        super().__init__(locals())


class Mask(Layer):
    """A class for each pixel, from rasters or vectors. `Layer` describes the settings."""

    kind = "mask"

    def __init__(
        self,
        paths: Data | None = None,
        *,
        stac: Stac | None = None,
        filter: str | None = None,
        pattern: str | None = None,
        preset: Preset | None = None,
        date_format: str | None = None,
        date_tags: bool = False,
        undated: bool = False,
        dates: int | Literal["all"] | None = None,
        period: str | None = None,
        steps: int | Sequence[int] | None = None,
        within: str | None = None,
        time_offset: str | None = None,
        optional: bool = False,
        resolution: Literal["native"] | None = None,
        transform: Sequence[float] | None = None,
        crs: Any = None,
        times: Any = None,
        own_dates: bool = False,
        size: Size | None = None,
        assume_crs: str | None = None,
        bands: Bands | None = None,
        nodata: Nodata | None = None,
        alpha: bool | None = None,
        quality: Quality | None = None,
        resampling: Resampling | None = None,
        scale: Numbers | None = None,
        offset: Numbers | None = None,
        holds: Literal["classes", "values"] | None = None,
        colours: Mapping[Any, int] | None = None,
        ignore_control_points: bool = False,
        ignore_orientation: bool = False,
        axes: str | None = None,
        voxel_size: Numbers | str | None = None,
        origin: Numbers | str | None = None,
        class_field: str | None = None,
        classes: Mapping[Any, int] | None = None,
        table: str | None = None,
        encoding: str | None = None,
        where: str | None = None,
        buffer: Length | None = None,
        all_touched: bool = False,
        outside: Outside | None = None,
        background: int | None = None,
        labelled: Data | None = None,
    ) -> None:
        super().__init__(locals())


class _Features(Layer):
    def __init__(
        self,
        paths: Data | None = None,
        *,
        stac: Stac | None = None,
        filter: str | None = None,
        pattern: str | None = None,
        date_format: str | None = None,
        optional: bool = False,
        size: Size | None = None,
        assume_crs: str | None = None,
        nodata: Nodata | None = None,
        class_field: str | None = None,
        classes: Mapping[Any, int] | None = None,
        table: str | None = None,
        encoding: str | None = None,
        where: str | None = None,
        buffer: Length | None = None,
        all_touched: bool = False,
        outside: Outside | None = None,
        background: int | None = None,
        labelled: Data | None = None,
        columns: Names | None = None,
    ) -> None:
        super().__init__(locals())


class Instances(_Features):
    """A number for each feature in the window, from 1. `Layer` describes the settings."""

    kind = "instances"


class Boxes(_Features):
    """A box and a class for each feature in the window. `Layer` describes the settings.

    A batch has two lists with an array for each sample: `NAME` holds left, top, right and bottom
    in pixels, and `NAME_classes` the classes.
    """

    kind = "boxes"


class Target(_Features):
    """The value of the feature at the window's centre, or columns of the manifest.

    `Layer` describes the settings.
    """

    kind = "target"
