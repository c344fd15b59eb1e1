//! The settings of one layer.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Composite, DateCount, Preset, Quality};
use crate::error::{Result, error};
use crate::format::{MemoryArray, Number, PixelSource, Sources, Supplied, UNSCALED};
use crate::geometry::{Length, Size, Spacing};
use crate::parse::interval::Interval;
use crate::parse::setting::{self, keywords, options};
use crate::stac::Stac;

keywords! {
    /// What a layer gives for each sample.
    Kind {
        /// Measurements, in any number of bands.
        Image = "image",
        /// A class for each pixel, from rasters or from vectors.
        Mask = "mask",
        /// A number for each feature in the window, from 1, and 0 elsewhere.
        Instances = "instances",
        /// A box and a class for each feature in the window.
        Boxes = "boxes",
        /// The value of the feature at the window's centre, or columns of the manifest.
        Target = "target",
    }
}

keywords! {
    /// How pixels are brought to another grid.
    Resampling {
        /// The pixel under the centre; the default for masks.
        Nearest = "nearest",
        /// The default for images.
        Bilinear = "bilinear",
        /// Catmull-Rom.
        Cubic = "cubic",
        /// The mean of the pixels covered, by area.
        Average = "average",
        /// The most common of the pixels covered.
        Mode = "mode",
    }
}

keywords! {
    /// What ground without a feature means.
    Outside {
        /// It was looked at and holds nothing: a class like any other.
        Background = "background",
        /// Nothing is known of it: it is invalid, as nodata is.
        Unlabelled = "unlabelled",
    }
}

keywords! {
    /// What the numbers of a raster mask are.
    MaskHolds {
        /// Classes as they are stored, in each of its bands.
        Classes = "classes",
        /// Quantities, such as heights.
        Values = "values",
    }
}

keywords! {
    /// The pixel size of a layer that does not take the dataset's.
    Resolution {
        /// That of its own files.
        Native = "native",
    }
}

impl Resampling {
    /// How many pixels of the coarser grid it reaches from a pixel's centre.
    pub(crate) fn radius(self) -> f64 {
        match self {
            Self::Nearest | Self::Average | Self::Mode => 0.5,
            Self::Bilinear => 1.0,
            Self::Cubic => 2.0,
        }
    }

    pub(crate) fn keeps_values(self) -> bool {
        matches!(self, Self::Nearest | Self::Mode)
    }
}

