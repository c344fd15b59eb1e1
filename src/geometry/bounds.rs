//! Rectangles in a plane, and what lies inside them.

use rstar::AABB;
use serde::{Deserialize, Serialize};

use super::{Affine, Point, Window, X, Y, between, edges};

/// A rectangle with sides along the axes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bounds {
    pub min: Point,
    pub max: Point,
}

impl Bounds {
    /// The bounds of those points that are finite.
    pub(crate) fn around(points: impl IntoIterator<Item = Point>) -> Option<Self> {
        let finite = points.into_iter().filter(|[x, y]| x.is_finite() && y.is_finite());
        finite.map(|point| Self { min: point, max: point }).reduce(|a, b| a.hull(&b))
    }

    pub(crate) fn of_window(window: &Window) -> Self {
        Self {
            min: [window.start[X] as f64, window.start[Y] as f64],
            max: [window.end[X] as f64, window.end[Y] as f64],
        }
    }

    /// The pixels that the bounds meet, at the depths of `like`.
    pub(crate) fn to_window(self, like: &Window) -> Window {
        // Far beyond any raster, yet safe to add to.
        let whole = |value: f64| value.clamp(-1e15, 1e15) as i64;
        Window {
            start: [like.start[0], whole(self.min[1].floor()), whole(self.min[0].floor())],
            end: [like.end[0], whole(self.max[1].ceil()), whole(self.max[0].ceil())],
        }
    }

    pub(crate) fn size(&self) -> [f64; 2] {
        [self.max[0] - self.min[0], self.max[1] - self.min[1]]
    }

    /// It is 0 for the intersection of bounds that do not meet.
    pub(crate) fn area(&self) -> f64 {
        self.size().map(|side| side.max(0.0)).iter().product()
    }

    pub(crate) fn longest_side(&self) -> f64 {
        self.size()[0].max(self.size()[1])
    }

    pub(crate) fn centre(&self) -> Point {
        [self.min[0].midpoint(self.max[0]), self.min[1].midpoint(self.max[1])]
    }

    pub(crate) fn corners(&self) -> [Point; 4] {
        [self.min, [self.max[0], self.min[1]], self.max, [self.min[0], self.max[1]]]
    }

    pub(crate) fn grown(&self, by: f64) -> Self {
        self.grown_by([by; 2])
    }

    pub(crate) fn grown_by(&self, [x, y]: [f64; 2]) -> Self {
        Self { min: [self.min[0] - x, self.min[1] - y], max: [self.max[0] + x, self.max[1] + y] }
    }

    /// Moved along x.
    pub(crate) fn shifted(&self, x: f64) -> Self {
        Self { min: [self.min[0] + x, self.min[1]], max: [self.max[0] + x, self.max[1]] }
    }

    /// The bounds of its image.
    pub(crate) fn mapped(&self, affine: &Affine) -> Self {
        Self::around(self.corners().map(|corner| affine.apply(corner))).unwrap_or(*self)
    }

    /// The bounds of what has it as an image.
    pub(crate) fn unmapped(&self, affine: &Affine) -> Self {
        Self::around(self.corners().map(|corner| affine.undo(corner))).unwrap_or(*self)
    }

    /// The points that cut each side into `steps`, and those between them, row by row.
    pub(crate) fn lattice(&self, steps: usize) -> impl Iterator<Item = Point> + use<> {
        let (min, [width, height]) = (self.min, self.size().map(|side| side / steps as f64));
        let at = move |row, column| [min[0] + width * column as f64, min[1] + height * row as f64];
        (0..=steps).flat_map(move |row| (0..=steps).map(move |column| at(row, column)))
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self {
            min: [self.min[0].max(other.min[0]), self.min[1].max(other.min[1])],
            max: [self.max[0].min(other.max[0]), self.max[1].min(other.max[1])],
        }
    }

    pub(crate) fn meets(&self, other: &Self) -> bool {
        (0..2).all(|axis| self.min[axis] <= other.max[axis] && other.min[axis] <= self.max[axis])
    }

    /// Like a pixel, it has the points on its lower sides and not those on the others.
    pub(crate) fn holds(&self, point: Point) -> bool {
        (0..2).all(|axis| (self.min[axis]..self.max[axis]).contains(&point[axis]))
    }

    pub(crate) fn hull(&self, other: &Self) -> Self {
        Self {
            min: [self.min[0].min(other.min[0]), self.min[1].min(other.min[1])],
            max: [self.max[0].max(other.max[0]), self.max[1].max(other.max[1])],
        }
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        (0..2).all(|axis| self.min[axis] <= other.min[axis] && other.max[axis] <= self.max[axis])
    }

    pub(crate) fn envelope(&self) -> AABB<Point> {
        AABB::from_corners(self.min, self.max)
    }

    /// The part of the segment from `a` to `b` that lies inside.
    pub(crate) fn clip_segment(&self, a: Point, b: Point) -> Option<[Point; 2]> {
        let mut enter = 0.0f64;
        let mut leave = 1.0f64;
        for axis in 0..2 {
            let step = b[axis] - a[axis];
            if step != 0.0 {
                let [low, high] = [self.min, self.max].map(|side| (side[axis] - a[axis]) / step);
                (enter, leave) = (enter.max(low.min(high)), leave.min(low.max(high)));
            } else if a[axis] < self.min[axis] || a[axis] > self.max[axis] {
                return None;
            }
        }
        (enter <= leave).then(|| [between(a, b, enter), between(a, b, leave)])
    }

    /// The part of a ring that lies inside. Pieces stay joined along the sides.
    pub(crate) fn clip_ring(&self, ring: &[Point]) -> Vec<Point> {
        let mut ring = ring.to_vec();
        for (axis, limit, sign) in
            [(0, self.min, 1.0), (0, self.max, -1.0), (1, self.min, 1.0), (1, self.max, -1.0)]
        {
            let depth = |point: Point| (point[axis] - limit[axis]) * sign;
            let mut kept = Vec::new();
            for [a, b] in edges(&ring) {
                if depth(a) >= 0.0 {
                    kept.push(a);
                }
                if (depth(a) >= 0.0) != (depth(b) >= 0.0) {
                    let mut crossing = between(a, b, depth(a) / (depth(a) - depth(b)));
                    crossing[axis] = limit[axis];
                    kept.push(crossing);
                }
            }
            ring = kept;
        }
        ring
    }
}
