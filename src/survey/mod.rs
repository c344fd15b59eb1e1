//! Summaries that need pixels: valid area, class counts and band statistics.

mod features;
mod figures;
mod moments;
mod runs;
mod scan;
mod stats;
mod tally;

pub(crate) use features::{FeatureCentre, feature_centres};
pub use figures::{BandStats, LayerStats, Stats};
pub(crate) use figures::{PRINTED_CLASSES, write_other_classes};
pub(crate) use moments::Moments;
pub(crate) use runs::Runs;
pub(crate) use scan::{Measure, ordering_tile, reading_tile};
pub(crate) use tally::{Count, Tally};
