//! Every raster that GDAL opens and we do not decode ourselves.

mod describe;
mod encoding;
mod handle;
mod memory;
mod metadata;
mod source_files;
mod subdataset;
mod truncation;
mod vsi;

pub(super) use describe::{Described, crs_of_tiff, describe, page};
pub(super) use encoding::GdalEncoding;
pub(super) use metadata::metadata;
pub(crate) use source_files::files_behind;
#[cfg(all(any(fuzzing, test), feature = "hdf5", feature = "zarr"))]
pub(super) use source_files::named_in;
pub(super) use source_files::vrt_sources;
pub(super) use subdataset::subdataset;
