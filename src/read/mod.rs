//! From windows to pixels: mosaicking, warping and burning.
//!
//! A read is planned first, with no pixel touched. A plan says which blocks it needs, so the plans
//! of future samples tell the cache what to keep and the storage what to fetch.

mod blocks;
mod burn;
mod canvas;
mod composite;
mod deform;
mod estimate;
mod missing;
mod mosaic;
mod places;
mod plan;
mod prefetch;
mod resample;
mod sample;
mod steps;
mod translate;
mod warp;

pub(crate) use burn::{Numbering, burn, feature_boxes, target_value};
pub(crate) use canvas::{EMPTY, INVALID, VALID, are_all_valid, blank};
pub(crate) use composite::{Compositor, Dates};
pub(crate) use deform::{Upright, deform};
pub(crate) use estimate::{MemoryEstimate, footprint_growth, with_readers};
pub(crate) use mosaic::Reader;
pub(crate) use places::{Places, ToSource};
pub(crate) use plan::Mosaic;
pub(crate) use prefetch::{Fetches, PrefetchHint, WANT_BYTES};
pub(crate) use sample::SampleReads;
pub(crate) use steps::{Chooser, Step, Visit};
