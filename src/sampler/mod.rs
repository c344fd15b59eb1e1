//! From seed, epoch and index to a window, with no state that changes.

mod filter;
mod grid;
mod random;
mod sequence;
mod source;
mod space;
mod warnings;

pub use grid::GridSampler;
pub(crate) use grid::Tiling;
pub use random::{Align, Order, RandomSampler, Weight};
pub use sequence::Sampler;
pub use source::{Draw, WindowSource};
pub use space::{Position, SampleSpace};
