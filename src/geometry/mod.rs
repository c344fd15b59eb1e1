//! Pixel grids, windows, regions and coordinate reference systems.
//!
//! Every array has the spatial axes z, y and x, in that order; a raster is one pixel deep.

mod affine;
mod border;
mod bounds;
mod cells;
mod crs;
mod deformation;
mod footprint;
pub(crate) mod geojson;
mod grid;
mod mesh;
pub(crate) mod overlay;
mod point;
mod projection;
mod region;
mod scale;
pub(crate) mod scan;
mod spacing;
mod units;
mod window;
mod wrap;
mod zone;

pub(crate) use affine::Affine;
pub(crate) use bounds::Bounds;
pub(crate) use cells::CellGrid;
pub(crate) use crs::Crs;
pub use crs::wkt;
pub(crate) use deformation::{Deformation, Displacement, Vector, product, times};
pub(crate) use footprint::{Copies, aligned_copies, footprint, repeated};
pub(crate) use grid::{Depth, Grid};
pub(crate) use mesh::{LATTICE, SMALLEST_LOST};
use mesh::{Patch, Search};
pub(crate) use point::{
    CURVE_TOLERANCE, PIXEL_TOLERANCE, Point, Ring, between, crossing, distance, divided, edges,
    encloses, signed_area,
};
use projection::Probe;
pub(crate) use projection::Projection;
pub(crate) use region::Region;
pub(crate) use scale::{Scale, nominal_if_true, reach};
pub use spacing::Spacing;
pub(crate) use spacing::nanometres;
pub use units::{Length, Size};
pub(crate) use window::{Index, Window, X, Y, Z};
pub(crate) use wrap::{Wrap, copies};
pub(crate) use zone::Zone;
