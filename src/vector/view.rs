//! The features near one window, in the pixel coordinates of its grid.

use std::ops::Range;

use gdal::GeoTransformEx;

use super::Features;
use super::paths::PathKind;
use crate::error::{Result, error};
use crate::geometry::{
    Affine, Bounds, Displacement, Grid, Point, Projection, Ring, Window, X, Y, Zone, between,
    distance,
};
use crate::runtime::with_gdal;

/// Corner by corner, a shape of fewer nominal metres can be taken to any CRS that it stays on.
const SMALL_METRES: f64 = 2e5;
/// An edge that grows by this factor, and to more than that length, has crossed the edge of a map.
const JUMP: f64 = 20.0;
/// How far inside its pixels a box stays, so that it touches no others.
const INSET: f64 = 1e-3;

/// An edge that is bent has this many straight pieces from one control point to the next.
const PIECES: f64 = 12.0;

/// Paths in file order. They are true within the area asked for, and coarse beyond it.
#[derive(Default)]
pub(super) struct View {
    pub paths: Vec<ViewPath>,
    points: Vec<Point>,
}

#[derive(Clone)]
pub(super) struct ViewPath {
    pub kind: PathKind,
    pub feature: usize,
    /// Equal for the rings of one polygon.
    pub part: (u32, i8),
    points: Range<usize>,
}

impl View {
    pub(super) fn new(
        features: &Features,
        grid: &Grid,
        area: &Bounds,
        all_touched: bool,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let own = features.grid();
        let paths = features.paths();
        let (turns, areas): (Vec<i8>, Vec<Bounds>) = areas(own, grid, area)?.into_iter().unzip();
        let mut hits = Vec::new();
        for (&turns, area) in turns.iter().zip(&areas) {
            // A feature has copies a turn apart only on a grid that repeats too.
            let turns = if grid.wrap().is_some() { turns } else { 0 };
            hits.extend(paths.near(area).map(|number| (paths.get(number).part, turns, number)));
        }
        hits.retain(|hit| is_wanted(paths.get(hit.2).feature as usize));
        hits.sort_unstable();
        hits.dedup();

        let mut view = Self::default();
        for (part, turns, number) in hits {
            let path = paths.get(number);
            let start = view.points.len();
            paths.outline(path, &areas, &mut view.points);
            let feature = path.feature as usize;
            let points = start..view.points.len();
            let part = (part, turns);
            view.paths.push(ViewPath { kind: path.kind, feature, part, points });
        }
        if !view.paths.is_empty() {
            let unprojected = (own.crs != grid.crs).then(|| view.points.clone());
            view.project(features, grid, area)?;
            if let Some(points) = unprojected {
                view.mend(&Projection::new(own, grid), &points, area, all_touched)?;
            }
        }
        Ok(view)
    }

    pub(super) fn points(&self, path: &ViewPath) -> &[Point] {
        &self.points[path.points.clone()]
    }

    /// Moves each point to the pixel that is displaced there. Within `area`, edges become curves.
    pub(super) fn bend(&mut self, elastic: &Displacement, area: &Bounds) {
        let step = elastic.spacing[Y].min(elastic.spacing[X]) / PIECES;
        let straight = std::mem::take(&mut self.points);
        for path in &mut self.paths {
            let (start, own) = (self.points.len(), &straight[path.points.clone()]);
            for (at, &point) in own.iter().enumerate() {
                self.points.push(point);
                let next = own.get(at + 1).filter(|next| distance(point, **next) > step);
                if let Some([a, b]) = next.and_then(|&next| area.clip_segment(point, next)) {
                    let count = (distance(a, b) / step).ceil().max(1.0) as u32;
                    let along = |piece| between(a, b, f64::from(piece) / f64::from(count));
                    self.points.extend((0..=count).map(along));
                }
            }
            path.points = start..self.points.len();
        }
        for point in self.points.iter_mut().filter(|point| area.grown(1.0).holds(**point)) {
            *point = elastic.undo(*point);
        }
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

    /// Mends the shapes that could not be taken corner by corner, from their `own` points. Lines are
    /// broken at the edge of the map, and polygons become boxes of the pixels that they hold.
    fn mend(
        &mut self,
        projection: &Projection,
        own: &[Point],
        area: &Bounds,
        all_touched: bool,
    ) -> Result<()> {
        let (from, grid) = projection.grids();
        let metres = |grid: &Grid| grid.pixel_size([0.0; 2])[1];
        let (their_metres, our_metres) = (metres(from), metres(grid));
        let jumps = |points: &[Point], at: usize| {
            let length = distance(points[at - 1], points[at]) * our_metres;
            let before = distance(own[at - 1], own[at]) * their_metres;
            length.is_nan() || length > SMALL_METRES.max(JUMP * before)
        };
        let paths = std::mem::take(&mut self.paths);
        for shape in paths.chunk_by(|a, b| a.part.0 == b.part.0) {
            let steps = |path: &ViewPath| path.points.start + 1..path.points.end;
            let is_broken = shape.iter().flat_map(steps).any(|at| jumps(&self.points, at));
            if shape[0].kind != PathKind::Ring {
                for path in shape {
                    let start = self.points.len();
                    for at in path.points.clone().filter(|_| is_broken) {
                        let gap = (at > path.points.start && jumps(&self.points, at))
                            .then_some([f64::NAN; 2]);
                        self.points.extend(gap.into_iter().chain([self.points[at]]));
                    }
                    let points =
                        if is_broken { start..self.points.len() } else { path.points.clone() };
                    self.paths.push(ViewPath { points, ..*path });
                }
                continue;
            }
            let bounds = Bounds::around(
                shape.iter().flat_map(|path| own[path.points.clone()].iter().copied()),
            );
            let large = bounds.filter(|bounds| bounds.longest_side() * their_metres > SMALL_METRES);
            if !is_broken
                && large
                    .map_or(Ok(true), |it| projection.smooth_bounds(&it).map(|it| it.is_some()))?
            {
                self.paths.extend_from_slice(shape);
                continue;
            }
            // A ring comes once for each turn on which it is near, and a zone repeats by itself.
            let on_map = |path: &ViewPath| {
                own[path.points.clone()].iter().map(|at| from.affine.apply(*at)).collect()
            };
            let mut rings: Vec<Ring> = Vec::new();
            for ring in shape.iter().map(on_map) {
                let is_new =
                    shape[0].part.1 == shape[shape.len() - 1].part.1 || !rings.contains(&ring);
                rings.extend(is_new.then_some(ring));
            }
            let zone = Zone::new(from.crs.clone(), rings);
            let window = area.to_window(&Window::of_shape([1; 3]));
            let pixels = if all_touched {
                zone.touched(grid, &window, 0.0)?
            } else {
                zone.centres(grid, &window)?
            };
            for pixels in pixels.windows() {
                let start = self.points.len();
                let corners = Bounds::of_window(&pixels).grown(-INSET).corners();
                self.points.extend(corners.into_iter().chain([corners[0]]));
                self.paths.push(ViewPath { points: start..self.points.len(), ..shape[0] });
            }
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
