//! From the pixels of one grid to those of another.

use super::{Bounds, Grid, Point, Ring, Window, Wrap, between, copies, distance, edges};
use crate::error::Result;

/// How often an edge is halved, at most, to follow a curve or to find where a map ends.
const MAX_HALVINGS: usize = 12;
/// The steps along each side of bounds whose image is far from a parallelogram.
const LATTICE: usize = 32;
/// Nine points say little of a map over more metres than this.
const MAX_SMOOTH_METRES: f64 = 1e7;

#[derive(Clone, Copy)]
pub(crate) struct Projection<'a> {
    pub(super) from: &'a Grid,
    pub(super) to: &'a Grid,
    /// Longitudes repeat, so they are brought to within half a turn of this pixel of `to`.
    near: Option<Point>,
}

/// The images of the corners of a rectangle, of the middles of its sides and of its centre, row by
/// row. They lie on one turn of longitude.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub points: [Point; 9],
    is_small: bool,
}

impl Probe {
    /// Each middle point, and where a flat map would put it.
    pub(crate) fn middles(&self) -> [[Point; 2]; 5] {
        let points = self.points;
        [(0, 1, 2), (6, 7, 8), (0, 3, 6), (2, 5, 8), (1, 4, 7)]
            .map(|(a, middle, b)| [points[middle], between(points[a], points[b], 0.5)])
    }

    fn bend(&self) -> f64 {
        self.middles().iter().map(|[own, flat]| distance(*own, *flat)).sum()
    }

    /// The bounds of the points, if the map is so near to flat that they stand for all between.
    pub(crate) fn smooth_bounds(&self) -> Option<Bounds> {
        Bounds::around(self.points)
            .filter(|image| self.is_small && self.bend() < image.longest_side() / 8.0)
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.points.iter().all(|point| point[0].is_nan())
    }
}

impl<'a> Projection<'a> {
    pub(crate) fn new(from: &'a Grid, to: &'a Grid) -> Self {
        Self { from, to, near: None }
    }

    pub(crate) fn near(self, pixel: Point) -> Self {
        Self { near: Some(pixel), ..self }
    }

    pub(crate) fn grids(&self) -> (&Grid, &Grid) {
        (self.from, self.to)
    }

    pub(crate) fn reversed(self) -> Self {
        Self::new(self.to, self.from)
    }

    /// Whether straight lines stay straight.
    pub(crate) fn is_affine(&self) -> bool {
        self.from.crs == self.to.crs || self.from.crs.is_none() || self.to.crs.is_none()
    }

    pub(super) fn wrap(&self) -> Option<Wrap> {
        self.from.crs.as_ref().and(self.to.wrap())
    }

    fn near_x(&self) -> Option<f64> {
        self.near.map(|pixel| self.to.affine.apply(pixel)[0])
    }

    /// Pixels of `from` in the other CRS, on whatever turn of longitude.
    fn placed(&self, points: &[Point]) -> Result<Vec<Point>> {
        let mut placed: Vec<Point> = points.iter().map(|at| self.from.affine.apply(*at)).collect();
        if let (Some(from), Some(to), false) = (&self.from.crs, &self.to.crs, self.is_affine()) {
            from.transform(to, &mut placed)?;
        }
        Ok(placed)
    }

    /// The image of a pixel, on the turn at which it is reached from another pixel's image.
    fn following(&self, [other, their_image]: [Point; 2], [own, image]: [Point; 2]) -> Point {
        let Some(wrap) = self.wrap().filter(|_| their_image[0].is_finite()) else { return image };
        // Between two maps that repeat, the way round is the same on both.
        let turns = self.from.wrap().map_or(0.0, |from| {
            (self.from.affine.apply(own)[0] - self.from.affine.apply(other)[0]) / from.period
        });
        [wrap.nearest(image[0], their_image[0] + turns * wrap.period), image[1]]
    }

    /// The pixel and the image of a shape's point, on the turn that was asked for.
    fn anchor(&self, own: Point, [x, y]: Point) -> [Point; 2] {
        let turned = self.wrap().zip(self.near_x()).map(|(wrap, near)| wrap.nearest(x, near));
        [own, [turned.unwrap_or(x), y]]
    }

