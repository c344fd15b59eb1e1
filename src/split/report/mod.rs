//! What a split reached, as a table and as a map.

#[cfg(feature = "pictures")]
mod drawing;
mod summary;

pub use summary::{PartSummary, SplitSummary};
