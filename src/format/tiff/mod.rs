//! Our own reader for TIFF and BigTIFF. What it does not know, it leaves to GDAL.

mod blocks;
mod decode;
mod describe;
mod direct;
mod directory;
pub(crate) mod encode;
mod gdal_tags;
mod geotags;
mod layout;
mod pages;
mod parse;
mod stack;
mod table;
pub(crate) mod tag;

pub(super) use describe::Tiff;
pub(crate) use directory::read_tags;
pub(super) use layout::TiffEncoding;
pub(super) use stack::StackEncoding;
