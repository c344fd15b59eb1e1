//! From windows to pixels: the block cache, mosaicking, warping and burning.
//!
//! A read is planned first, with no pixel touched. A plan says which blocks it needs, so the plans
//! of future samples tell the cache what to keep and the storage what to fetch.

mod ahead;
mod blocks;
mod budget;
mod burn;
mod cache;
mod canvas;
mod crew;
mod keeping;
mod mosaic;
mod patch;
mod plan;
mod resample;
mod warp;

pub(crate) use ahead::{Fetches, PrefetchHint, WANT_BYTES};
pub use budget::Budget;
pub(crate) use budget::Resources;
#[cfg(feature = "cli")]
pub(crate) use budget::default_open_files;
pub(crate) use burn::{burn, feature_boxes, target_value};
pub(crate) use canvas::{EMPTY, VALID};
pub(crate) use crew::{MemoryEstimate, with_readers};
pub(crate) use mosaic::Reader;
pub(crate) use patch::{Patch, stack_dates};
pub(crate) use plan::Mosaic;