options! {
    /// A named set of rasters, volumes or vector files of one [`Kind`].
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Layer {
        kind: Option<Kind>,
        #[serde(deserialize_with = "setting::texts")]
        #[serde(serialize_with = "crate::storage::hide_queries")]
        paths: Vec<String>,
        #[serde(skip)]
        sources: Sources,
        /// Takes the files from a STAC catalogue.
        stac: Option<Stac> => set(Stac),
        /// Keeps only files whose names match this regular expression.
        filter: Option<String> => into(String),
        /// A regular expression for file names, with the groups `band`, `date` and `scene`.
        pattern: Option<String> => into(String),
        /// Another layer's pattern, which dates this one's files if it fits them all.
        #[serde(skip)]
        borrowed_pattern: Option<String>,
        /// Knows a product's file names, scale, offset, nodata and clouds.
        preset: Option<Preset> => set(Preset),
        /// The processing baseline of Sentinel-2 files for which nothing else gives one.
        assume_baseline: Option<f64> => set(f64),
        /// The `strftime` format of the pattern's date, where it is not year, month, day.
        date_format: Option<String> => into(String),
        /// Takes each file's date from its tags.
        date_tags: bool => set(bool),
        /// Its files hold for all dates, whatever date they state.
        undated: bool => set(bool),
        /// Makes each sample a stack of this many dates or periods, or of all.
        dates: Option<DateCount> => into(DateCount),
        /// Makes each sample a stack with a step for each period of this length.
        period: Option<Interval> => set(Interval),
        /// How the dates of a period become one image; the median by default. Without a period,
        /// all dates make one.
        composite: Option<Composite> => set(Composite),
        /// Makes each sample a stack of the dates that lie this many steps from its own, counted
        /// along the dates of the first image layer.
        steps: Vec<i64> => set(impl Into<Vec<i64>>),
        /// Pairs the nearest date that is at most this far from the sample's.
        within: Option<Interval> => set(Interval),
        /// Shows the date that is this much later than the sample's, or earlier if it is negative.
        time_offset: Option<Interval> => set(Interval),
        /// Where it has no file it is invalid, and the other layers still give samples.
        optional: bool => set(bool),
        /// Keeps the pixel size of its files, over the same ground as the other layers.
        resolution: Option<Resolution> => set(Resolution),
        /// Its stack chooses dates by itself, rather than share those of the other stacks.
        own_dates: bool => set(bool),
        /// The layer's own window size, around the centre of the sampler's.
        size: Option<Size> => into(Size),
        /// The CRS of files that give coordinates without one, or in a local one.
        #[serde(deserialize_with = "setting::some_text")]
        assume_crs: Option<String> => into(String),

        /// The bands to read, in order: numbers from 1, or names.
        #[serde(deserialize_with = "setting::texts")]
        bands: Vec<String> => texts(),
        #[serde(deserialize_with = "setting::some_text")]
        nodata: Option<String>,
        /// Whether a band that the files tag as alpha marks invalid pixels, rather than holds data.
        /// By default its name and its values decide.
        alpha: Option<bool> => set(bool),
        /// The band that marks invalid pixels.
        quality: Option<Quality> => set(Quality),
        /// How pixels are brought to another grid.
        resampling: Option<Resampling> => set(Resampling),
        /// Multiplies values when they are cast to floats, in place of the files' own scale: one
        /// number, or one for each band.
        #[serde(deserialize_with = "setting::numbers")]
        scale: Vec<f64> => set(impl Into<Vec<f64>>),
        /// Is added after the scale, in place of the files' own offset.
        #[serde(deserialize_with = "setting::numbers")]
        offset: Vec<f64> => set(impl Into<Vec<f64>>),
        /// The central wavelength of each band in micrometres, in place of a preset's or a
        /// catalogue's.
        #[serde(deserialize_with = "setting::numbers")]
        wavelengths: Vec<f64> => set(impl Into<Vec<f64>>),
        /// What a raster mask holds. By default it holds values if it has a scale, an offset or
        /// fractions, and classes otherwise.
        holds: Option<MaskHolds> => set(MaskHolds),
        /// The class of each colour of a colour-coded mask. A colour is written like `#0000ff`,
        /// `0,0,255` or `transparent`.
        colours: IndexMap<String, i64> => named(i64),

        /// Reads a scene that has only control points or RPCs as it is stored, with no place.
        ignore_control_points: bool => set(bool),
        /// Says that labels fit a photograph's stored pixels, although an EXIF tag turns it.
        ignore_orientation: bool => set(bool),
        /// The names of an array's axes, such as `zyx` or `zcyx`.
        axes: Option<String> => into(String),
        /// The size of a voxel, as z, y and x, in place of the arrays' own. It may have a unit.
        voxel_size: Spacing => set(impl Into<Spacing>),
        /// Where the corner of the first voxel lies, in place of the arrays' own offset.
        origin: Spacing => set(impl Into<Spacing>),

        /// The attribute of each feature that holds its class or value.
        class_field: Option<String> => into(String),
        /// The number of each class of the class field. Without it, numbers stand for themselves
        /// and names are numbered from 1 in alphabetical order.
        classes: IndexMap<String, i64> => named(i64),
        /// The table of a vector file that has several.
        #[serde(serialize_with = "crate::storage::hide_queries")]
        table: Option<String> => into(String),
        /// The encoding of text in vector files that do not say, such as `cp1251` or `gbk`.
        encoding: Option<String> => into(String),
        /// Keeps only features that meet this SQL condition; `where` in a config.
        #[serde(rename = "where")]
        condition: Option<String> => into(String),
        /// How far lines and points are widened to each side.
        buffer: Option<Length> => set(Length),
        /// Burns every pixel that a feature touches, not only those whose centres it covers.
        all_touched: bool => set(bool),
        /// What ground without a feature means. The default is background.
        outside: Option<Outside> => set(Outside),
        /// The class of the background. The default is 0.
        background: i64 => set(i64),
        /// A vector file of the areas that were labelled. All else is unlabelled.
        #[serde(serialize_with = "crate::storage::hide_queries")]
        labelled: Option<String> => into(String),

        /// The columns of the manifest that make a target. The default is the layer's name.
        #[serde(deserialize_with = "setting::texts")]
        columns: Vec<String> => texts(),
    }
}

