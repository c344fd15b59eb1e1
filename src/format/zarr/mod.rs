//! Zarr arrays, of version 2 or 3, local or remote.

mod changes;
mod describe;
mod encoding;
mod multiscale;
mod node;
mod parse;
mod shard;
mod siblings;
mod values;
mod version;

pub(super) use describe::describe;
pub(super) use encoding::ZarrEncoding;
pub(super) use siblings::with_siblings;
pub(super) use version::version;
