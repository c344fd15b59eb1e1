//! netCDF files. The classic formats are parsed here, and netCDF-4 is HDF5.

mod classic;
mod describe;
mod encoding;
mod header;

pub(super) use describe::{describe, open, subdataset, version};
pub(super) use encoding::NetcdfEncoding;
pub(super) use header::check_length;
