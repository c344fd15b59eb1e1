//! Where each pixel of a deformed window lies in the pixels that were read for it.

use std::array::from_fn;

use crate::dataset::{Asset, Source};
use crate::error::Result;
use crate::geometry::{
    Affine, Bounds, Deformation, Displacement, Grid, Projection, Vector, Window, X, Y, Z, distance,
    product, times,
};

/// The largest error, in a file's pixels, with which a projection is taken to be affine.
const MAX_ERROR: f64 = 0.05;
/// A file is read on its own grid only if that takes at most this many times the pixels.
pub(super) const MAX_GROWTH: f64 = 2.0;

/// From the scene's grid to that on which a layer was read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ToSource {
    affine: Affine,
    /// Depth `z` lies at `depth[0] + z depth[1]`.
    depth: [f64; 2],
}

impl ToSource {
    pub(crate) const SAME: Self = Self { affine: Affine::IDENTITY, depth: [0.0, 1.0] };

    /// If files that are not on the scene's grid share one of their own: that grid, the map to it,
    /// and its pixels under `window`. Reading them there spares a resampling.
    pub(super) fn own_grid(
        grid: &Grid,
        window: &Window,
        assets: &[&Asset],
        has_depth: bool,
    ) -> Result<Option<(Grid, Self, Window)>> {
        let Some(first) = assets.first().map(|asset| asset.main()) else { return Ok(None) };
        let extent = |source: &Source| Window::of_shape(source.opened().values.raster.header.shape);
        let is_on =
            |grid: &Grid, it: &Source| grid.offset_of(&it.read_grid(), &extent(it)).is_some();
        let own = first.read_grid();
        let mut sources = assets.iter().flat_map(|asset| &asset.sources);
        if is_on(grid, first) || !sources.all(|it| is_on(&own, it)) {
            return Ok(None);
        }
        let bounds = Bounds::of_window(window);
        let mut points = Vec::from_iter(bounds.lattice(2));
        let middle = Bounds::of_window(&extent(first)).centre();
        Projection::new(grid, &own).near(middle).apply(&mut points)?;
        let [width, height] = bounds.size();
        let [a, d] = [0, 1].map(|axis| (points[5][axis] - points[3][axis]) / width);
        let [b, e] = [0, 1].map(|axis| (points[7][axis] - points[1][axis]) / height);
        let to_centre = Affine::translation(bounds.centre().map(|at| -at));
        let affine = Affine([a, b, points[4][0], d, e, points[4][1]]).after(&to_centre);
        let mut pairs = bounds.lattice(2).zip(points);
        if !pairs.all(|(from, to)| distance(affine.apply(from), to) < MAX_ERROR) {
            return Ok(None);
        }
        let depth = [own.depth.undo(grid.depth.origin), grid.depth.step / own.depth.step];
        let mut under = bounds.mapped(&affine).grown(0.5).to_window(window);
        if has_depth {
            let [a, b] = [window.start[Z], window.end[Z]].map(|z| depth[0] + z as f64 * depth[1]);
            under.start[Z] = (a.min(b) - 0.5).floor() as i64;
            under.end[Z] = (a.max(b) + 0.5).ceil() as i64;
        }
        let is_small = under.volume() as f64 <= MAX_GROWTH * window.volume() as f64;
        let is_fit = is_small && (has_depth || depth == Self::SAME.depth);
        Ok(is_fit.then_some((own, Self { affine, depth }, under)))
    }

    fn matrix(&self) -> [Vector; 3] {
        let [a, b, _, d, e, _] = self.affine.0;
        [[self.depth[1], 0.0, 0.0], [0.0, e, d], [0.0, b, a]]
    }

    fn apply(&self, [z, y, x]: Vector) -> Vector {
        let [x, y] = self.affine.apply([x, y]);
        [self.depth[0] + z * self.depth[1], y, x]
    }
}

/// Gives the places of a window's pixels, row by row, counted from the source's first pixel.
pub(crate) struct Places {
    /// That of the first pixel but for its displacement, and the steps from there.
    first: Vector,
    matrix: [Vector; 3],
    elastic: Option<Displacement>,
    has_depth: bool,
    target: Window,
    /// For each row, the row of control points before it, and the weight of the next.
    rows: Vec<(usize, f32)>,
    /// For each row of control points and each axis, what each column adds to its row's place: in
    /// the slices of control points before and after this slice, and in this one.
    around: [Vec<f32>; 2],
    offsets: Vec<f32>,
    /// This slice, and the slice of control points before it.
    slice: (usize, Option<i64>),
}

