//! From the pixels that a model saw to those of a map on another grid.

use std::array::from_fn;

use ndarray::{Array4, ArrayView4, Axis, CowArray, Ix4, Zip};

use crate::error::{Result, bail};
use crate::format::Element;
use crate::geometry::{Affine, Depth, Grid, Index, Window, X, Y, Z};

const MAX_STEP: i64 = 1 << 14;
const MAX_SCALE: f64 = 64.0;

/// Along each axis, `down` pixels of a window give `up` pixels of the outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scale {
    up: Index,
    pub down: Index,
}

impl Scale {
    pub(super) const ONE: Self = Self { up: [1; 3], down: [1; 3] };

    /// For windows of these sides. One that is a single slice stays so.
    pub(super) fn new(scale: f64, window: Index) -> Result<Self> {
        let up = |down: i64| (scale * down as f64).round();
        let is_exact = |&down: &i64| (scale * down as f64 / up(down) - 1.0).abs() < 1e-6;
        let Some(down) =
            (1..=MAX_STEP).find(is_exact).filter(|_| scale > 0.0 && scale <= MAX_SCALE)
        else {
            bail!(
                Config,
                "output_scale is {scale}; give a fraction up to {MAX_SCALE}, such as 1/16 or 4"
            );
        };
        let sides = |side: i64| [if window[Z] == 1 { 1 } else { side }, side, side];
        Ok(Self { up: sides(up(down) as i64), down: sides(down) })
    }

    /// Fails unless these sides are whole pixels of the outputs.
    pub(super) fn check(&self, name: &str, sides: Index) -> Result<()> {
        match (0..3).find(|&axis| sides[axis] % self.down[axis] != 0) {
            None => Ok(()),
            Some(axis) => bail!(
                Config,
                "{name} is {}, but at this output_scale it must be a multiple of {}; change the \
                 size or the overlap",
                sides[axis],
                self.down[axis]
            ),
        }
    }

    /// The pixels of the outputs that so many of the input reach into.
    pub(super) fn sides(&self, sides: Index) -> Index {
        from_fn(|axis| -(-sides[axis] * self.up[axis]).div_euclid(self.down[axis]))
    }

    pub(super) fn grid(&self, grid: &Grid) -> Grid {
        let step = |axis: usize| self.down[axis] as f64 / self.up[axis] as f64;
        Grid {
            affine: grid.affine.after(&Affine::scaling([step(X), step(Y)])),
            crs: grid.crs.clone(),
            depth: Depth { step: grid.depth.step * step(Z), ..grid.depth },
        }
    }

    /// A pixel of the outputs is valid if any under it is.
    pub(super) fn flags<'a>(&self, mut flags: CowArray<'a, u8, Ix4>) -> CowArray<'a, u8, Ix4> {
        for axis in (0..3).filter(|&axis| self.up[axis] != self.down[axis]) {
            let (up, down) = (self.up[axis] as usize, self.down[axis] as usize);
            let mut shape = flags.raw_dim();
            shape[axis + 1] = shape[axis + 1] * up / down;
            let mut made = Array4::zeros(shape);
            for (at, mut out) in made.axis_iter_mut(Axis(axis + 1)).enumerate() {
                for under in at * down / up..((at + 1) * down).div_ceil(up) {
                    out |= &flags.index_axis(Axis(axis + 1), under);
                }
            }
            flags = made.into();
        }
        flags
    }
}

/// Where the resampled pixels that a model saw lie on the grid of their files.
#[derive(Clone, Debug)]
pub(super) struct SourceGrid {
    /// Along each axis, the scale and the offset that give a place in the files.
    terms: [[f64; 2]; 3],
    /// The shape of what was resampled.
    hull: Index,
    /// The ends of that, or those of the files if less than a pixel was cut off them.
    ends: [[f64; 2]; 3],
}

