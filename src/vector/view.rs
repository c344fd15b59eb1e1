//! The features near one window, in the pixel coordinates of its grid.

use std::ops::Range;

use gdal::GeoTransformEx;

use super::Features;
use super::paths::Kind;
use crate::error::{Result, error};
use crate::geometry::{
    Affine, Bounds, CURVE_TOLERANCE, Grid, Point, Projection, Window, X, Y, copies, edges,
};
use crate::runtime::with_gdal;

/// Paths in file order. They are true within the area asked for, and coarse beyond it.
#[derive(Default)]
pub(super) struct View {
    pub paths: Vec<Placed>,
    points: Vec<Point>,
}

pub(super) struct Placed {
    pub kind: Kind,
    pub feature: usize,
    /// Equal for the rings of one polygon.
    pub part: (u32, i8),
    number: u32,
    points: Range<usize>,
}

impl View {
    pub(super) fn new(features: &Features, grid: &Grid, area: &Bounds) -> Result<Self> {
        let (own, paths) = (features.grid(), features.paths());
        let (turns, areas): (Vec<i8>, Vec<Bounds>) = areas(own, grid, area)?.into_iter().unzip();
        let mut hits = Vec::new();
        for (&turns, area) in turns.iter().zip(&areas) {
            // A feature has copies a turn apart only on a grid that repeats too.
            let turns = if grid.wrap().is_some() { turns } else { 0 };
            hits.extend(paths.near(area).map(|number| (paths.get(number).part, turns, number)));
        }
        hits.sort_unstable();
        hits.dedup();

        let mut view = Self::default();
        for (part, turns, number) in hits {
            let (path, start) = (paths.get(number), view.points.len());
            paths.outline(path, &areas, &mut view.points);
            let (feature, points) = (path.feature as usize, start..view.points.len());
            let part = (part, turns);
            view.paths.push(Placed { kind: path.kind, feature, part, number, points });
        }
        if !view.paths.is_empty() {
            view.project(features, grid, area)?;
            view.mend(features, grid, area, &areas)?;
        }
        Ok(view)
    }

    pub(super) fn points(&self, path: &Placed) -> &[Point] {
        &self.points[path.points.clone()]
    }

    fn project(&mut self, features: &Features, grid: &Grid, area: &Bounds) -> Result<()> {
        let own = features.grid();
        // Whole pixels of an image would not be whole after a trip through its CRS.
        if own.affine != Affine::IDENTITY
            && let Some(bounds) = features.bounds()
            && let Some(offset) = grid.offset_of(own, &bounds.to_window(&Window::default()))
            && self.paths.iter().all(|path| path.part.1 == 0)
        {
            let shift = Affine::translation([offset[X] as f64, offset[Y] as f64]);
            self.points.iter_mut().for_each(|point| *point = shift.apply(*point));
            return Ok(());
        }
        let period = own.wrap().map_or(0.0, |wrap| wrap.period);
        for path in &self.paths {
            let to_map =
                Affine::translation([-period * f64::from(path.part.1), 0.0]).after(&own.affine);
            self.points[path.points.clone()].iter_mut().for_each(|at| *at = to_map.apply(*at));
        }
        if own.crs != grid.crs {
            let [from, to] = [own, grid].map(|grid| Grid::of_crs(grid.crs.clone()));
            // The window's centre leads, and the features keep their places around it.
            self.points.insert(0, centre(grid, &from, area)?);
            Projection::new(&from, &to)
                .near(grid.affine.apply(area.centre()))
                .apply_together(&mut self.points)?;
            self.points.remove(0);
        }
        // GDAL's inverse and order of operations, so that ties on pixel centres fall as its do.
        let [c, a, b, f, d, e] = with_gdal(|| grid.affine.to_gdal().invert()).map_err(|_| {
            error!(Data, "the raster's pixels have no size; check its geotransform")
        })?;
        for point in &mut self.points {
            let [x, y] = *point;
            *point = [c + x * a + y * b, f + x * d + y * e];
        }
        Ok(())
    }

    /// Replaces each ring that leaves the domain of the grid's CRS, or crosses the edge of its map,
    /// by its part near the window.
    fn mend(
        &mut self,
        features: &Features,
        grid: &Grid,
        area: &Bounds,
        areas: &[Bounds],
    ) -> Result<()> {
        let plane = Grid::of_crs(grid.crs.clone());
        let window = area.mapped(&grid.affine);
        let outwards = Projection::new(features.grid(), &plane).near(window.centre());
        let tolerance = CURVE_TOLERANCE * grid.affine.steps()[0].min(grid.affine.steps()[1]);
        let wrap = grid.wrap().filter(|_| features.grid().wrap().is_none());
        let half_turn =
            wrap.map_or(f64::INFINITY, |wrap| wrap.period / 2.0 / grid.affine.steps()[0]);
        for path in self.paths.iter_mut().filter(|path| path.kind == Kind::Ring) {
            if edges(&self.points[path.points.clone()])
                .all(|[a, b]| (a[0] - b[0]).abs() < half_turn)
            {
                continue;
            }
            let (mut ring, start) = (Vec::new(), self.points.len());
            features.paths().outline(features.paths().get(path.number), areas, &mut ring);
            for area in areas {
                let piece = outwards.ring(&area.clip_ring(&ring), tolerance)?;
                let Some(bounds) = Bounds::around(piece.iter().copied()) else { continue };
                for shift in copies(wrap, &bounds, &window) {
                    // Pieces are joined there and back, which encloses nothing.
                    let closed = piece.iter().chain(piece.first());
                    self.points.extend(closed.map(|&[x, y]| grid.affine.undo([x + shift, y])));
                    self.points.extend(self.points.get(start).copied());
                }
            }
            path.points = start..self.points.len();
        }
        Ok(())
    }
}

/// The centre of `area` of `grid`, on a CRS's own grid.
fn centre(grid: &Grid, map: &Grid, area: &Bounds) -> Result<Point> {
    Projection::new(grid, map).point(area.centre())
}

/// Where `area` of `grid` is on the features' `own` grid: once for each turn of longitude.
fn areas(own: &Grid, grid: &Grid, area: &Bounds) -> Result<Vec<(i8, Bounds)>> {
    let map = Grid::of_crs(own.crs.clone());
    let Some(on_map) = Projection::new(grid, &map).bounds(area)? else { return Ok(Vec::new()) };
    let (turns, period) = own.wrap().map_or((0..=0, 0.0), |wrap| (-1..=1, wrap.period));
    let turned =
        |turns: i8| (turns, on_map.shifted(f64::from(turns) * period).unmapped(&own.affine));
    Ok(turns.map(turned).collect())
}
