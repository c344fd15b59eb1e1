//! Lengths and areas on the ground, where a map stretches them.

use std::f64::consts::TAU;

use super::{Affine, Bounds, Crs, Grid, Point, Wrap};
use crate::error::Result;

/// A map whose metres are this close to those on the ground, as UTM's are, counts as true.
const TRUE_WITHIN: f64 = 0.01;
/// A reach is the same along both axes unless that makes it this many times too long on one.
const MAX_EXCESS: f64 = 3.0;
/// A reach of more metres than this is never lengthened so, as that would cost whole regions.
const MAX_SQUARE: f64 = 1e5;
const MAX_ROUNDS: usize = 16;

/// How the ground lies under one point of a grid: the products of the steps, in metres, that a
/// pixel along x and a pixel along y make there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    xx: f64,
    xy: f64,
    yy: f64,
}

impl Scale {
    fn of_steps(x: [f64; 3], y: [f64; 3]) -> Self {
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        Self { xx: dot(x, x), xy: dot(x, y), yy: dot(y, y) }
    }

    /// The metres in a pixel along x, and along y.
    pub(crate) fn steps(&self) -> [f64; 2] {
        [self.xx.sqrt(), self.yy.sqrt()]
    }

    /// The square metres under a pixel.
    pub(crate) fn area(&self) -> f64 {
        (self.xx * self.yy - self.xy * self.xy).max(0.0).sqrt()
    }

    /// The fewest metres in a step of one pixel, in any direction.
    pub(crate) fn shortest_step(&self) -> f64 {
        let spread = ((self.xx - self.yy) / 2.0).hypot(self.xy);
        self.area() / ((self.xx + self.yy) / 2.0 + spread).sqrt()
    }

    /// Takes a circle of one metre on the ground to its outline in pixels.
    pub(crate) fn metre_in_pixels(&self) -> Affine {
        let width = self.xx.sqrt();
        let area = self.area();
        Affine([1.0 / width, -self.xy / (width * area), 0.0, 0.0, width / area, 0.0])
    }
}

/// `measured`, or `nominal` if that is as good.
pub(crate) fn nominal_if_true(measured: f64, nominal: f64) -> f64 {
    if (measured / nominal - 1.0).abs() <= TRUE_WITHIN { nominal } else { measured }
}

impl Grid {
    /// The scale at each point that lies on the Earth. A grid with no place there has its own
    /// units everywhere.
    pub(crate) fn scales(&self, points: &[Point]) -> Result<Vec<Option<Scale>>> {
        let Some(crs) = self.crs.as_ref().filter(|crs| crs.is_on_earth()) else {
            let unit = self.crs.as_ref().and_then(Crs::metres_per_unit).unwrap_or(1.0);
            let [a, b, _, d, e, _] = self.affine.0.map(|term| term * unit);
            return Ok(vec![Some(Scale::of_steps([a, d, 0.0], [b, e, 0.0])); points.len()]);
        };
        // Steps of about a metre, which keep off the poles since no direction is east there.
        let step = 1.0 / crs.nominal_metres();
        let steps = |point: &Point| {
            let [x, mut y] = self.affine.apply(*point);
            if let Some(wrap) = crs.wrap() {
                y = y.clamp(wrap.poles[0] + step / 8.0, wrap.poles[1] - step * 1.125);
            }
            [[x, y], [x + step, y], [x, y + step]]
        };
        let placed = crs.in_space(points.iter().flat_map(steps).collect())?;
        let [a, b, _, d, e, _] = self.affine.0.map(|term| term / step);
        let scale = |[at, right, up]: &[[f64; 3]; 3]| {
            let along = |x: f64, y: f64| {
                [0, 1, 2].map(|axis| (right[axis] - at[axis]) * x + (up[axis] - at[axis]) * y)
            };
            Some(Scale::of_steps(along(a, d), along(b, e))).filter(|it| it.area().is_normal())
        };
        Ok(placed.as_chunks().0.iter().map(scale).collect())
    }
}

/// How far along x and y, in the units of a CRS, one can get from `bounds` by going `metres` on the
/// ground. Along x it is infinite if a pole is in reach, since all meridians meet there.
pub(crate) fn reach(crs: Option<&Crs>, bounds: &Bounds, metres: f64) -> Result<[f64; 2]> {
    let Some(crs) = crs.filter(|_| metres > 0.0) else { return Ok([metres; 2]) };
    let plane = Grid::of_crs(Some(crs.clone()));
    let nominal = metres / crs.nominal_metres();
    let mut reach = [0.0f64; 2];
    for _ in 0..MAX_ROUNDS {
        let around = bounds.grown_by(reach);
        let points = match crs.wrap() {
            // Such a map has one scale all along a parallel.
            Some(_) => [around.min[1], around.centre()[1], around.max[1]]
                .map(|y| [bounds.min[0], y])
                .to_vec(),
            None => around.corners().into_iter().chain([around.centre()]).collect(),
        };
        let mut needed = reach;
        for scale in plane.scales(&points)?.into_iter().flatten() {
            let steps =
                if crs.wrap().is_some() { scale.steps() } else { [scale.shortest_step(); 2] };
            needed = [0, 1].map(|axis| needed[axis].max(metres / steps[axis]));
        }
        let is_settled = needed[1] <= reach[1] * 1.001;
        reach = needed;
        if is_settled {
            break;
        }
    }
    if let Some(wrap) = crs.wrap() {
        reach[0] = reach_along_parallels(&plane, wrap, bounds, metres)?;
        if reach[0] >= wrap.period {
            return Ok([f64::INFINITY, reach[1]]);
        }
    }
    let longest = reach[0].max(reach[1]);
    let is_square = metres <= MAX_SQUARE && longest <= MAX_EXCESS * reach[0].min(reach[1]);
    Ok(if is_square { [longest.max(nominal); 2] } else { reach })
}

/// The reach along x on the shortest parallel that lies within `metres` of `bounds`.
fn reach_along_parallels(plane: &Grid, wrap: Wrap, bounds: &Bounds, metres: f64) -> Result<f64> {
    let [south, north] = wrap.poles;
    let rows = [bounds.min[1], bounds.max[1], south.midpoint(north)];
    let scales = plane.scales(&rows.map(|y| [bounds.min[0], y]))?;
    let spare = wrap.period * 1e-7;
    let has_pole = bounds.min[1] <= south + spare || bounds.max[1] >= north - spare;
    let (&[Some(low), Some(high), Some(equator)], false) = (&scales[..], has_pole) else {
        return Ok(f64::INFINITY);
    };
    let [low, high, equator] = [low, high, equator].map(|scale| scale.steps()[0]);
    // No planet that is mapped so is flatter than this allows for.
    let way = 1.01 * metres / (equator * wrap.period / TAU);
    let from_pole = (low.min(high) / equator).min(1.0).asin() - way;
    Ok(metres / (equator * from_pole.max(0.0).sin()))
}
