//! The grid of a layer that keeps its own resolution, over the same ground as its window.

use std::array::from_fn;

use super::SampleWindows;
use crate::dataset::index::{Dataset, Native};
use crate::error::Result;
use crate::geometry::{
    Affine, Deformation, Depth, Grid, Index, PIXEL_TOLERANCE, Region, Vector, Window, X, Y, Z,
};

impl Native {
    /// The layer's own pixels in a window of the scene.
    pub(crate) fn shape(&self, sides: Index) -> Index {
        if sides == [1; 3] {
            return sides;
        }
        from_fn(|axis| ((sides[axis] as f64 / self.ratio[axis]).round() as i64).max(1))
    }
}

/// From the pixels of a scene to those of a layer, which count from its window's corner.
#[derive(Clone, Copy)]
pub(crate) struct Rescale {
    origin: Index,
    /// The scene's pixels in one of the layer's.
    factor: Vector,
    pub window: Window,
}

impl Rescale {
    pub(crate) fn new(native: &Native, on_scene: &Window) -> Self {
        let shape = native.shape(on_scene.shape());
        let factor = from_fn(|axis| on_scene.len(axis) as f64 / shape[axis] as f64);
        Self { origin: on_scene.start, factor, window: Window::of_shape(shape) }
    }

    pub(crate) fn grid(&self, scene: &Grid) -> Grid {
        let Grid { affine, crs, depth } = scene.starting_at(self.origin);
        let affine = affine.after(&Affine::scaling([self.factor[X], self.factor[Y]]));
        Grid { affine, crs, depth: Depth { step: depth.step * self.factor[Z], ..depth } }
    }

    fn point(&self, point: Vector) -> Vector {
        from_fn(|axis| (point[axis] - self.origin[axis] as f64) / self.factor[axis])
    }

    fn mapped(&self, window: &Window, [start, end]: [fn(f64) -> f64; 2]) -> Window {
        let corner = |corner: Index, round: fn(f64) -> f64| {
            self.point(corner.map(|at| at as f64)).map(|at| round(at) as i64)
        };
        Window { start: corner(window.start, start), end: corner(window.end, end) }
    }

    /// The layer's pixels that meet a window of the scene.
    pub(crate) fn touching(&self, window: &Window) -> Window {
        self.mapped(window, [|at| (at + 1e-9).floor(), |at| (at - 1e-9).ceil()])
    }

    pub(crate) fn touching_region(&self, region: &Region) -> Region {
        Region::union_of(region.windows().map(|part| self.touching(&part).into()))
    }

    /// Those whose centres lie in a region of the scene.
    pub(crate) fn centred_in(&self, region: &Region) -> Region {
        let centred = |part: Window| self.mapped(&part, [|at| (at - 0.5 - 1e-9).ceil(); 2]);
        Region::union_of(region.windows().map(|part| centred(part).into()))
    }

    /// The same deformation of the ground, in the layer's pixels.
    pub(crate) fn deformation(&self, of_scene: &Deformation) -> Deformation {
        let Self { factor, .. } = *self;
        let shrunk = |steps: Vector| from_fn(|axis| steps[axis] / factor[axis]);
        let mut own = *of_scene;
        own.centre = self.point(own.centre);
        own.matrix = from_fn(|row| from_fn(|at| own.matrix[row][at] * factor[at] / factor[row]));
        if let Some(elastic) = &mut own.elastic {
            elastic.origin = self.point(elastic.origin);
            (elastic.spacing, elastic.sigma) = (shrunk(elastic.spacing), shrunk(elastic.sigma));
        }
        own
    }
}

impl Dataset {
    /// The positions around `start`, nearest first, at which layers that keep their resolution
    /// lie on their files' own pixels. There are none if it does not matter, or cannot be.
    pub(crate) fn starts_in_step(
        &self,
        windows: &SampleWindows,
        start: Index,
    ) -> Result<Vec<Index>> {
        let natives =
            self.layers().iter().enumerate().filter_map(|(at, it)| Some((at, it.native?)));
        // The coarsest decides, and finer ones that divide it follow.
        let Some((layer, Native { step, .. })) = natives.max_by_key(|it| it.1.step[X]) else {
            return Ok(Vec::new());
        };
        let (view, window) = windows.layer(self, layer, start);
        if window.shape() == [1; 3] {
            return Ok(Vec::new());
        }
        let assets = view.assets(layer, &window)?;
        let Some(own) = assets.first().map(|it| it.grid()).filter(|it| it.crs == view.grid.crs)
        else {
            return Ok(Vec::new());
        };
        let is_in_step = |axis: usize, by: i64| {
            let corner = |at: usize| (window.start[at] + by * i64::from(at == axis)) as f64;
            let [x, y] = own.affine.undo(view.grid.affine.apply([corner(X), corner(Y)]));
            let at = [own.depth.undo(view.grid.depth.apply(corner(Z))), y, x][axis];
            (at - at.round()).abs() < PIXEL_TOLERANCE
        };
        let back: Index =
            from_fn(|axis| (0..step[axis]).find(|by| is_in_step(axis, -by)).unwrap_or(0));
        let shifted = |corner: usize| -> Index {
            let is_forward = |axis: usize| corner >> axis & 1 == 1 && back[axis] > 0;
            from_fn(|axis| start[axis] - back[axis] + step[axis] * i64::from(is_forward(axis)))
        };
        let mut starts = Vec::from_iter((0..8).map(shifted).filter(|it| *it != start));
        starts.sort_by_key(|it| {
            ((0..3).map(|axis| (it[axis] - start[axis]).abs()).sum::<i64>(), *it)
        });
        starts.dedup();
        Ok(starts)
    }
}
