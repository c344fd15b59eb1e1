//! What a map is made of.

use serde::{Deserialize, Serialize};

use super::Blend;
use crate::parse::setting::setters;
use crate::write::WriteOptions;

/// How overlapping windows become maps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StitchOptions {
    pub(crate) blend: Option<Blend>,
    pub(crate) classes: bool,
    pub(crate) colours: Option<Vec<[u8; 4]>>,
    pub(crate) band_names: Option<Vec<String>>,
    #[serde(with = "crate::parse::setting::any_float")]
    pub(crate) nodata: Option<f64>,
    pub(crate) resume: bool,
    pub(crate) rank: u64,
    pub(crate) world_size: Option<u64>,
    pub(crate) write: WriteOptions,
}

impl StitchOptions {
    /// The defaults, which each setter names.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// How overlaps are blended: by default smoothly, but cropped for one band of whole
        /// numbers or values with colours.
        blend: Blend,
        /// Whether to write the band with the highest value, counted from 0, in place of the
        /// values. A single band gives class 1 where it is above 0.5.
        classes: bool,
        /// Red, green, blue and alpha for each class from 0.
        colours: Vec<[u8; 4]>,
        /// A name for each band of the map.
        band_names: Vec<String>,
        /// The map's nodata value. By default it is the input's if the values have the input's
        /// type and bands, and else NaN, or 255 for classes. Other integers get a mask.
        nodata: f64,
        /// Whether to skip the maps that exist, as a rerun should.
        resume: bool,
        /// This process's number. Each map is made by one of the processes.
        rank: u64,
        /// The number of processes that share the maps; 1 by default.
        world_size: u64,
        /// How maps are stored, and the memory and threads for blending and writing them.
        write: WriteOptions,
    }
}
