//! Describes a dataset to the user.

mod cost;
mod summary;

pub use summary::{LayerSummary, Summary};
