//! Outputs that appear whole or not at all, and never replace an input.

mod inputs;
mod partial;
mod sidecars;
mod staging;

pub(crate) use inputs::{Inputs, anchored, resolved};
#[cfg(feature = "cli")]
pub(crate) use partial::Outputs;
pub(crate) use partial::{Output, size_of_tree};
pub(crate) use sidecars::placing_sidecar;
pub use staging::Staging;
