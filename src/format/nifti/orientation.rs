//! How a scan's voxels lie in the patient.
//!
//! A scan is read with its axes swapped and reversed so that x, y and z run as near as they can to
//! the right, the front and the head. Its grid is measured along those axes, even if they are
//! oblique, so grids can be compared only between scans whose axes have the same directions.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use super::fields::{FORM_CODES, Fields, MILLIMETRES, PIXDIM, QFORM, SFORM, UNITS};
use crate::error::{Result, bail};
use crate::format::array::voxels;
use crate::geometry::{Grid, Index, X, Y, Z};

type Vector = [f64; 3];

const UPRIGHT: [Vector; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
/// Directions that differ by less are the same: a twentieth of a voxel in 512.
const TOLERANCE: f64 = 1e-4;
/// The code of a space that is aligned to some other file's.
const ALIGNED: u8 = 2;

/// Each list is in the order x, y, z.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Orientation {
    /// The stored axis, counted from the fastest.
    pub(super) stored: [usize; 3],
    pub(super) is_reversed: [bool; 3],
    /// A unit vector in the world.
    directions: [Vector; 3],
    /// NIfTI's code for that world, or 0 if the file names none.
    code: u8,
    /// NIfTI's code for the unit of length.
    unit: u8,
}

impl Default for Orientation {
    fn default() -> Self {
        Self {
            stored: ORDERS[0],
            is_reversed: [false; 3],
            directions: UPRIGHT,
            code: ALIGNED,
            unit: MILLIMETRES,
        }
    }
}

impl Orientation {
    /// That of a file with these stored `sides`, and its grid in nanometres. Only a volume is turned.
    pub(super) fn read(fields: &Fields, sides: [u64; 3], is_volume: bool) -> Result<(Self, Grid)> {
        let [qform, sform] =
            fields.get(FORM_CODES).map(|code| if is_volume { code as u8 } else { 0 });
        let [handedness, spacing @ ..] = fields.decimals::<4>(PIXDIM);
        let spacing = spacing.map(|side| if side.is_normal() { side.abs() } else { 1.0 });
        let (steps, mut centre): ([Vector; 3], Vector) = if sform > 0 {
            let terms = fields.decimals::<12>(SFORM);
            let column = |column| from_fn(|row| terms[row * 4 + column]);
            (from_fn(column), column(3))
        } else if qform > 0 {
            let [b, c, d, offset @ ..] = fields.decimals::<6>(QFORM);
            let mut axes = rotation([b, c, d]);
            axes[2] = scaled(axes[2], if handedness < 0.0 { -1.0 } else { 1.0 });
            (from_fn(|axis| scaled(axes[axis], spacing[axis])), offset)
        } else {
            (from_fn(|axis| scaled(UPRIGHT[axis], spacing[axis])), [0.0; 3])
        };
        let sizes = steps.map(|step| dot(step, step).sqrt());
        let units: [Vector; 3] = from_fn(|axis| steps[axis].map(|term| term / sizes[axis]));
        if !determinant(units).is_finite() || determinant(units).abs() < 1e-3 {
            bail!(Data, "has an affine that flattens its voxels; correct its sform or qform");
        }
        let fit = |order: &[usize; 3]| (0..3).map(|to| units[order[to]][to].abs()).sum::<f64>();
        let stored =
            ORDERS.into_iter().min_by(|a, b| fit(b).total_cmp(&fit(a))).unwrap_or_default();
        let is_reversed: [bool; 3] = from_fn(|to| units[stored[to]][to] < 0.0);
        let mut directions = stored.map(|axis| units[axis]);
        for to in (0..3).filter(|&to| is_reversed[to]) {
            let across = scaled(steps[stored[to]], (sides[stored[to]] - 1) as f64);
            centre = from_fn(|row| centre[row] + across[row]);
            directions[to] = scaled(directions[to], -1.0);
        }
        let code = if sform > 0 { sform } else { qform };
        let unit = fields.get::<1>(UNITS)[0] as u8 & 7;
        let orientation = Self { stored, is_reversed, directions, code, unit };

        // Cramer's rule.
        let along = |to: usize| {
            let replaced = from_fn(|axis| if axis == to { centre } else { directions[axis] });
            determinant(replaced) / determinant(directions)
        };
        let nanometres = orientation.nanometres();
        let mut size = [2, 1, 0].map(|to| sizes[stored[to]] * nanometres);
        let mut corner = [2, 1, 0].map(|to| (along(to) - sizes[stored[to]] / 2.0) * nanometres);
        if !is_volume {
            (size[Z], corner[Z]) = (1.0, 0.0);
        }
        Ok((orientation, voxels::grid(size, corner)?))
    }

