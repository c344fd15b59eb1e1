//! The statistics of a dataset, as data and as a table.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// The most distinct values of a mask that are listed.
pub(super) const MAX_CLASSES: usize = 1 << 16;
/// The most classes in a table, as a mask may have one for each object.
pub(crate) const PRINTED_CLASSES: usize = 50;

/// Figures for the valid pixels of a dataset or a part. It prints as a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// The layers, by name.
    pub layers: IndexMap<String, LayerStats>,
}

/// Figures for one layer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayerStats {
    /// The pixels that count.
    pub valid: u64,
    /// The pixels that are nodata, masked, cloudy or unlabelled.
    pub invalid: u64,
    /// For an image, and a mask of measurements or of several bands: each band, after its scale
    /// and offset.
    pub bands: Vec<BandStats>,
    /// Whether the values are complex, and the figures those of their real parts.
    #[serde(default)]
    pub is_complex: bool,
    /// Whether it is a mask, which is never normalised.
    #[serde(default)]
    pub is_mask: bool,
    /// For a mask, the pixels of each class; for other labels, the features. It is empty if
    /// there are more than 65,536 classes.
    pub classes: BTreeMap<i64, u64>,
}

/// Figures for one band. All are 0 if no pixel is valid.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BandStats {
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub std: f64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// Percentiles 1, 2, 5, 25, 50, 75, 95, 98 and 99, to within 0.025%.
    pub percentiles: BTreeMap<u32, f64>,
}

/// Ends a table that shows the first [`PRINTED_CLASSES`] of `count`.
pub(crate) fn write_other_classes(f: &mut fmt::Formatter<'_>, count: usize) -> fmt::Result {
    match count.saturating_sub(PRINTED_CLASSES) {
        0 => Ok(()),
        others => writeln!(f, "  and {others} more classes, which the JSON lists"),
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, layer) in &self.layers {
            let LayerStats { valid, invalid, .. } = *layer;
            let percent = valid as f64 / (valid + invalid) as f64 * 100.0;
            match valid + invalid {
                0 => writeln!(f, "{name}")?,
                _ => writeln!(f, "{name}: {valid} valid pixels, {percent:.1}% of all")?,
            }
            if !layer.bands.is_empty() {
                let titles = ["mean", "std", "min", "2%", "median", "98%", "max"];
                writeln!(f, "  band{}", titles.map(|title| format!("{title:>12}")).concat())?;
            }
            for (band, number) in layer.bands.iter().zip(1..) {
                let [low, median, high] =
                    [2, 50, 98].map(|share| band.percentiles.get(&share).copied().unwrap_or(0.0));
                let decimals = if band.max.abs().max(band.min.abs()) < 100.0 { 4 } else { 1 };
                let figures = [band.mean, band.std, band.min, low, median, high, band.max]
                    .map(|figure| format!(" {figure:>11.decimals$}"));
                writeln!(f, "  {number:>4}{}", figures.concat())?;
            }
            if layer.valid > 0 && layer.bands.is_empty() && layer.classes.is_empty() {
                writeln!(f, "  more than {MAX_CLASSES} classes, which are not counted")?;
            }
            let all = layer.classes.values().sum::<u64>() as f64;
            for (class, count) in layer.classes.iter().take(PRINTED_CLASSES) {
                writeln!(f, "  class {class:<6}{count:>14}{:>8.2}%", *count as f64 / all * 100.0)?;
            }
            write_other_classes(f, layer.classes.len())?;
        }
        Ok(())
    }
}
