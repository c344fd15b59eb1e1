//! An array's time axis.
//!
//! The steps of an array are one raster, in which they follow each other along z. A chunk that
//! holds many steps is then decoded once for all of them.

use serde::{Deserialize, Serialize};

/// The most steps along a time axis.
pub(super) const MAX_STEPS: u64 = 10_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Steps {
    pub count: u32,
    /// The first two of its coordinates, if those are numbers and no dates.
    pub numbers: Option<[f32; 2]>,
}
