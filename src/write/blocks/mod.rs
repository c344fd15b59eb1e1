//! Blocks in memory: their layout, how fragments of windows fill them, and how they are encoded.

mod buffers;
mod compress;
mod coverage;
mod fragment;
mod layout;
mod overview;
mod partial;
mod spill;
mod workspace;

pub(super) use buffers::{Buffer, BufferPool};
pub(super) use compress::{Compression, EncodeBuffers, FileFormat};
pub(super) use coverage::Coverage;
pub(super) use fragment::{Fragment, Slicer, VALID, with_four_axes};
pub(super) use layout::{BlockId, BlockLayout};
pub(super) use overview::reduce;
pub(super) use partial::Merge;
pub(super) use workspace::{FINISH_BYTES, Workspace, WriteLimits};
