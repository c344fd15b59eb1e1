//! Cuts a grid into patches on which the map to another CRS is affine.
//!
//! A shape can have no image on a grid, or several: it may cross the edge of the map, hold a pole,
//! or lie behind the Earth. But each pixel has one place at most. So pixels are taken to the shape's
//! CRS, patch by patch, and the shape comes back through the inverse of each patch's own map.
//! Patches are cut from a fixed lattice, so no answer depends on the window that was asked about.

use super::{
    Affine, Bounds, CURVE_TOLERANCE, Grid, Point, Probe, Projection, Region, Ring, Window, X, Y,
    copies, distance,
};
use crate::error::Result;

/// The side of the largest square that is taken for flat.
pub(crate) const LATTICE: i64 = 512;
/// A square of which no point has a place is searched down to this many pixels,
pub(crate) const SMALLEST_LOST: i64 = 16;
/// or to this many metres if nothing around it has a place either.
const LOST_METRES: f64 = 1e6;
/// A single pixel whose map is wrong by more pixels than this goes by its bounds instead.
const MAX_PIXEL_ERROR: f64 = 0.5;
/// Breaks ties between a border and the centre of a pixel, in spite of rounding.
const NUDGE: f64 = 1e-7;

/// Pixels, and where they lie in the other CRS on one turn of longitude.
pub(crate) struct Patch {
    pub window: Window,
    /// It holds the pixels, and the margin around them.
    pub image: Bounds,
    /// A point of the image. For a single pixel it is the centre's, which may be NaN.
    pub centre: Point,
    /// A patch without one has no border near it, or is a single pixel.
    map: Option<LocalMap>,
    /// The turns that were added to the map's x.
    shift: f64,
}

/// From a patch's pixels to the other CRS.
#[derive(Clone, Copy)]
struct LocalMap {
    affine: Affine,
    /// How many pixels it may be wrong by, on the patch and its margin.
    error: f64,
}

impl Patch {
    pub(crate) fn is_flat(&self) -> bool {
        self.map.is_some()
    }

    /// Points of the other CRS as pixels. The patch must be flat.
    pub(crate) fn pixels_of(&self, points: &[Point]) -> Ring {
        let map = self.map.expect("only flat patches are asked");
        points.iter().map(|&[x, y]| map.affine.undo([x - self.shift, y])).collect()
    }

    /// How many pixels those may be wrong by.
    pub(crate) fn error(&self) -> f64 {
        self.map.map_or(0.0, |map| map.error)
    }
}

impl Projection<'_> {
    /// Visits the squares of `side` pixels that meet `area`, and the quarters of those for which
    /// `visit` returns true. Squares are one pixel deep.
    pub(crate) fn descend(
        &self,
        area: &Window,
        side: i64,
        mut visit: impl FnMut(&Window, &Probe) -> Result<bool>,
    ) -> Result<()> {
        let flat = area.at_depths(&Window::of_shape([1; 3]));
        let mut waiting = vec![Vec::from_iter(flat.tiles([1, side, side]))];
        while let Some(squares) = waiting.pop() {
            let probes = self.probes(&Vec::from_iter(squares.iter().map(Bounds::of_window)))?;
            let mut quarters = Vec::new();
            for (square, probe) in squares.iter().zip(&probes) {
                let half = square.shape()[X] / 2;
                if visit(square, probe)? && half > 0 {
                    quarters.extend(square.intersection(&flat).tiles([1, half, half]));
                }
            }
            // Depth first, so that neighbours come together and few squares wait.
            waiting.extend(quarters.chunks(64).rev().map(<[Window]>::to_vec));
        }
        Ok(())
    }
}

/// A question about shapes in a CRS.
pub(crate) struct Search<'a, F> {
    /// The CRS, as a grid.
    pub plane: &'a Grid,
    /// Bounds around all of the shapes.
    pub extent: Bounds,
    /// The pixels around a patch that matter to it.
    pub margin: f64,
    /// Whether any border may pass through the given bounds.
    pub has_border: F,
}

