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
        /// values. A single band gives class 1 where it is above the threshold.
        classes: bool => set(bool),
        /// The score of a single band above which it gives class 1; 0 suits logits. Without it the
        /// scores must be from 0 to 1, and it is 0.5.
        threshold: Option<f64> => set(f64),
        /// Red, green, blue and alpha for each class from 0.
        colours: Option<Vec<[u8; 4]>> => set(Vec<[u8; 4]>),
        /// A name for each band of the map.
        band_names: Option<Vec<String>> => set(Vec<String>),
        /// The map's nodata value. By default it is NaN, or 255 for classes, and other integers
        /// get a mask. A value of the input's that no output is likely to have, as -9999, is kept.
        #[serde(with = "crate::parse::setting::any_float")]
        nodata: Option<f64> => set(f64),
        /// The pixels of a model's outputs for each of its input's: 1/16 for the tokens of 16-pixel
        /// patches, 4 for super-resolution, and 1 over the stride for one vector a window.
        output_scale: Option<f64> => set(f64),
        /// Whether to put the map on the grid of the files, if the dataset has a `resolution`.
        source_grid: bool => set(bool),
        /// Stores floats from minus this to plus this as `int8`, with a scale.
        int8: Option<f64> => set(f64),
        /// Whether an output of NaN over valid input gives nodata, and not an error.
        allow_nan: bool => set(bool),
        /// Whether to skip the maps that exist, as a rerun should. They must have been made from
        /// the same data, with the same settings, by a model that `model_name` or `model_summary`
        /// shows to be the same.
        resume: bool => set(bool),
        /// Text that changes whenever the model does, such as a hash of its checkpoint.
        model_name: Option<String> => into(String),
        /// Up to six numbers that follow from the model's outputs for a fixed input. Those of one
        /// model may differ by 0.001, as on other hardware.
        model_summary: Option<Vec<f64>> => set(Vec<f64>),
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

    pub(super) fn knows_model(&self) -> bool {
        self.model_name.is_some() || self.model_summary.is_some()
    }
}
