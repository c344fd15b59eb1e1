//! What files that hold several named arrays have in common: HDF5 and netCDF.
#![cfg_attr(not(feature = "hdf5"), allow(dead_code, unused_imports))]

mod array;
mod contiguous;
mod describe;
mod file;
mod search;
mod siblings;

pub(super) use array::InnerArray;
pub(super) use contiguous::Contiguous;
pub(super) use describe::{default_fill, describe, named};
pub(super) use file::{
    Container, Node, Storing, float, joined, no_numbers, numbers, rows_of_text, text,
};
pub(super) use search::{find, matching};
