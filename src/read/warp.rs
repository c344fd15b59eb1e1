//! Where the pixels of a window lie in a file on another grid.
//!
//! The map is exact at the corners of squares and interpolated inside them. The squares are cut
//! from a fixed lattice, so a pixel's value does not depend on the window that it is read in.

use crate::dataset::Resampling;
use crate::error::{Result, bail};
use crate::geometry::{
    Bounds, Grid, Index, LATTICE, Point, Projection, SMALLEST_LOST, Window, X, Y, Z, between,
    copies, distance,
};

/// The largest error of the map, in the file's pixels. GDAL's default is 0.125.
const MAX_ERROR: f64 = 0.02;
/// Breaks ties on the borders of pixels as GDAL does, in spite of rounding.
pub(super) const NUDGE: f64 = 1e-7;
/// The source bytes that are resampled at a time.
const SOURCE_BYTES: usize = 2 << 20;

/// The most source pixels that are resampled at a time.
pub(super) fn source_pixels(pixel_bytes: usize) -> usize {
    (SOURCE_BYTES / pixel_bytes).max(1 << 12)
}

#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// The pixels to fill.
    pub target: Window,
    /// The file's pixels that they draw on; empty if they miss the file.
    pub source: Window,
    /// The first pixel and the side of the square, and where its corners lie, row by row.
    origin: Index,
    side: f64,
    corners: [Point; 4],
    /// Slice `z` starts at `depth[0] + z depth[1]`.
    depth: [f64; 2],
    /// How far outside the file a pixel's centre may fall through the error of the map.
    pub slack: f64,
}

impl Tile {
    /// Where the centre of the pixel at `x` of a row lies.
    #[inline]
    pub(super) fn row(&self, y: i64) -> impl Fn(i64) -> Point + use<> {
        let down = ((y - self.origin[Y]) as f64 + 0.5) / self.side;
        let [left, right] =
            [0, 1].map(|side| between(self.corners[side], self.corners[side + 2], down));
        let step = [0, 1].map(|axis| (right[axis] - left[axis]) / self.side);
        let first = self.origin[X];
        move |x| [0, 1].map(|axis| left[axis] + step[axis] * ((x - first) as f64 + 0.5))
    }

    pub(super) fn slice(&self, z: i64) -> f64 {
        self.depth[0] + (z as f64 + 0.5) * self.depth[1]
    }

    /// The file's pixels in one of the window's, along the file's z, y and x.
    pub(super) fn scale(&self) -> [f64; 3] {
        let [first, right, down, _] = self.corners;
        let along =
            |axis: usize| (right[axis] - first[axis]).hypot(down[axis] - first[axis]) / self.side;
        [self.depth[1].abs(), along(1), along(0)]
    }

    fn drawn_on(&self, method: Resampling, extent: &Window) -> Window {
        let Window { start, end } = self.target;
        let centres = [start[Y], end[Y] - 1]
            .into_iter()
            .flat_map(|y| [start[X], end[X] - 1].map(self.row(y)));
        let Some(bounds) = Bounds::around(centres) else { return Window::default() };
        let slices = [start[Z], end[Z] - 1].map(|z| self.slice(z));
        let (low, high) = (
            [slices[0].min(slices[1]), bounds.min[1], bounds.min[0]],
            [slices[0].max(slices[1]), bounds.max[1], bounds.max[0]],
        );
        let radius = if method == Resampling::Nearest { 0.0 } else { method.radius() };
        let reach = self.scale().map(|scale| radius * scale.max(1.0) + self.slack + 2.0 * NUDGE);
        let whole = |at: f64| at.floor().clamp(-1e15, 1e15) as i64;
        let window = Window {
            start: [Z, Y, X].map(|axis| whole(low[axis] - reach[axis])),
            end: [Z, Y, X].map(|axis| whole(high[axis] + reach[axis]) + 1),
        };
        window.intersection(extent)
    }
}

/// The pixels that can be read of a file: its own, again and again if it repeats after `turn`
/// columns.
pub(super) fn readable(extent: &Window, turn: Option<i64>) -> Window {
    extent.grown([0, 0, turn.map_or(0, |turn| 8 * turn)])
}

/// Cuts `target`, on `grid`, into tiles over the file with the grid `own` and the pixels `extent`.
pub(super) fn tiles(
    grid: &Grid,
    target: &Window,
    own: &Grid,
    extent: &Window,
    method: Resampling,
    max_pixels: usize,
) -> Result<Vec<Tile>> {
    let projection = Projection::new(grid, own).near(Bounds::of_window(extent).centre());
    let depth = [own.depth.undo(grid.depth.origin), grid.depth.step / own.depth.step];
    let slack = if projection.is_affine() { 0.0 } else { 2.5 * MAX_ERROR };
    let turn = own.goes_round(extent);
    let ground = Bounds::of_window(extent).mapped(&own.affine);
    let mut mapped = Vec::new();
    let mut tiles = Vec::new();
    projection.descend(target, LATTICE, |square, probe| {
        let side = square.shape()[X];
        let points = probe.points;
        let is_straight = |[own, flat]: [Point; 2]| distance(own, flat) < MAX_ERROR / 2.0;
        let is_flat = probe.middles().into_iter().all(is_straight);
        // A square may meet both ends of a file that nearly goes round the Earth.
        let meets_both_ends = || {
            let image = Bounds::around(points).map(|image| image.mapped(&own.affine));
            let meets = |image| copies(own.wrap(), &image, &ground).nth(1).is_some();
            own.wrap().is_some() && image.is_some_and(meets)
        };
        let must_split = match is_flat {
            true => turn.is_none() && meets_both_ends(),
            false => side > SMALLEST_LOST || !probe.is_lost(),
        };
        if must_split && side > 1 {
            return Ok(true);
        }
        mapped.push(Tile {
            target: square.at_depths(target).intersection(target),
            source: Window::default(),
            origin: square.start,
            side: side as f64,
            // A pixel that a cut in the map runs through has only its centre to go by.
            corners: if is_flat { [0, 2, 6, 8].map(|at| points[at]) } else { [points[4]; 4] },
            depth,
            slack,
        });
        Ok(false)
    })?;
    let extent = &readable(extent, turn);
    while let Some(mut tile) = mapped.pop() {
        tile.source = tile.drawn_on(method, extent);
        match (tile.source.volume() > max_pixels, tile.target.volume()) {
            (false, _) => tiles.push(tile),
            (true, 1) => bail!(
                Data,
                "is far finer than the window's grid; add overviews to it and set `resolution`, \
                 or use nearest resampling"
            ),
            (true, _) => mapped.extend(tile.target.halves().map(|target| Tile { target, ..tile })),
        }
    }
    Ok(tiles)
}
