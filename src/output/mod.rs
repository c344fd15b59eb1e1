//! Outputs that appear whole or not at all, and never replace an input.

mod inputs;
mod partial;

pub(crate) use inputs::Inputs;
#[cfg(feature = "cli")]
pub(crate) use inputs::resolved;
pub(crate) use partial::Output;
#[cfg(feature = "cli")]
pub(crate) use partial::Outputs;
