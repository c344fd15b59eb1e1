//! The ground under a map's pixels, which differs from place to place in degrees or in Mercator.

use super::maps::Map;
use crate::error::Result;
use crate::geometry::{Bounds, Grid, Point, Window, X, nominal_if_true};

/// The area of a pixel is measured every so many metres, and interpolated between.
const STEP_METRES: f64 = 20_000.0;

/// The areas of pixels, row by row: in square metres, or 1 each if the map has no size.
pub(super) struct Ground {
    grid: Grid,
    /// The area of a pixel if the map's metres are true.
    nominal: f64,
    is_true: bool,
    /// The columns and the rows from one measured pixel to the next.
    steps: [u32; 2],
    width: u32,
    /// The measured row at or above the current one, and its areas and those of the next.
    measured: Option<(u32, [Vec<f64>; 2])>,
    /// The areas in the current row, at every step.
    row: Vec<f64>,
}

/// Whether a map's units stand for the same ground everywhere, as nearly as those of UTM.
pub(super) fn is_true(map: &Map) -> Result<bool> {
    let grid = &map.grid;
    let Some(crs) = grid.crs.as_ref().filter(|crs| crs.is_on_earth()) else { return Ok(true) };
    let nominal = grid.affine.steps().map(|step| step * grid.unit());
    let area = grid.affine.determinant().abs() * grid.unit().powi(2);
    let points =
        Vec::from_iter(Bounds::of_window(&Window::of_shape(map.window.shape())).lattice(4));
    let mut scales = grid.scales(&points)?.into_iter().flatten();
    Ok(crs.wrap().is_none()
        && scales.all(|scale| {
            let ([x, y], [across, down]) = (scale.steps(), nominal);
            let pairs = [(x, across), (y, down), (scale.area(), area)];
            pairs.iter().all(|&(measured, nominal)| nominal_if_true(measured, nominal) == nominal)
        }))
}

/// The columns and the rows over which the scale of such a map hardly changes.
pub(super) fn steps(map: &Map) -> [u32; 2] {
    let grid = &map.grid;
    let steps = grid.affine.steps().map(|step| (STEP_METRES / (step * grid.unit())) as u32);
    let [columns, rows] = steps.map(|step| step.clamp(1, 1 << 20));
    let follows_parallels = grid.wrap().is_some() && grid.affine.0[3] == 0.0;
    let width = map.window.len(X) as u32;
    [if follows_parallels { width } else { columns.min(width) }, rows]
}

impl Ground {
    pub(super) fn new(map: &Map) -> Result<Self> {
        let grid = map.grid.clone();
        let nominal = grid.affine.determinant().abs() * grid.unit().powi(2);
        Ok(Self {
            nominal: if map.has_size { nominal } else { 1.0 },
            is_true: is_true(map)?,
            steps: steps(map),
            width: map.window.len(X) as u32,
            measured: None,
            row: Vec::new(),
            grid,
        })
    }

    /// The area of every pixel, if they are alike.
    pub(super) fn pixel_area(&self) -> Option<f64> {
        self.is_true.then_some(self.nominal)
    }

    fn measure(&self, row: u32) -> Result<Vec<f64>> {
        let [step, _] = self.steps;
        let place = |at: u32| [f64::from(at) * f64::from(step), f64::from(row) + 0.5];
        let points: Vec<Point> = (0..=self.width.div_ceil(step)).map(place).collect();
        let scales = self.grid.scales(&points)?.into_iter();
        Ok(scales.map(|scale| scale.map_or(self.nominal, |scale| scale.area())).collect())
    }

    /// Makes `row` the current one, unless all pixels are alike.
    pub(super) fn go_to(&mut self, row: u32) -> Result<()> {
        if self.is_true {
            return Ok(());
        }
        let [_, step] = self.steps;
        let top = row - row % step;
        let [above, below] = match self.measured.take() {
            Some((own, both)) if own == top => both,
            Some((own, [_, above])) if own + step == top => [above, self.measure(top + step)?],
            _ => [self.measure(top)?, self.measure(top + step)?],
        };
        let share = f64::from(row - top) / f64::from(step);
        self.row.clear();
        self.row.extend(above.iter().zip(&below).map(|(a, b)| a + (b - a) * share));
        self.measured = Some((top, [above, below]));
        Ok(())
    }

    /// The area of these columns of the current row. It is 0 if all pixels are alike.
    pub(super) fn area(&self, mut start: u32, end: u32) -> f64 {
        let ([step, _], mut area) = (self.steps, 0.0);
        while start < end && !self.is_true {
            let cell = start / step;
            let stop = end.min((cell + 1) * step);
            let share = f64::from(start).midpoint(stop.into()) / f64::from(step) - f64::from(cell);
            let [a, b] = [0, 1].map(|side| self.row[cell as usize + side]);
            area += f64::from(stop - start) * (a + (b - a) * share);
            start = stop;
        }
        area
    }
}
