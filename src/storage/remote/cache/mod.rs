//! Where fetched bytes are kept: in memory, and on disk.

mod buffer;
mod disk;
mod segment;
mod tables;

pub(super) use buffer::Buffer;
pub(super) use disk::Disk;
pub(super) use tables::{PAGE, Tables};