    /// Sets the fields that place voxels of `shape` on `grid`, whose unit is `per_unit` of ours.
    /// Returns the stored sides.
    pub(super) fn write(
        &self,
        fields: &mut Fields,
        grid: Option<&Grid>,
        per_unit: f64,
        shape: Index,
    ) -> Result<[i64; 3]> {
        let (size, first) = match grid.map(|grid| (grid.affine.0, grid.depth)) {
            Some(([width, 0.0, x, 0.0, height, y], depth)) => {
                let size = scaled([width, height, depth.step], per_unit);
                let corner = scaled([x, y, depth.origin], per_unit);
                (size, from_fn(|to| corner[to] + size[to] / 2.0))
            }
            Some(_) => bail!(Config, "a rotated grid cannot be written as NIfTI; write a .zarr"),
            None => ([1.0; 3], [0.0; 3]),
        };
        let (mut steps, mut centre, mut sides) = (UPRIGHT, [0.0; 3], [1; 3]);
        for (to, side) in [X, Y, Z].map(|axis| shape[axis]).into_iter().enumerate() {
            let (sign, skipped) = if self.is_reversed[to] { (-1.0, side - 1) } else { (1.0, 0) };
            let along = scaled(self.directions[to], first[to] + skipped as f64 * size[to]);
            centre = from_fn(|row| centre[row] + along[row]);
            steps[self.stored[to]] = scaled(self.directions[to], sign * size[to]);
            sides[self.stored[to]] = side;
        }
        let sizes = steps.map(|step| dot(step, step).sqrt());
        let mut axes: [Vector; 3] = from_fn(|axis| scaled(steps[axis], sizes[axis].recip()));
        let handedness = determinant(axes).signum();
        axes[2] = scaled(axes[2], handedness);
        let is_square = (0..3).all(|axis| dot(axes[axis], axes[(axis + 1) % 3]).abs() < TOLERANCE);
        let is_moved = (0..3).any(|to| first[to].abs() > size[to].abs() * TOLERANCE);
        let code = f64::from(if self.code == 0 && is_moved { ALIGNED } else { self.code });
        fields.set(PIXDIM, &[&[handedness], &sizes[..]].concat());
        fields.set(FORM_CODES, &[if is_square { code } else { 0.0 }, code]);
        fields.set(QFORM, &[quaternion(axes), centre].concat());
        let row = |row: usize| [steps[0][row], steps[1][row], steps[2][row], centre[row]];
        fields.set(SFORM, &[0, 1, 2].map(row).concat());
        Ok(sides)
    }

    pub(super) fn unit(&self) -> u8 {
        self.unit
    }

