//! One window of a dataset.

use super::{Batch, LoaderOptions};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::sampler::ListSampler;

impl Dataset {
    /// A batch of the one window that spans left, bottom, right and top in the dataset's CRS.
    ///
    /// For another CRS, a date or cast values, give [`ListSampler::of_bounds`] to a loader.
    pub fn read(&self, bounds: [f64; 4]) -> Result<Batch> {
        LoaderOptions::new().build(&ListSampler::of_bounds([bounds]).build(self)?)?.get(0, 0)
    }
}
