//! Where an array's pixels lie.

use std::f64::consts::TAU;
use std::hash::Hash;

use geo::{Distance, Geodesic};
use serde::{Deserialize, Serialize};

use super::{Affine, Bounds, Crs, Index, PIXEL_TOLERANCE, Point, Window, Wrap, X, Y, Z};
use crate::error::Result;

/// An endless lattice of pixels. Without a CRS it lies in the dataset's own plane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grid {
    /// From column and row to the CRS.
    pub affine: Affine,
    pub crs: Option<Crs>,
    pub depth: Depth,
}

/// The z axis of a grid: slice `k` reaches from `origin + k step` to the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Depth {
    pub origin: f64,
    pub step: f64,
}

impl Depth {
    /// That of every raster.
    pub(crate) const UNIT: Self = Self { origin: 0.0, step: 1.0 };

    pub(crate) fn apply(&self, slice: f64) -> f64 {
        self.origin + slice * self.step
    }

    pub(crate) fn undo(&self, z: f64) -> f64 {
        (z - self.origin) / self.step
    }
}

impl Grid {
    /// The grid of a raster.
    pub(crate) fn new(affine: Affine, crs: Option<Crs>) -> Self {
        Self { affine, crs, depth: Depth::UNIT }
    }

    /// The grid whose pixel coordinates are those of the CRS itself.
    pub(crate) fn of_crs(crs: Option<Crs>) -> Self {
        Self::new(Affine::IDENTITY, crs)
    }

    /// Grids with one key are equal.
    pub(crate) fn key(&self) -> impl Hash + Eq + use<> {
        let Self { affine, crs, depth } = self;
        let terms = (affine.0.map(f64::to_bits), [depth.origin, depth.step].map(f64::to_bits));
        (terms, crs.as_ref().map(|crs| crs.wkt().as_ptr()))
    }

    /// That grid for its own CRS.
    pub(crate) fn plane(&self) -> Self {
        Self::of_crs(self.crs.clone())
    }

    /// The nominal metres in a unit of its CRS, or 1 if it has none.
    pub(crate) fn unit(&self) -> f64 {
        self.crs.as_ref().map_or(1.0, Crs::nominal_metres)
    }

    /// The same lattice, counted from `origin`.
    pub(crate) fn starting_at(&self, origin: Index) -> Self {
        let shift = Affine::translation([origin[X] as f64, origin[Y] as f64]);
        let depth = Depth { origin: self.depth.apply(origin[Z] as f64), ..self.depth };
        Self { affine: self.affine.after(&shift), crs: self.crs.clone(), depth }
    }

    /// Where `other`'s first pixel is on this grid, if all of its `extent` lies on whole pixels.
    pub(crate) fn offset_of(&self, other: &Self, extent: &Window) -> Option<Index> {
        if self.crs != other.crs {
            return None;
        }
        let place = |point: Point| self.affine.undo(other.affine.apply(point));
        let [x, y] = place([0.0, 0.0]).map(f64::round);
        let in_step = |point: Point| {
            let [across, down] = place(point);
            (across - (point[0] + x)).powi(2) + (down - (point[1] + y)).powi(2)
                < PIXEL_TOLERANCE.powi(2)
        };
        let linear = |grid: &Self| [0, 1, 3, 4].map(|term| grid.affine.0[term]);
        // Pixels of one size and direction are in step everywhere, or nowhere.
        let corners = if linear(self) == linear(other) { 1 } else { 4 };
        let slice = |slice: i64| self.depth.undo(other.depth.apply(slice as f64)) - slice as f64;
        let z = slice(0).round();
        let aligned = Bounds::of_window(extent).corners().into_iter().take(corners).all(in_step)
            && [extent.start[Z], extent.end[Z]]
                .iter()
                .all(|&at| (slice(at) - z).abs() < PIXEL_TOLERANCE);
        (aligned && x.abs().max(y.abs()).max(z.abs()) < 1e15)
            .then_some([z as i64, y as i64, x as i64])
    }

    pub(crate) fn wrap(&self) -> Option<Wrap> {
        self.crs.as_ref()?.wrap()
    }

    /// The columns after which the grid shows the same ground again, if they are a whole number.
    pub(crate) fn columns_in_a_turn(&self) -> Option<i64> {
        let [width, _, _, rise, _, _] = self.affine.0;
        let columns = self.wrap()?.period / width.abs();
        let is_whole = rise == 0.0 && (columns - columns.round()).abs() < 10.0 * PIXEL_TOLERANCE;
        (is_whole && (1.0..1e15).contains(&columns)).then_some(columns.round() as i64)
    }

    /// The same, if `extent` has all of them.
    pub(crate) fn goes_round(&self, extent: &Window) -> Option<i64> {
        self.columns_in_a_turn().filter(|&columns| columns <= extent.shape()[X])
    }

    /// The metres on the ground in a step of one pixel from `at` in each of the directions, or the
    /// plane's units if there is no CRS.
    pub(crate) fn ground_steps<const N: usize>(
        &self,
        at: Point,
        directions: [Point; N],
    ) -> Result<[f64; N]> {
        let nominal = self.pixel_size(at);
        let nominal = directions.map(|[x, y]| (x * nominal[0]).hypot(y * nominal[1]));
        let Some(crs) = &self.crs else { return Ok(nominal) };
        let mut points: Vec<Point> = directions
            .iter()
            .chain([&[0.0; 2]])
            .map(|[x, y]| self.affine.apply([at[0] + x, at[1] + y]))
            .collect();
        // A local or an unearthly CRS has only its own unit to go by.
        if crs.transform(&Crs::lon_lat()?, &mut points).is_err() {
            return Ok(nominal);
        }
        let measured = |step: usize| {
            Some(Geodesic.distance(geo::Point::from(points[N]), points[step].into()))
                .filter(|metres| metres.is_normal())
        };
        Ok(std::array::from_fn(|step| measured(step).unwrap_or(nominal[step])))
    }

    /// The ground under the pixel at `at`, in square metres or in the plane's units.
    pub(crate) fn ground_area(&self, at: Point) -> Result<f64> {
        Ok(self.ground_steps(at, [[1.0, 0.0], [0.0, 1.0]])?.iter().product::<f64>()
            * self.depth.step.abs())
    }

    /// The width and height of the pixel at `at`, in nominal metres, or in the plane's units.
    pub(crate) fn pixel_size(&self, at: Point) -> [f64; 2] {
        let turn = self.crs.as_ref().and_then(Crs::full_turn);
        let latitude = turn.map_or(0.0, |turn| self.affine.apply(at)[1] / turn * TAU);
        Affine::scaling([self.unit() * latitude.cos().abs(), self.unit()])
            .after(&self.affine)
            .steps()
    }
}
