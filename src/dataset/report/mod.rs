//! Describes a dataset to the user.

mod arrays;
mod cost;
mod pairs;
mod summary;

pub use pairs::Pair;
pub use summary::{LayerSummary, Summary};
pub use arrays::LayerArray;
