//! What a layer of objects is made of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
use crate::parse::setting::options;

options! {
    /// How a detector's outputs become a layer of objects.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct ObjectOptions {
        /// Detections with a lower score are left out before any are merged.
        min_score: Option<f64> => set(f64),
        /// The name of each label. By default they are those of the dataset's boxes
        /// or instances.
        class_names: Option<BTreeMap<i64, String>> => set(BTreeMap<i64, String>),
        /// The least overlap of two detections of one object, on the ground that both of their
        /// windows show. It is 0.3 by default.
        min_iou: f64 = 0.3 => set(f64),
        /// The pixels by which the detector may miss an edge. It is 4 by default.
        tolerance: f64 = 4.0 => set(f64),
        /// A mask holds the pixels that are above this; 0 suits logits. Without it, masks of floats
        /// must be from 0 to 1, and it is 0.5.
        threshold: Option<f64> => set(f64),
        /// The layer's CRS. By default it is that of the scenes, or EPSG:4326 if they have several.
        crs: Option<String> => into(String),
        /// Whether to replace a file that exists.
        force: bool => set(bool),
    }
}

impl ObjectOptions {
    /// The defaults, which each setter names.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn check(&self) -> Result<()> {
        if !(self.min_iou > 0.0 && self.min_iou <= 1.0) {
            bail!(Config, "min_iou is {}; give a number above 0, and at most 1", self.min_iou);
        }
        if !(0.0..f64::INFINITY).contains(&self.tolerance) {
            bail!(Config, "tolerance is {}; give a number of pixels from 0", self.tolerance);
        }
        for (name, value) in [("min_score", self.min_score), ("threshold", self.threshold)] {
            if value.is_some_and(f64::is_nan) {
                bail!(Config, "{name} is NaN; give a number");
            }
        }
        Ok(())
    }
}
