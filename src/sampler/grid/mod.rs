//! Windows that cover every pixel.

mod groups;
mod lattice;
mod options;
mod padding;
mod runs;
mod tiling;

pub(crate) use lattice::Lattice;
pub use options::GridSampler;
pub(crate) use tiling::Tiling;
