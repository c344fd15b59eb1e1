//! Where the pixels of a rotated, scaled or bent window lie on its scene's grid.

use std::array::from_fn;

use super::{Affine, Index, Point, Window, X, Y, Z};
use crate::runtime::scramble;

/// A point or a step in pixels, as z, y and x.
pub(crate) type Vector = [f64; 3];

/// No control point moves by more than this many standard deviations.
const CLIP: f64 = 2.0;

/// A point `p` of the window shows `centre + matrix (p + displacement(p) - centre)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deformation {
    pub centre: Vector,
    /// Row by row.
    pub matrix: [Vector; 3],
    pub elastic: Option<Displacement>,
    pub has_depth: bool,
    /// What the matrix was made from, in degrees: about z, y and x.
    pub angles: Vector,
    pub scale: f64,
}

/// Random steps at the points of an endless lattice, with smooth transitions between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Displacement {
    pub seed: u64,
    pub origin: Vector,
    pub spacing: Vector,
    pub sigma: Vector,
}

impl Deformation {
    /// `depth` is the thickness of a slice in the sides of a pixel. Above 1, `scale` enlarges.
    pub(crate) fn matrix(angles: Vector, scale: f64, depth: Option<f64>) -> [Vector; 3] {
        let about = |axis: usize| {
            let (sin, cos) = angles[axis].to_radians().sin_cos();
            let (a, b) = ((axis + 1) % 3, (axis + 2) % 3);
            let mut turn = [[0.0; 3]; 3];
            (turn[axis][axis], turn[a][a], turn[b][b]) = (1.0, cos, cos);
            (turn[a][b], turn[b][a]) = (sin, -sin);
            turn
        };
        let turn = product(&product(&about(Z), &about(Y)), &about(X));
        let sides = [depth.unwrap_or(1.0), 1.0, 1.0];
        let scales = [depth.map_or(1.0, |_| scale), scale, scale];
        from_fn(|row| from_fn(|at| turn[row][at] * sides[at] / sides[row] / scales[at]))
    }

    /// The same for a sample at another position.
    pub(crate) fn shifted(mut self, by: Index) -> Self {
        let shift = |point: Vector| from_fn(|axis| point[axis] + by[axis] as f64);
        self.centre = shift(self.centre);
        self.elastic.iter_mut().for_each(|elastic| elastic.origin = shift(elastic.origin));
        self
    }

    /// Where a point goes, but for its displacement.
    pub(crate) fn apply(&self, point: Vector) -> Vector {
        let step = times(&self.matrix, from_fn(|axis| point[axis] - self.centre[axis]));
        from_fn(|axis| self.centre[axis] + step[axis])
    }

    /// How far from the centre a point may be shown, if it is to stay in a window of this shape.
    pub(crate) fn inner_half(&self, shape: Index) -> Vector {
        let reach = self.elastic.map_or([0.0; 3], |elastic| elastic.reach());
        from_fn(|axis| (shape[axis] as f64 / 2.0 - reach[axis]).max(shape[axis] as f64 / 4.0))
    }

    /// Whether a window of this shape at position 0 shows the middle of a pixel of the scene.
    pub(crate) fn shows(&self, shape: Index, pixel: Index) -> bool {
        let step: Vector = from_fn(|axis| pixel[axis] as f64 + 0.5 - self.centre[axis]);
        let half = self.inner_half(shape);
        // Cramer's rule.
        let with = |axis: usize| {
            from_fn(|row| from_fn(|at| if at == axis { step[row] } else { self.matrix[row][at] }))
        };
        (0..3).all(|axis| (determinant(with(axis)) / determinant(self.matrix)).abs() < half[axis])
    }

    /// What it does to the columns and rows of the middle slice, but for their displacement.
    pub(crate) fn affine(&self) -> Affine {
        let [_, f, c] = self.apply([self.centre[Z], 0.0, 0.0]);
        let [_, [_, e, d], [_, b, a]] = self.matrix;
        Affine([a, b, c, d, e, f])
    }

    /// Whether all slices are deformed alike.
    pub(crate) fn is_planar(&self) -> bool {
        !self.has_depth || (self.elastic.is_none() && self.angles[Y..] == [0.0; 2])
    }

