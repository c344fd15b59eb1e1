//! HDF5 arrays. The library finds the bytes; we read and decode them outside its global lock.

mod array;
mod attributes;
mod chunks;
mod contiguous;
mod describe;
mod encoding;
mod library;
mod types;

pub(super) use describe::{describe, version};
pub(super) use encoding::Hdf5Encoding;
#[cfg(feature = "cli")]
pub(super) use library::library_version;
pub(super) use library::silence;
