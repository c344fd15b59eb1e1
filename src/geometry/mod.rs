//! Pixel grids, windows, regions and coordinate reference systems.
//!
//! Every array has the spatial axes z, y and x, in that order; a raster is one pixel deep.

mod affine;
mod bounds;
mod crs;
mod grid;
pub(crate) mod overlay;
mod point;
mod projection;
mod region;
pub(crate) mod scan;
mod units;
mod window;
mod zone;

pub(crate) use affine::Affine;
pub(crate) use bounds::Bounds;
pub(crate) use crs::Crs;
pub(crate) use grid::{Depth, Grid};
pub(crate) use point::{Point, between, crossing, distance, edges, encloses};
pub(crate) use projection::Projection;
pub(crate) use region::Region;
pub use units::{Length, Size};
pub(crate) use window::{Index, Window, X, Y, Z};
pub(crate) use zone::{Ring, Zone};

/// Positions closer than this many pixels are the same; files carry that much rounding.
pub(crate) const PIXEL_TOLERANCE: f64 = 1e-3;
/// How closely, in pixels, an outline follows its true curve in another CRS.
pub(crate) const CURVE_TOLERANCE: f64 = 0.02;
