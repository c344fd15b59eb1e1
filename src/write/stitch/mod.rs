//! Blends overlapping windows into maps.

mod blend;
mod blend_writer;
mod chips;
mod jobs;
mod options;
mod outputs;
mod overlaps;
mod plan;
mod ranks;
mod record;
mod resizing;
mod sampled;
mod spec;
mod stitcher;
mod windows;

pub use blend::Blend;
pub use chips::Stitched;
pub use jobs::{JobOptions, Jobs};
pub use options::StitchOptions;
pub(super) use spec::marks_nodata;
pub use stitcher::Stitcher;
