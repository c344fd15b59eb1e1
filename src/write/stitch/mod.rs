//! Blends overlapping windows into maps.

mod blend;
mod blend_writer;
mod chips;
mod options;
mod overlaps;
mod plan;
mod ranks;
mod record;
mod sampled;
mod spec;
mod stitcher;
mod windows;

pub use blend::Blend;
pub use chips::Stitched;
pub use options::StitchOptions;
pub use stitcher::Stitcher;
