//! Our own reader for TIFF and BigTIFF. What it does not know, it leaves to GDAL.

mod blocks;
mod decode;
mod describe;
mod direct;
mod directory;
mod geotags;
mod layout;
mod parse;
mod table;

pub(super) use describe::describe;
pub(super) use layout::TiffEncoding;