    /// The nanometres in its unit. Scanners and viewers take an unnamed one for millimetres.
    pub(super) fn nanometres(&self) -> f64 {
        match self.unit {
            1 => 1e9,
            3 => 1e3,
            _ => 1e6,
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        ORDERS.contains(&self.stored)
    }

    /// Whether its axes lie at a slant to those of the world.
    pub(crate) fn is_oblique(&self) -> bool {
        let mut terms = self.directions.as_flattened().iter().zip(UPRIGHT.as_flattened());
        terms.any(|(own, upright)| (own - upright).abs() > TOLERANCE)
    }

    fn is_turned(&self) -> bool {
        self.stored != ORDERS[0] || self.is_reversed.contains(&true)
    }

    /// In a stored volume that is read in `shape`: the number of the voxel that is read first, and
    /// the voxels from one to the next along z, y and x.
    pub(crate) fn strides(&self, shape: Index) -> (i64, [i64; 3]) {
        let sides = [X, Y, Z].map(|axis| shape[axis]);
        let mut first = 0;
        let strides = [2, 1, 0].map(|to| {
            let faster = (0..3).filter(|&other| self.stored[other] < self.stored[to]);
            let stride: i64 = faster.map(|other| sides[other]).product();
            first += if self.is_reversed[to] { stride * (sides[to] - 1) } else { 0 };
            if self.is_reversed[to] { -stride } else { stride }
        });
        (first, strides)
    }
}

/// Why the grids of two files say nothing of how their voxels pair, if they do not. One that is no
/// NIfTI file has no orientation; `has_grid` tells whether that one has a grid.
pub(crate) fn check_pair(pair: [Option<&Orientation>; 2], has_grid: bool) -> Result<()> {
    let cause = match pair {
        [Some(a), Some(b)] => {
            let terms = a.directions.as_flattened().iter().zip(b.directions.as_flattened());
            if (a.code == 0) != (b.code == 0) {
                "only one of them has an orientation; save both with the same affine"
            } else if terms.into_iter().any(|(a, b)| (a - b).abs() > TOLERANCE) {
                "their axes are oblique to each other; resample one onto the other first, such as \
                 with nibabel.processing.resample_from_to"
            } else if a.nanometres() != b.nanometres() && (a.unit == 0 || b.unit == 0) {
                "only one of them names its unit, which is not millimetres; set xyzt_units in both"
            } else {
                return Ok(());
            }
        }
        [Some(scan), None] | [None, Some(scan)] if scan.is_turned() && !has_grid => {
            "the NIfTI file is turned to RAS order, and the other does not say how it lies; save \
             that as NIfTI with the same affine"
        }
        _ => return Ok(()),
    };
    bail!(Data, "{cause}")
}

fn scaled(vector: Vector, by: f64) -> Vector {
    vector.map(|term| term * by)
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn determinant([a, b, c]: [Vector; 3]) -> f64 {
    dot(a, [b[1] * c[2] - b[2] * c[1], b[2] * c[0] - b[0] * c[2], b[0] * c[1] - b[1] * c[0]])
}

/// The columns of the rotation of a unit quaternion whose first term is left out.
fn rotation(terms: Vector) -> [Vector; 3] {
    let rest = 1.0 - dot(terms, terms);
    // The root would make a tilt of the rounding in a half turn.
    let a = if rest < 3.0 * f64::from(f32::EPSILON) { 0.0 } else { rest.sqrt() };
    let [b, c, d] = scaled(terms, (a * a + dot(terms, terms)).sqrt().recip());
    [
        [a * a + b * b - c * c - d * d, 2.0 * (b * c + a * d), 2.0 * (b * d - a * c)],
        [2.0 * (b * c - a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d + a * b)],
        [2.0 * (b * d + a * c), 2.0 * (c * d - a * b), a * a + d * d - b * b - c * c],
    ]
}

/// The inverse of `rotation`.
fn quaternion([x, y, z]: [Vector; 3]) -> Vector {
    // Each row is the quaternion times one of its terms, of which the largest is the most exact.
    let rows = [
        [1.0 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0]],
        [y[2] - z[1], 1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2]],
        [z[0] - x[2], x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1]],
        [x[1] - y[0], z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2]],
    ];
    let largest = (0..4).max_by(|&a, &b| rows[a][a].total_cmp(&rows[b][b])).unwrap_or(0);
    let [a, rest @ ..] = rows[largest];
    scaled(rest, a.signum() / (a * a + dot(rest, rest)).sqrt())
}
