//! Describes a dataset to the user.

mod arrays;
mod cost;
mod pairs;
mod summary;

pub use arrays::LayerArray;
pub use pairs::Pair;
pub use summary::{LayerSummary, Summary};
