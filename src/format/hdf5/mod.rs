//! HDF5 arrays. The library finds the bytes; we read and decode them outside its global lock.

mod attributes;
mod chunks;
mod coordinates;
mod describe;
mod driver;
mod encoding;
mod file;
mod library;
mod scales;
mod sources;
mod types;

pub(super) use describe::{container, describe, open, version};
pub(super) use encoding::Hdf5Encoding;
#[cfg(feature = "cli")]
pub(super) use library::library_version;
pub(super) use library::silence;
