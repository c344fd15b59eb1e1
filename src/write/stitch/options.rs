//! What a map is made of.

use serde::{Deserialize, Serialize};

use super::Blend;
use crate::parse::setting::options;
use crate::write::WriteOptions;

options! {
    /// How overlapping windows become maps.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct StitchOptions {
        /// How overlaps are blended: by default smoothly, but cropped for one band of whole numbers
        /// or values with colours.
        blend: Option<Blend> => set(Blend),
        /// Whether to write the band with the highest value, counted from 0, in place of the
        /// values. A single band gives class 1 where it is above 0.5.
        classes: bool => set(bool),
        /// Red, green, blue and alpha for each class from 0.
        colours: Option<Vec<[u8; 4]>> => set(Vec<[u8; 4]>),
        /// A name for each band of the map.
        band_names: Option<Vec<String>> => set(Vec<String>),
        /// The map's nodata value. By default it is the input's if the values have the input's type
        /// and bands, and else NaN, or 255 for classes. Other integers get a mask.
        #[serde(with = "crate::parse::setting::any_float")]
        nodata: Option<f64> => set(f64),
        /// Whether to skip the maps that exist, as a rerun should.
        resume: bool => set(bool),
        /// This process's number. Each map is made by one of the processes.
        rank: u64 => set(u64),
        /// The number of processes that share the maps; 1 by default.
        world_size: Option<u64> => set(u64),
        /// How maps are stored, and the memory and threads for blending and writing them.
        write: WriteOptions => set(WriteOptions),
    }
}

impl StitchOptions {
    /// The defaults, which each setter names.
    pub fn new() -> Self {
        Self::default()
    }
}
