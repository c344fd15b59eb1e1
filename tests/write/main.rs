//! Writing, converting and stitching, judged by GDAL, zarr-python, TensorStore and arithmetic.

mod budget;
mod chips;
#[cfg(feature = "cli")]
mod commands;
mod convert;
mod judges;
mod stitch;
mod writer;