impl SourceGrid {
    /// `None` unless the axes of both grids run alike.
    pub(super) fn new(
        (resampled, hull): (&Grid, Index),
        (files, shape): (&Grid, Index),
    ) -> Option<Self> {
        let place = |at| files.affine.undo(resampled.affine.apply(at));
        let [start, right, below] =
            [[0, 0], [hull[X], 0], [0, hull[Y]]].map(|at| place(at.map(|it| it as f64)));
        let is_upright = (right[1] - start[1]).abs().max((below[0] - start[0]).abs()) < 0.01;
        if resampled.crs != files.crs || !is_upright {
            return None;
        }
        let terms = [
            [resampled.depth.step / files.depth.step, files.depth.undo(resampled.depth.origin)],
            [(below[1] - start[1]) / hull[Y] as f64, start[1]],
            [(right[0] - start[0]) / hull[X] as f64, start[0]],
        ];
        let ends = from_fn(|axis| {
            let [scale, offset] = terms[axis];
            let edges = [0.0, shape[axis] as f64].map(|at| (at - offset) / scale);
            let near = |edge: f64, end: f64| if (edge - end).abs() < 1.0 { edge } else { end };
            [near(edges[0].min(edges[1]), 0.0), near(edges[0].max(edges[1]), hull[axis] as f64)]
        });
        Some(Self { terms, hull, ends })
    }

    /// The pixels of the files whose centres lie in a window.
    fn window(&self, window: &Window) -> Window {
        let ends: [[i64; 2]; 3] = from_fn(|axis| {
            [window.start[axis], window.end[axis]].map(|at| {
                let at = match at {
                    ..=0 => self.ends[axis][0],
                    _ if at >= self.hull[axis] => self.ends[axis][1],
                    _ => at as f64,
                };
                (at * self.terms[axis][0] + self.terms[axis][1] - 0.5).ceil() as i64
            })
        });
        Window { start: ends.map(|[a, b]| a.min(b)), end: ends.map(|[a, b]| a.max(b)) }
    }

    /// An array that spans `window`, at those pixels. Only floats are interpolated.
    pub(super) fn resample<T: Element>(
        &self,
        window: &Window,
        values: ArrayView4<'_, T>,
    ) -> Array4<T> {
        let (frame, inside) =
            (self.window(window), window.intersection(&Window::of_shape(self.hull)));
        let along = |axis: usize, values: ArrayView4<'_, T>| {
            let [scale, offset] = self.terms[axis];
            let len = values.len_of(Axis(axis + 1));
            let own =
                |at: f64| (at - window.start[axis] as f64) * len as f64 / window.len(axis) as f64;
            let (first, last) =
                (own(inside.start[axis] as f64).floor(), own(inside.end[axis] as f64).ceil() - 1.0);
            let mut shape = values.raw_dim();
            shape[axis + 1] = frame.len(axis);
            let mut made = Array4::default(shape);
            for (at, out) in frame.range(axis).zip(made.axis_iter_mut(Axis(axis + 1))) {
                let at = (own((at as f64 + 0.5 - offset) / scale) - 0.5).min(last).max(first);
                let share = at - at.floor();
                let [low, high] = [at.floor(), at.ceil()]
                    .map(|at| values.index_axis(Axis(axis + 1), at as usize));
                Zip::from(out).and(low).and(high).for_each(|out, &low, &high| {
                    let mixed = low.to_f64() + share * (high.to_f64() - low.to_f64());
                    *out = match T::TYPE.is_integer() || !mixed.is_finite() {
                        true if share < 0.5 => low,
                        true => high,
                        false => T::from_f64(mixed),
                    };
                });
            }
            made
        };
        along(X, along(Y, along(Z, values).view()).view())
    }
}

/// How a window's pixels become a map's.
#[derive(Clone, Debug)]
pub(super) struct Resizing {
    pub scale: Scale,
    /// Without it, the map has the outputs' pixels.
    pub source: Option<SourceGrid>,
}

impl Resizing {
    /// The pixels of the map that a window fills.
    pub(super) fn window(&self, window: &Window) -> Window {
        match &self.source {
            Some(source) => source.window(window),
            None => {
                Window { start: self.scale.sides(window.start), end: self.scale.sides(window.end) }
            }
        }
    }
}