    /// Takes each point on its own. Those that have no place on the other grid become NaN.
    pub(crate) fn apply(&self, points: &mut [Point]) -> Result<()> {
        for (image, point) in self.placed(points)?.into_iter().zip(points) {
            *point = self.to.affine.undo(self.anchor(*point, image)[1]);
        }
        Ok(())
    }

    /// Takes the points of one shape, which stays in one piece around the first that has a place.
    pub(crate) fn apply_together(&self, points: &mut [Point]) -> Result<()> {
        let placed = self.placed(points)?;
        self.join(points, &placed, 0);
        Ok(())
    }

    fn join(&self, points: &mut [Point], placed: &[Point], middle: usize) {
        let first = (middle..points.len()).chain(0..middle).find(|&at| placed[at][0].is_finite());
        let anchor = first.map_or([[f64::NAN; 2]; 2], |at| self.anchor(points[at], placed[at]));
        for (point, image) in points.iter_mut().zip(placed) {
            *point = self.to.affine.undo(self.following(anchor, [*point, *image]));
        }
    }

    pub(crate) fn point(&self, point: Point) -> Result<Point> {
        let mut points = [point];
        self.apply(&mut points)?;
        Ok(points[0])
    }

    pub(crate) fn probes(&self, rectangles: &[Bounds]) -> Result<Vec<Probe>> {
        let points: Vec<Point> = rectangles.iter().flat_map(|bounds| bounds.lattice(2)).collect();
        let placed = self.placed(&points)?;
        let probe = |(bounds, (own, placed)): (&Bounds, (&[Point; 9], &[Point; 9]))| {
            let mut points = *own;
            self.join(&mut points, placed, 4);
            Probe { points, is_small: self.is_affine() || self.metres(bounds) < MAX_SMOOTH_METRES }
        };
        let each = points.as_chunks().0.iter().zip(placed.as_chunks().0);
        Ok(rectangles.iter().zip(each).map(probe).collect())
    }

    /// The longer side of bounds on `from`, in nominal metres.
    pub(super) fn metres(&self, bounds: &Bounds) -> f64 {
        let ([width, height], [across, down]) = (bounds.size(), self.from.affine.steps());
        (width * across).max(height * down) * self.from.unit()
    }

    /// Bounds that hold the image of `bounds`, if the map is nearly flat over them.
    pub(crate) fn smooth_bounds(&self, bounds: &Bounds) -> Result<Option<Bounds>> {
        if self.is_affine() {
            let [a, b, c, d] = bounds.corners();
            let mut points = [bounds.centre(), a, b, c, d];
            if self.wrap().is_some() {
                self.apply_together(&mut points)?;
            } else {
                points = points.map(|point| self.to.affine.undo(self.from.affine.apply(point)));
            }
            return Ok(Bounds::around(points));
        }
        let probe = self.probes(&[*bounds])?[0];
        Ok(probe.smooth_bounds().map(|image| image.grown(probe.bend())))
    }

    /// Bounds that hold the image of `bounds`, or `None` if it has no image. Around a pole they
    /// span a whole turn.
    pub(crate) fn bounds(&self, bounds: &Bounds) -> Result<Option<Bounds>> {
        if let smooth @ Some(_) = self.smooth_bounds(bounds)? {
            return Ok(smooth);
        }
        let plane = self.to.plane();
        let near = self.near.map(|pixel| self.to.affine.apply(pixel));
        let on_plane = Projection { from: self.from, to: &plane, near }.curved_bounds(bounds)?;
        Ok(on_plane.and_then(|it| Bounds::around(it.corners().map(|at| self.to.affine.undo(at)))))
    }

    /// The bounds of the images of a lattice with `steps` along each side, up to where the map ends.
    pub(super) fn lattice_bounds(&self, bounds: &Bounds, steps: usize) -> Result<Option<Bounds>> {
        let mut points: Vec<Point> = bounds.lattice(steps).collect();
        points.extend(self.rim(&points, steps + 1)?);
        let placed = self.placed(&points)?;
        self.join(&mut points, &placed, (steps + 1).pow(2) / 2);
        Ok(Bounds::around(points))
    }

