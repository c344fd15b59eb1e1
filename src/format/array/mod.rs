//! What arrays have in common in any format: named axes, chunks, filters and voxel sizes.
// Each format needs only a part of it.
#![cfg_attr(not(all(feature = "hdf5", feature = "zarr")), allow(dead_code, unused_imports))]

mod axes;
#[cfg(feature = "zarr")]
mod blosc;
mod cf;
mod description;
mod filters;
pub(super) mod groups;
mod tiling;
mod variable;
pub(super) mod voxels;

pub(super) use axes::Axes;
pub(super) use cf::{Cf, names_a_crs};
pub(super) use description::ArrayDescription;
pub(super) use filters::{Filter, FilterBuffers};
pub(super) use tiling::{Dims, Tiling};
pub use variable::Values;
pub(super) use variable::{Group, Variable};
