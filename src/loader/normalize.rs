//! The figures by which an image is normalised.

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
use crate::parse::setting;

/// Gives `(value - mean) / std`, with one number for all bands or one for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Normalize {
    #[serde(deserialize_with = "setting::numbers")]
    mean: Vec<f64>,
    #[serde(deserialize_with = "setting::numbers")]
    std: Vec<f64>,
}

impl Normalize {
    /// The figures are in the layer's units, after its scale and offset.
    pub fn new(mean: impl Into<Vec<f64>>, std: impl Into<Vec<f64>>) -> Self {
        Self { mean: mean.into(), std: std.into() }
    }

    /// Adds it to the factor and the term of each band.
    pub(super) fn apply(&self, bands: &mut [[f64; 2]]) {
        for (band, [scale, offset]) in bands.iter_mut().enumerate() {
            let [mean, std] = [&self.mean, &self.std]
                .map(|figures| figures.get(band).copied().unwrap_or(figures[0]));
            (*scale, *offset) = (*scale / std, (*offset - mean) / std);
        }
    }

    pub(super) fn check(&self, layer: &str, bands: usize) -> Result<()> {
        let Self { mean, std } = self;
        if [mean, std].iter().any(|figures| figures.len() != 1 && figures.len() != bands) {
            bail!(
                Config,
                "layer `{layer}` has {bands} bands, but {} means and {} deviations; give one, or \
                 one for each",
                mean.len(),
                std.len()
            );
        }
        if !std.iter().all(|std| std.is_normal()) || !mean.iter().all(|mean| mean.is_finite()) {
            bail!(Config, "the means of layer `{layer}` must be finite, and its deviations not 0");
        }
        Ok(())
    }
}
