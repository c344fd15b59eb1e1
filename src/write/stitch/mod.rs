//! Blends overlapping windows into maps.

mod arrival;
mod blend;
mod chips;
mod easel;
mod options;
mod product;
mod ranks;
mod sampled;
mod sheets;
mod stitcher;

pub use blend::Blend;
pub use chips::Stitched;
pub use options::StitchOptions;
pub use stitcher::Stitcher;
