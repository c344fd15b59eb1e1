//! The pages of a TIFF as one array: plain stacks, and those of OME, ImageJ and tifffile.

mod arrangement;
mod describe;
mod encoding;
mod imagej;
mod ome;
mod shaped;

pub(super) use describe::describe;
pub(crate) use encoding::StackEncoding;
