//! Windows that cover every pixel.

mod groups;
mod options;
mod padding;
mod runs;
mod tiling;

pub use options::GridSampler;
pub(crate) use tiling::Tiling;
