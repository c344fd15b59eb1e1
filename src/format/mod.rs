//! Describes a raster and decodes its blocks. What a decode will read can be asked for
//! beforehand, and so fetched ahead.

pub(crate) mod alpha;
mod array;
mod codec;
mod container;
mod data_type;
mod decoder;
mod description;
mod fallback;
#[cfg(all(any(fuzzing, test), feature = "hdf5", feature = "zarr"))]
pub mod fuzzing;
#[cfg(feature = "hdf5")]
mod hdf5;
mod items;
mod kernels;
mod limits;
mod listing;
mod lzw;
mod meaning;
mod memory;
mod metadata;
mod missing;
mod netcdf;
pub(crate) mod nifti;
mod number;
mod pieces;
mod pixels;
mod raster;
mod registry;
mod rows;
mod side_arrays;
mod sidecars;
mod single_file;
mod source;
mod spec;
mod stated;
mod steps;
#[cfg(feature = "cli")]
pub(crate) mod support;
#[cfg(test)]
mod tests;
pub(crate) mod tiff;
mod times;
mod unknown;
mod values;
mod warp;
mod xml;
#[cfg(feature = "zarr")]
mod zarr;

pub use array::Values;
pub use data_type::{DataType, Element};
pub(crate) use data_type::{Value, for_type};
pub(crate) use decoder::Decoder;
use decoder::split_buffers;
pub(crate) use description::{Description, Hints};
pub(crate) use fallback::files_behind;
pub(crate) use items::DATE_ITEM;
use limits::product;
pub(crate) use limits::{MAX_BANDS, MAX_SIDE};
pub(crate) use listing::ArrayFiles;
pub(crate) use meaning::{Meaning, UNSCALED};
pub use memory::MemoryArray;
use metadata::Attributes;
pub(crate) use metadata::Metadata;
pub(crate) use missing::Marks;
pub(crate) use number::Number;
pub(crate) use pixels::Pixels;
use raster::{Encoding, Request};
pub(crate) use raster::{Extent, Header, Raster};
pub(crate) use registry::{RASTER_EXTENSIONS, describe, is_container_path, version};
pub(crate) use side_arrays::{SideArray, side_arrays};
pub use source::{PixelRequest, PixelSource};
pub(crate) use source::{Sources, Supplied, describe_among};
pub use spec::ArraySpec;
pub(crate) use stated::StatedBand;
pub(crate) use steps::Steps;
pub(crate) use times::{Cadence, Times};
