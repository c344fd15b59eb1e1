//! Arrays larger than memory, written as cloud-optimised GeoTIFF, Zarr or NIfTI.
//!
//! Fragments of windows are gathered into blocks, in memory or else on disk. A thread takes each
//! whole block, compresses it, stores it, and halves it into a fragment of the next overview.

mod blocks;
mod cog;
mod contents;
mod convert;
pub(crate) mod features;
mod nifti;
mod objects;
mod options;
mod queue;
mod sources;
mod stitch;
mod target;
mod writer;
mod zarr;

pub use convert::{Convert, Converted};
pub use objects::{Detections, ObjectOptions, ObjectStitcher};
pub use options::{Codec, Reduction, WriteOptions};
pub use stitch::{Blend, JobOptions, Jobs, StitchOptions, Stitched, Stitcher};
pub use writer::Writer;