    fn curved_bounds(&self, bounds: &Bounds) -> Result<Option<Bounds>> {
        let Some(image) = self.lattice_bounds(bounds, LATTICE)? else { return Ok(None) };
        let grown = image.grown(image.longest_side() / 16.0);
        let Some(wrap) = self.wrap() else { return Ok(Some(grown)) };
        let mut image = grown.intersection(&wrap.world(image.centre()[0] - wrap.period / 2.0));
        for pole in wrap.poles.into_iter().filter(|_| self.from.wrap().is_none()) {
            let y = pole.clamp(-wrap.period, wrap.period);
            let own = self.reversed().point([0.0, y])?;
            if bounds.contains(&Bounds { min: own, max: own }) {
                let west = self.near_x().unwrap_or(0.0) - wrap.period / 2.0;
                image.min = [west, image.min[1].min(y)];
                image.max = [west + wrap.period, image.max[1].max(y)];
            }
        }
        Ok(Some(image))
    }

    /// The last points that have a place, between those of a lattice that have one and those that
    /// have none. Towards the rim of a disc, a small step covers much ground.
    fn rim(&self, lattice: &[Point], width: usize) -> Result<Vec<Point>> {
        let placed = self.placed(lattice)?;
        let across = (1..lattice.len()).filter(|at| at % width > 0).map(|at| [at - 1, at]);
        let down = (width..lattice.len()).map(|at| [at - width, at]);
        let mut steps: Vec<[Point; 2]> = across
            .chain(down)
            .flat_map(|[a, b]| [[a, b], [b, a]])
            .filter(|&[on, off]| placed[on][0].is_finite() && placed[off][0].is_nan())
            .map(|ends| ends.map(|at| lattice[at]))
            .collect();
        for _ in 0..MAX_HALVINGS {
            let middles: Vec<Point> = steps.iter().map(|&[a, b]| between(a, b, 0.5)).collect();
            for ((step, image), middle) in steps.iter_mut().zip(self.placed(&middles)?).zip(middles)
            {
                step[usize::from(image[0].is_nan())] = middle;
            }
        }
        Ok(steps.into_iter().map(|[on, _]| on).collect())
    }

    /// The image of a ring, with points added until it is within `tolerance` of the true curve. It
    /// stays in one piece where longitudes repeat, and one that goes round a pole is closed there.
    pub(crate) fn ring(&self, ring: &[Point], tolerance: f64) -> Result<Ring> {
        if self.is_affine() {
            let mut image = ring.to_vec();
            return self.apply_together(&mut image).map(|()| image);
        }
        let mut points = self.refined(ring, tolerance)?;
        points.retain(|[_, image]| image[0].is_finite());
        let Some(wrap) = self.wrap() else {
            return Ok(points.into_iter().map(|[_, image]| self.to.affine.undo(image)).collect());
        };
        if self.from.wrap().is_none() {
            // A pole has any longitude.
            let is_pole = |y: f64| (wrap.pole_near(y) - y).abs() < wrap.period * 1e-12;
            points.retain(|[_, [_, y]]| !is_pole(*y));
        }
        let Some(&[own, image]) = points.first() else { return Ok(Vec::new()) };
        points[0] = self.anchor(own, image);
        for at in 1..points.len() {
            points[at][1] = self.following(points[at - 1], points[at]);
        }
        let start = points[0][1];
        let end = self.following(points[points.len() - 1], points[0]);
        let mut image: Ring = points.into_iter().map(|[_, image]| image).collect();
        if (end[0] - start[0]).abs() > wrap.period / 2.0 {
            let middle = Bounds::around(image.iter().copied()).map_or(0.0, |it| it.centre()[1]);
            let pole = wrap.pole_near(middle).clamp(-wrap.period, wrap.period);
            image.extend([end, [end[0], pole], [start[0], pole]]);
        }
        Ok(image.into_iter().map(|point| self.to.affine.undo(point)).collect())
    }

