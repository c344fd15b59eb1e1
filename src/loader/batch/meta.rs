//! Where a sample came from.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Orientation;
use crate::error::{Result, bail};
use crate::geometry::{Affine, X, Y};

/// Where a sample came from. Position and transform are those of the window of the sampler's size.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Meta {
    /// Its number in the epoch, over all ranks.
    pub index: u64,
    /// The file of the first image layer that it falls on.
    pub source: String,
    /// That file's date in ISO 8601, or its step in time.
    pub time: Option<String>,
    /// The window's first pixel in that file, as z, y and x, before any augmentation. On a common grid it
    /// counts that grid's pixels from the file's corner.
    pub origin: [i64; 3],
    /// The window's size, as z, y and x.
    pub shape: [usize; 3],
    /// Its CRS, as a code or as WKT.
    pub crs: Option<String>,
    /// From its columns and rows to the CRS, after any flip, rotation and scaling, in the order of rasterio's `Affine`.
    pub transform: [f64; 6],
    /// The flips and turns that were applied.
    pub orientation: Orientation,
    /// The degrees by which it was rotated, anticlockwise.
    pub rotation: f64,
    /// The same about the y and x axes. `transform` follows neither these nor `elastic`.
    pub tilt: [f64; 2],
    /// The factor by which what it shows was enlarged.
    pub scale: f64,
    /// A number for the caller's own randomness, which depends on seed, epoch and index alone.
    pub seed: u64,
    /// Whether it only repeats another sample, so that all ranks take equally many steps.
    pub is_padding: bool,
    /// Its row in the manifest, from 0.
    pub row: Option<u32>,
    /// The id of its place in a list, or null.
    #[serde(default)]
    pub id: serde_json::Value,
    /// The chosen columns of that place.
    #[serde(default)]
    pub columns: serde_json::Map<String, serde_json::Value>,
    /// For each layer that shows dates of its own, that of each step, or the start of its period.
    /// It is empty text where a step has none.
    pub dates: IndexMap<String, Vec<String>>,
    /// For each layer that keeps its own resolution, its transform.
    #[serde(default)]
    pub transforms: IndexMap<String, [f64; 6]>,
    /// In a ragged batch, the shape of each layer before padding.
    pub shapes: IndexMap<String, Vec<usize>>,
    /// The attributes of its file, if the loader was asked for them.
    pub attributes: serde_json::Map<String, serde_json::Value>,
    /// That of each view, if there are several. All else describes the first.
    pub views: Vec<Meta>,
}

impl Meta {
    /// Fails if a batch is padded, as the padding would pass for ground.
    pub(crate) fn expect_one_shape(batch: &[Self]) -> Result<()> {
        if batch.windows(2).any(|pair| pair[0].shapes != pair[1].shapes) {
            bail!(
                Config,
                "samples that differ in shape were padded to fill a batch; use batches of 1"
            );
        }
        Ok(())
    }

    /// The transform of a layer whose window is `height` by `width` around the same centre.
    pub fn transform_of(&self, height: usize, width: usize) -> [f64; 6] {
        let shift = [(X, width), (Y, height)]
            .map(|(axis, side)| (self.shape[axis] as f64 - side as f64) / 2.0);
        Affine(self.transform).after(&Affine::translation(shift)).0
    }
}
