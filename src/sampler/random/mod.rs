//! Windows at random positions.

mod align;
mod draws;
mod focus;
mod options;
mod proposals;
mod weighted;

pub use align::Align;
pub use options::{Order, RandomSampler};
pub use proposals::Weight;
