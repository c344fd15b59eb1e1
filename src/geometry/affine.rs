//! Affine maps in a plane.

use serde::{Deserialize, Serialize};

use super::Point;

/// `(x, y)` maps to `(a x + b y + c, d x + e y + f)`, in the order `a` to `f` that rasterio uses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Affine(pub [f64; 6]);

impl Affine {
    pub(crate) const IDENTITY: Self = Self([1.0, 0.0, 0.0, 0.0, 1.0, 0.0]);

    pub(crate) fn from_gdal([c, a, b, f, d, e]: [f64; 6]) -> Self {
        Self([a, b, c, d, e, f])
    }

    pub(crate) fn to_gdal(self) -> [f64; 6] {
        let [a, b, c, d, e, f] = self.0;
        [c, a, b, f, d, e]
    }

    pub(crate) fn translation([x, y]: Point) -> Self {
        Self([1.0, 0.0, x, 0.0, 1.0, y])
    }

    pub(crate) fn scaling([x, y]: Point) -> Self {
        Self([x, 0.0, 0.0, 0.0, y, 0.0])
    }

    pub(crate) fn apply(&self, [x, y]: Point) -> Point {
        let [a, b, c, d, e, f] = self.0;
        [a * x + b * y + c, d * x + e * y + f]
    }

    /// The inverse of `apply`. The origin is subtracted first, which keeps far origins exact.
    pub(crate) fn undo(&self, [x, y]: Point) -> Point {
        let [a, b, c, d, e, f] = self.0;
        let (x, y) = (x - c, y - f);
        [(e * x - b * y) / self.determinant(), (a * y - d * x) / self.determinant()]
    }

    /// The map that applies `first`, then this one.
    pub(crate) fn after(&self, first: &Self) -> Self {
        let ([a, b, _, d, e, _], [g, h, i, j, k, l]) = (self.0, first.0);
        let [c, f] = self.apply([i, l]);
        Self([a * g + b * j, a * h + b * k, c, d * g + e * j, d * h + e * k, f])
    }

    pub(crate) fn determinant(&self) -> f64 {
        self.0[0] * self.0[4] - self.0[1] * self.0[3]
    }

    pub(crate) fn is_invertible(&self) -> bool {
        self.0.iter().all(|term| term.is_finite()) && self.determinant().is_normal()
    }

    /// The length of a step along x, and of one along y.
    pub(crate) fn steps(&self) -> [f64; 2] {
        [self.0[0].hypot(self.0[3]), self.0[1].hypot(self.0[4])]
    }
}
