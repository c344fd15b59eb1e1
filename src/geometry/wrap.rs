//! Maps that repeat from west to east: those in degrees, and cylindrical projections.

use super::{Bounds, Point, Ring, edges};

/// No raster or window goes round the Earth more often than this.
const MAX_TURNS: f64 = 8.0;

/// How a CRS repeats.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wrap {
    /// The units along x in one turn of longitude.
    pub period: f64,
    /// The y of the south pole and of the north pole, which Mercator has at infinity.
    pub poles: [f64; 2],
}

impl Wrap {
    /// The x of the same meridian that is nearest to `near`.
    pub(crate) fn nearest(&self, x: f64, near: f64) -> f64 {
        x - ((x - near) / self.period).round() * self.period
    }

    pub(crate) fn between_poles(&self, [x, y]: Point) -> Point {
        [x, y.clamp(self.poles[0], self.poles[1])]
    }

    /// The y of the pole that is nearer to `y`.
    pub(crate) fn pole_near(&self, y: f64) -> f64 {
        let equator = Some(self.poles[0] + self.poles[1]).filter(|sum| sum.is_finite());
        self.poles[usize::from(y > equator.unwrap_or(0.0) / 2.0)]
    }

    /// Whether an edge runs along a pole, and so has no length on the ground.
    pub(crate) fn is_on_pole(&self, edge: [Point; 2]) -> bool {
        let tolerance = self.period * 1e-8;
        edge.iter().all(|[_, y]| *y < self.poles[0] + tolerance)
            || edge.iter().all(|[_, y]| *y > self.poles[1] - tolerance)
    }

    /// Moves the edges that lie on a pole beyond it, since a row of pixels may be centred there.
    pub(crate) fn past_poles(&self, ring: &[Point]) -> Ring {
        let mut moved = Ring::with_capacity(ring.len());
        for edge in edges(ring) {
            moved.push(edge[0]);
            if self.is_on_pole(edge) {
                let step = if self.pole_near(edge[0][1]) == self.poles[0] { -1e-3 } else { 1e-3 };
                moved.extend(edge.map(|[x, y]| [x, y + step * self.period]));
            }
        }
        moved
    }

    /// One turn of the map, from `west` on.
    pub(crate) fn world(&self, west: f64) -> Bounds {
        Bounds { min: [west, self.poles[0]], max: [west + self.period, self.poles[1]] }
    }
}

/// What to add to the x of `bounds` for each of its copies that meets `other`.
pub(crate) fn copies(
    wrap: Option<Wrap>,
    bounds: &Bounds,
    other: &Bounds,
) -> impl Iterator<Item = f64> + use<> {
    let turns = wrap.map_or(0..=0, |Wrap { period, .. }| {
        let first = ((other.min[0] - bounds.max[0]) / period).ceil();
        let last = ((other.max[0] - bounds.min[0]) / period).floor();
        first as i64..=last.min(first + MAX_TURNS) as i64
    });
    let period = wrap.map_or(0.0, |wrap| wrap.period);
    let bounds = *bounds;
    let other = *other;
    turns.map(move |turn| turn as f64 * period).filter(move |&x| bounds.shifted(x).meets(&other))
}
