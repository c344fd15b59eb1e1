//! What arrays have in common in any format: named axes, chunks, filters and voxel sizes.
// Each format needs only a part of it.
#![cfg_attr(not(all(feature = "hdf5", feature = "zarr")), allow(dead_code, unused_imports))]

pub(super) mod attributes;
mod axes;
#[cfg(feature = "zarr")]
mod blosc;
mod cf;
mod coordinates;
mod description;
mod filters;
pub(super) mod groups;
mod tiling;
mod variable;
pub(super) mod voxels;

pub(super) use axes::Axes;
pub(super) use cf::Cf;
pub(super) use coordinates::Coordinates;
pub(super) use description::ArrayDescription;
pub(super) use filters::{Filter, FilterBuffers};
pub(super) use tiling::{Dims, Tiling};
pub(super) use variable::{Group, Values, Variable};