impl<F: Fn(&Bounds) -> bool> Search<'_, F> {
    /// Patches of the pixels of `within`, on `grid`, that may lie in the extent. Pixels that meet
    /// it on several turns of longitude come once for each.
    pub(crate) fn patches(&self, grid: &Grid, within: &Window) -> Result<Vec<Patch>> {
        let projection = Projection::new(grid, self.plane);
        let mut patches = Vec::new();
        if within.is_empty() {
            return Ok(patches);
        }
        if projection.is_affine() {
            let around = Bounds::of_window(within).grown(self.margin + 2.0);
            if let Some(image) = projection.smooth_bounds(&around)? {
                let centre = image.centre();
                let map = LocalMap { affine: grid.affine, error: 0.0 };
                self.add(&projection, *within, image, centre, Some(map), &mut patches);
            }
            return Ok(patches);
        }
        for area in self.areas(&projection, within)? {
            let side = (area.len(X).max(area.len(Y)).next_power_of_two() as i64).max(LATTICE);
            projection.descend(&area, side, |square, probe| {
                let window = square.at_depths(&area).intersection(&area);
                self.visit(&projection, square, probe, window, &mut patches)
            })?;
        }
        Ok(patches)
    }

    /// The parts of a large window that the extent can lie on.
    fn areas(&self, projection: &Projection, within: &Window) -> Result<Vec<Window>> {
        let is_large = within.len(X).max(within.len(Y)) > LATTICE as usize;
        let grid = projection.from;
        let own = projection.from.plane();
        let image = is_large.then(|| Projection::new(self.plane, &own).smooth_bounds(&self.extent));
        let Some(image) = image.transpose()?.flatten() else { return Ok(vec![*within]) };
        let around = Bounds::of_window(within).grown(self.margin + 2.0).mapped(&grid.affine);
        let area = |shift: f64| {
            let pixels = image.shifted(shift).unmapped(&grid.affine).grown(self.margin + 2.0);
            Region::from(pixels.to_window(within).intersection(within))
        };
        Ok(Region::union_of(copies(grid.wrap(), &image, &around).map(area)).windows().collect())
    }

    /// Adds the patches of a square, unless it must be cut further.
    fn visit(
        &self,
        projection: &Projection,
        square: &Window,
        probe: &Probe,
        window: Window,
        patches: &mut Vec<Patch>,
    ) -> Result<bool> {
        let side = square.shape()[X];
        let bounds = Bounds::of_window(square);
        if probe.is_lost() {
            let is_far = || -> Result<bool> {
                let around = bounds.grown(side as f64 / 2.0);
                Ok(projection.metres(&bounds) < LOST_METRES
                    && projection.probes(&[around])?[0].is_lost())
            };
            return Ok(side > SMALLEST_LOST && !is_far()?);
        }
        let Some(image) = self.image(projection, probe, &bounds)? else { return Ok(true) };
        let map = (side <= LATTICE).then(|| affine_map(&bounds, probe, self.margin)).flatten();
        let mut turned = copies(projection.wrap(), &image, &self.extent);
        if map.is_none() && side > 1 && turned.any(|x| (self.has_border)(&image.shifted(x))) {
            return Ok(true);
        }
        self.add(projection, window, image, probe.points[4], map, patches);
        Ok(false)
    }

    /// Bounds around the image of a square and its margin, if they can be told.
    fn image(
        &self,
        projection: &Projection,
        probe: &Probe,
        square: &Bounds,
    ) -> Result<Option<Bounds>> {
        let smooth = probe.smooth_bounds();
        let side = square.size()[0] as i64;
        let image = match smooth {
            None if side == 1 => projection.lattice_bounds(square, 2)?,
            _ => smooth,
        };
        let Some(mut image) = image else { return Ok(None) };
        let spare = (self.margin + CURVE_TOLERANCE) / side as f64;
        let growth = [0, 1].map(|axis| {
            let bends = probe.middles().map(|[own, flat]| (own[axis] - flat[axis]).abs());
            let bend: f64 = bends.iter().filter(|bend| bend.is_finite()).sum();
            // A curve leaves the three points that it has a quarter as far as it leaves its chord.
            image.size()[axis] * spare + if side == 1 { bend / 4.0 } else { bend }
        });
        if let Some(wrap) = projection.wrap().filter(|_| smooth.is_none())
            && projection.from.wrap().is_none()
            && image.size()[0] > wrap.period / 2.0
        {
            // The pixel holds a pole.
            let [x, y] = image.centre();
            let pole = wrap.pole_near(y).clamp(-wrap.period, wrap.period);
            let half = wrap.period / 2.0;
            image = image.hull(&Bounds { min: [x - half, pole], max: [x + half, pole] });
        }
        Ok(Some(image.grown_by(growth)))
    }

    fn add(
        &self,
        projection: &Projection,
        window: Window,
        image: Bounds,
        [x, y]: Point,
        map: Option<LocalMap>,
        patches: &mut Vec<Patch>,
    ) {
        patches.extend(copies(projection.wrap(), &image, &self.extent).map(|shift| Patch {
            window,
            image: image.shifted(shift),
            centre: [x + shift, y],
            map,
            shift,
        }));
    }
}

/// The affine map that puts the probe's points where they are, if one does.
fn affine_map(square: &Bounds, probe: &Probe, margin: f64) -> Option<LocalMap> {
    let [_, up, _, left, centre, right, _, down, _] = probe.points;
    let [a, d] = [0, 1].map(|axis| (right[axis] - left[axis]) / square.size()[0]);
    let [b, e] = [0, 1].map(|axis| (down[axis] - up[axis]) / square.size()[1]);
    let to_centre = Affine::translation(square.centre().map(|at| NUDGE - at));
    let affine = Affine([a, b, centre[0], d, e, centre[1]]).after(&to_centre);
    let errors =
        square.lattice(2).zip(probe.points).map(|(own, image)| distance(affine.undo(image), own));
    let error =
        errors.max_by(|a, b| a.abs().total_cmp(&b.abs())).filter(|_| affine.is_invertible())?;
    if error < CURVE_TOLERANCE / 2.0 {
        return Some(LocalMap { affine, error: CURVE_TOLERANCE });
    }
    // A pixel cannot be cut further. The error grows with the square of the distance from it.
    let error = 1.5 * error * (1.0 + 2.0 * margin).powi(2);
    (square.size()[0] == 1.0 && error < MAX_PIXEL_ERROR * (1.0 + margin))
        .then_some(LocalMap { affine, error })
}