impl Layer {
    /// A layer from files, folders, globs or URLs. With a manifest or STAC there are no paths.
    pub fn new(kind: Kind, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = paths.into_iter().map(|path| path.as_ref().to_string_lossy().into()).collect();
        Self { kind: Some(kind), paths, ..Self::default() }
    }

    /// An image layer.
    pub fn image(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::new(Kind::Image, paths)
    }

    /// A mask layer.
    pub fn mask(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::new(Kind::Mask, paths)
    }

    /// A layer whose pixels the manifest, [`stac`](Self::stac) or [`source`](Self::source) gives.
    pub fn of_kind(kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::default() }
    }

    /// Adds pixels that your own code reads, or replaces those of that name. The name stands for
    /// a file's wherever one is shown, matched or stored.
    #[must_use]
    pub fn source(mut self, name: &str, source: impl PixelSource) -> Self {
        self.sources.insert(name.into(), Supplied::Pixels(Arc::new(source)));
        self
    }

    /// The same for an array in memory, with its coordinates and dates.
    #[must_use]
    pub fn array(mut self, name: &str, array: MemoryArray) -> Self {
        self.sources.insert(name.into(), Supplied::Array(Arc::new(array)));
        self
    }

    /// The first of its settings that needs files with dates, if it has any.
    pub(crate) fn setting_of_time(&self) -> Option<&'static str> {
        let set = [
            ("period", self.period.is_some()),
            ("within", self.within.is_some()),
            ("time_offset", self.time_offset.is_some()),
            ("dates", self.dates.is_some()),
            ("steps", !self.steps.is_empty()),
            ("composite", self.composite.is_some()),
        ];
        set.iter().find(|it| it.1).map(|it| it.0)
    }

    /// Whether it names its files or sources itself.
    pub(crate) fn has_paths(&self) -> bool {
        !(self.paths.is_empty() && self.sources.is_empty())
    }

    /// The value that marks missing pixels, in place of the files' own. `None` means that there
    /// is none. For vectors it is the value of unlabelled ground.
    #[must_use]
    pub fn nodata(mut self, nodata: Option<f64>) -> Self {
        self.nodata = Some(nodata.map_or("none".into(), |value| format!("{value:?}")));
        self
    }

    /// The same for 64-bit whole numbers, of which a float holds only some.
    #[must_use]
    pub fn whole_nodata(mut self, nodata: impl Into<i128>) -> Self {
        self.nodata = Some(nodata.into().to_string());
        self
    }

    /// A band's scale and offset, each of which is its file's `own` unless it is set here.
    pub(crate) fn scaling(&self, band: usize, own: [f64; 2]) -> [f64; 2] {
        if self.holds == Some(MaskHolds::Classes) {
            return UNSCALED;
        }
        [(&self.scale, own[0]), (&self.offset, own[1])]
            .map(|(given, own)| given.get(band).or(given.first()).copied().unwrap_or(own))
    }

    /// The nodata value that the user set: `Some(None)` if they said that there is none.
    pub(crate) fn chosen_nodata(&self) -> Result<Option<Option<Number>>> {
        let parse = |text: &str| match text.trim().to_lowercase().as_str() {
            "none" => Ok(None),
            number => number
                .parse()
                .map(Some)
                .map_err(|_| error!(Config, "nodata is `{text}`; give a number, `nan` or `none`")),
        };
        self.nodata.as_deref().map(parse).transpose()
    }
}

crate::storage::debug_redacted!(Layer);
