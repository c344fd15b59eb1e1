//! Outputs that appear whole or not at all, and never replace an input.

mod inputs;
mod partial;
mod sidecars;
mod staging;

pub(crate) use inputs::{Inputs, resolved};
pub(crate) use partial::Output;
#[cfg(feature = "cli")]
pub(crate) use partial::Outputs;
pub(crate) use sidecars::placing_sidecar;