    /// The scene's pixels in one of the window's.
    pub(crate) fn pixels_in_one(&self) -> f64 {
        self.scale.powi(-2 - i32::from(self.has_depth))
    }

    /// The pixels that a window covers, and those next to them that blending draws on.
    pub(crate) fn footprint(&self, window: &Window) -> Window {
        let reach = self.elastic.map_or([0.0; 3], |elastic| elastic.reach());
        let middle = from_fn(|axis| (window.start[axis] + window.end[axis]) as f64 / 2.0);
        let half: Vector = from_fn(|axis| window.len(axis) as f64 / 2.0 + reach[axis]);
        let middle = self.apply(middle);
        let half = times(&self.matrix.map(|row| row.map(f64::abs)), half);
        let around = Window {
            start: from_fn(|axis| (middle[axis] - half[axis] - 0.5).floor() as i64),
            end: from_fn(|axis| (middle[axis] + half[axis] + 0.5).ceil() as i64),
        };
        if self.has_depth { around } else { around.at_depths(window) }
    }
}

fn determinant([a, b, c]: [Vector; 3]) -> f64 {
    (0..3)
        .map(|at| a[at] * (b[(at + 1) % 3] * c[(at + 2) % 3] - b[(at + 2) % 3] * c[(at + 1) % 3]))
        .sum()
}

pub(crate) fn times(matrix: &[Vector; 3], step: Vector) -> Vector {
    matrix.map(|row| (0..3).map(|at| row[at] * step[at]).sum())
}

pub(crate) fn product(a: &[Vector; 3], b: &[Vector; 3]) -> [Vector; 3] {
    from_fn(|row| from_fn(|column| (0..3).map(|at| a[row][at] * b[at][column]).sum()))
}

impl Displacement {
    /// Steps are at most this share of the spacing, so that no pixels change their order.
    pub(crate) const MOST_SIGMA: f64 = 1.0 / (3.0 * CLIP);

    /// The longest step along each axis.
    pub(crate) fn reach(&self) -> Vector {
        self.sigma.map(Self::longest)
    }

    pub(crate) fn longest(sigma: f64) -> f64 {
        CLIP * sigma
    }

    /// The control point before a place on an axis, and the weight of the one after it.
    pub(crate) fn between(&self, axis: usize, at: f64) -> (i64, f64) {
        let place = (at - self.origin[axis]) / self.spacing[axis];
        let share = place - place.floor();
        (place.floor() as i64, share * share * (3.0 - 2.0 * share))
    }

    /// The step of a control point. The sum of two even draws stands in for a normal one.
    pub(crate) fn control(&self, point: Index) -> Vector {
        let key = point.into_iter().fold(self.seed, |key, at| scramble(key ^ at as u64));
        from_fn(|axis| {
            let word = scramble(key.wrapping_add(axis as u64 + 1));
            let sum = (f64::from(word as u32) + f64::from((word >> 32) as u32)) / 2f64.powi(32);
            ((sum - 1.0) * 6f64.sqrt()).clamp(-CLIP, CLIP) * self.sigma[axis]
        })
    }

    /// The point of a flat window that is displaced to `to`.
    pub(crate) fn undo(&self, to: Point) -> Point {
        let mut point = to;
        for _ in 0..64 {
            let [(row, down), (column, across)] =
                [(Y, point[1]), (X, point[0])].map(|(axis, at)| self.between(axis, at));
            let mut error = [to[0] - point[0], to[1] - point[1]];
            for (y, along_y) in [(row, 1.0 - down), (row + 1, down)] {
                for (x, along_x) in [(column, 1.0 - across), (column + 1, across)] {
                    let [_, y, x] = self.control([0, y, x]).map(|step| step * along_y * along_x);
                    error = [error[0] - x, error[1] - y];
                }
            }
            if error[0].abs().max(error[1].abs()) < 1e-3 {
                break;
            }
            // Whole corrections would overshoot where the window is squeezed.
            point = [0, 1].map(|axis| point[axis] + 0.8 * error[axis]);
        }
        point
    }
}
