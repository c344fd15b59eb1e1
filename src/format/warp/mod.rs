//! Places a scene that has only ground control points or RPCs.
//!
//! If an affine transform fits the points, that is the scene's grid. Otherwise the scene is
//! described as a north-up view of itself, whose pixels are picked along a thin plate spline.

mod encoding;
mod place;
mod points;

pub(super) use encoding::WarpEncoding;
pub(super) use place::place;
pub(super) use points::ControlPoints;
