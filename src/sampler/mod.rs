//! From seed, epoch and index to a window, with no state that changes.

mod deformations;
mod filter;
mod grid;
mod list;
mod places;
mod random;
mod sequence;
mod source;
mod space;
mod warnings;

pub use deformations::Elastic;
pub(crate) use filter::Filter;
pub use grid::GridSampler;
pub(crate) use grid::{Lattice, Tiling};
pub use list::ListSampler;
pub use random::{Align, Order, RandomSampler, Weight};
pub use sequence::Sampler;
pub use source::{Draw, WindowSource};
pub use space::{Position, SampleSpace};