impl Places {
    /// Its memory, for a window that meets so many rows of control points.
    pub(crate) fn bytes(control_rows: usize, width: usize) -> usize {
        4 * control_rows * 3 * width * size_of::<f32>()
    }

    pub(super) fn new(
        deformation: &Deformation,
        to_source: &ToSource,
        source: &Window,
        target: &Window,
    ) -> Self {
        let first = to_source.apply(deformation.apply(target.start.map(|at| at as f64 + 0.5)));
        let elastic = deformation.elastic;
        let between = |y: i64| elastic.map_or((0, 0.0), |it| it.between(Y, y as f64 + 0.5));
        let top = between(target.start[Y]).0;
        let rows =
            target.range(Y).map(between).map(|(row, share)| ((row - top) as usize, share as f32));
        Self {
            first: from_fn(|axis| first[axis] - source.start[axis] as f64),
            matrix: product(&to_source.matrix(), &deformation.matrix),
            elastic,
            has_depth: deformation.has_depth,
            target: *target,
            rows: rows.collect(),
            around: Default::default(),
            offsets: Vec::new(),
            slice: (0, None),
        }
    }

    /// The offsets in one slice of control points.
    fn offsets_in(&self, slice: i64) -> Vec<f32> {
        let (target, width) = (&self.target, self.target.len(X));
        let count = self.rows.last().map_or(0, |(row, _)| *row) + 2;
        let mut offsets = vec![0.0; count * 3 * width];
        let between =
            |axis, at: i64| self.elastic.map_or((0, 0.0), |it| it.between(axis, at as f64 + 0.5));
        let columns = Vec::from_iter(target.range(X).map(|x| between(X, x)));
        for (row, out) in (between(Y, target.start[Y]).0..).zip(offsets.chunks_exact_mut(3 * width))
        {
            let mut x = 0;
            for same in columns.chunk_by(|a, b| a.0 == b.0) {
                let control =
                    |column| self.elastic.map_or([0.0; 3], |it| it.control([slice, row, column]));
                let [left, right] =
                    [same[0].0, same[0].0 + 1].map(|it| times(&self.matrix, control(it)));
                for (_, share) in same {
                    for axis in [Z, Y, X] {
                        let displaced = left[axis] + (right[axis] - left[axis]) * share;
                        out[axis * width + x] =
                            (self.matrix[axis][X] * x as f64 + displaced) as f32;
                    }
                    x += 1;
                }
            }
        }
        offsets
    }

    #[inline(always)]
    pub(super) fn go_to_slice(&mut self, z: usize) {
        let elastic = self.elastic.filter(|_| self.has_depth);
        let depth = (self.target.start[Z] + z as i64) as f64 + 0.5;
        let (before, share) = elastic.map_or((0, 0.0), |it| it.between(Z, depth));
        if self.slice.1 != Some(before) {
            self.around[0] = match self.slice.1 == Some(before - 1) {
                true => std::mem::take(&mut self.around[1]),
                false => self.offsets_in(before),
            };
            self.around[1] = elastic.map_or(Vec::new(), |_| self.offsets_in(before + 1));
            self.offsets.clone_from(&self.around[0]);
        }
        self.slice = (z, Some(before));
        for ((out, a), b) in self.offsets.iter_mut().zip(&self.around[0]).zip(&self.around[1]) {
            *out = a + (b - a) * share as f32;
        }
    }

    /// The places along one axis of a row's pixels from `left` on.
    #[inline(always)]
    pub(super) fn row(&self, axis: usize, y: usize, left: usize, out: &mut [f32]) {
        let ([along_z, along_y, _], width) = (self.matrix[axis], self.target.len(X));
        let start = (self.first[axis] + along_z * self.slice.0 as f64 + along_y * y as f64) as f32;
        let (row, share) = self.rows[y];
        let [above, below] =
            [row, row + 1].map(|row| &self.offsets[(row * 3 + axis) * width + left..]);
        for ((out, a), b) in out.iter_mut().zip(above).zip(below) {
            *out = start + (a + (b - a) * share);
        }
    }
}
