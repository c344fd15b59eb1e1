//! Every raster that GDAL opens and we do not decode ourselves.

mod describe;
mod encoding;
mod handle;
mod metadata;
mod subdataset;

pub(super) use describe::{crs_of_tiff, describe};
pub(super) use encoding::GdalEncoding;
pub(super) use metadata::metadata;
pub(super) use subdataset::subdataset;