    /// The image of an outer ring and its holes. Where the other CRS repeats, it is cut into the
    /// polygons that lie in the turn from `west` on. The other grid must be the CRS's own.
    pub(crate) fn polygon(
        &self,
        rings: &[Ring],
        tolerance: f64,
        west: Option<f64>,
    ) -> Result<Vec<Vec<Ring>>> {
        let rings = rings.iter().map(|ring| self.ring(ring, tolerance));
        let rings = rings.collect::<Result<Vec<_>>>()?;
        let bounds = |ring: &Ring| Bounds::around(ring.iter().copied());
        // Rounding can leave this much of a ring beyond the edge of the map.
        let epsilon = self.wrap().map_or(0.0, |wrap| wrap.period * 1e-12);
        let is_whole =
            |ring: &Ring| bounds(ring).is_some_and(|it| it.size()[0].min(it.size()[1]) > epsilon);
        let cut = |ring: &Ring, world: Bounds| -> Vec<Ring> {
            let shifts = bounds(ring).into_iter().flat_map(|own| copies(self.wrap(), &own, &world));
            let moved = |shift: f64| Vec::from_iter(ring.iter().map(|&[x, y]| [x + shift, y]));
            shifts.map(|shift| world.clip_ring(&moved(shift))).filter(is_whole).collect()
        };
        let Some((outer, holes)) = rings.split_first() else { return Ok(Vec::new()) };
        let Some((wrap, west)) = self.wrap().zip(west) else {
            return Ok(Vec::from_iter(is_whole(outer).then_some(rings)));
        };
        let with_holes = |outer: Ring| {
            let around = bounds(&outer).into_iter();
            let holes =
                around.flat_map(|around| holes.iter().flat_map(move |hole| cut(hole, around)));
            [outer].into_iter().chain(holes).collect()
        };
        Ok(cut(outer, wrap.world(west)).into_iter().map(with_holes).collect())
    }

    /// A window as a map shows it, in two rings if it crosses the edge at `west`.
    pub(crate) fn outline(&self, window: &Window, west: Option<f64>) -> Result<Vec<Ring>> {
        let bounds = Bounds::of_window(window);
        let metres = bounds.mapped(&self.from.affine).longest_side() * self.from.unit();
        let tolerance = metres / self.to.unit() / 2000.0;
        Ok(self.polygon(&[bounds.corners().to_vec()], tolerance, west)?.concat())
    }

    /// The points of a ring and enough between them, each with its place in the other CRS.
    fn refined(&self, ring: &[Point], tolerance: f64) -> Result<Vec<[Point; 2]>> {
        let mut source = ring.to_vec();
        let mut image = self.placed(ring)?;
        let mut open = vec![true; source.len()];
        for round in 0..MAX_HALVINGS {
            let halved = edges(&source).zip(&open).filter(|(_, open)| **open);
            let middles: Vec<Point> = halved.map(|([a, b], _)| between(a, b, 0.5)).collect();
            if middles.is_empty() {
                break;
            }
            let mut middles = self.placed(&middles)?.into_iter().zip(middles);
            let mut refined = Vec::with_capacity(source.len() * 2);
            for (index, [a, b]) in edges(&image).enumerate() {
                let Some((placed, middle)) = open[index].then(|| middles.next()).flatten() else {
                    refined.push((source[index], a, false));
                    continue;
                };
                let start = [source[index], a];
                let end = self.following(start, [source[(index + 1) % source.len()], b]);
                let [flat, curved] =
                    [between(a, end, 0.5), self.following(start, [middle, placed])];
                let error = distance(self.to.affine.undo(flat), self.to.affine.undo(curved));
                let lost = [a, b, placed].iter().filter(|point| point[0].is_nan()).count();
                // The middle of an S lies on its chord, so every edge is halved twice.
                let go_on =
                    round == 0 || error > tolerance || (lost > 0 && (lost < 3 || round < 4));
                refined.extend([(source[index], a, go_on), (middle, placed, go_on)]);
            }
            (source, image, open) = refined.into_iter().collect();
        }
        Ok(source.into_iter().zip(image).map(Into::into).collect())
    }
}
