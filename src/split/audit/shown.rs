//! The pixels that a part's windows can show, and where they lie in space.

use std::collections::HashMap;

use indexmap::IndexMap;
use rstar::{AABB, Envelope};

use crate::dataset::{Dataset, Pixels};
use crate::error::Result;
use crate::geometry::{Bounds, Crs, Grid, Point, Region, Window};
use crate::runtime::parallel_map;

/// Shapes that overlap by less than this many pixels only touch.
pub(super) const TOUCHING: f64 = 0.01;
/// Over more nominal metres than this, a few points do not tell where the rest lie.
const LARGE_METRES: f64 = 2e5;

/// Metres from the centre of the Earth, or a point of a plane that has no place on it.
pub(super) type Position = [f64; 3];

/// Pixels of one grid, one deep, that lie between two depths.
#[derive(Clone, Debug)]
pub(crate) struct Shown {
    pub grid: Grid,
    pub pixels: Region,
    /// It holds the pixels.
    pub hull: Window,
    pub depths: [f64; 2],
    /// The placements that show just these pixels, as the dates of a tile do.
    pub placements: Vec<usize>,
    pub envelope: AABB<Position>,
}

impl Shown {
    /// Some of its pixels.
    pub(super) fn only(&self, pixels: Region) -> Self {
        let Self { hull, depths, envelope, .. } = *self;
        Self { grid: self.grid.clone(), pixels, hull, depths, placements: Vec::new(), envelope }
    }

    /// Negative where they overlap in depth.
    pub(super) fn depth_gap(&self, depths: [f64; 2]) -> f64 {
        (self.depths[0] - depths[1]).max(depths[0] - self.depths[1])
    }

    /// The nominal metres along the shorter side of a pixel.
    pub(super) fn pixel(&self) -> f64 {
        let [width, height] = self.grid.affine.steps();
        width.min(height) * self.grid.unit()
    }
}

pub(super) fn positions(grid: &Grid, pixels: impl Iterator<Item = Point>) -> Result<Vec<Position>> {
    let points = pixels.map(|pixel| grid.affine.apply(pixel));
    match &grid.crs {
        Some(crs) if crs.is_on_earth() => crs.in_space(points.collect()),
        crs => {
            let unit = crs.as_ref().map_or(1.0, Crs::nominal_metres);
            Ok(points.map(|[x, y]| [x * unit, y * unit, 0.0]).collect())
        }
    }
}

pub(super) fn between(a: Position, b: Position) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}

pub(super) fn is_large(grid: &Grid, bounds: &Bounds) -> bool {
    let unit = grid.crs.as_ref().filter(|crs| crs.is_on_earth()).map_or(0.0, Crs::nominal_metres);
    bounds.mapped(&grid.affine).longest_side() * unit > LARGE_METRES
}

/// A box that holds a window. It is all of space if some of the window has no place.
pub(super) fn envelope(grid: &Grid, window: &Window) -> Result<AABB<Position>> {
    let bounds = Bounds::of_window(window);
    let (steps, bulge) = if is_large(grid, &bounds) { (8, 0.5) } else { (2, 0.02) };
    let points = positions(grid, bounds.lattice(steps))?;
    if points.iter().any(|point| point[0].is_nan()) {
        return Ok(AABB::from_corners([-1e8; 3], [1e8; 3]));
    }
    let across = points.chunks(steps + 1).flat_map(|row| row.iter().zip(&row[1..]));
    let pairs = across.chain(points.iter().zip(&points[steps + 1..]));
    let margin = bulge * pairs.map(|(a, b)| between(*a, *b)).fold(0.0, f64::max);
    let tight = AABB::from_points(&points);
    let corners = [tight.lower().map(|at| at - margin), tight.upper().map(|at| at + margin)];
    Ok(tight.merged(&AABB::from_points(&corners)))
}

/// All that a part's windows can show. `depth_per_length` makes depths comparable with lengths.
pub(super) fn of_part(part: &Dataset, depth_per_length: f64) -> Result<Vec<Shown>> {
    let mut repeats = IndexMap::<_, Vec<_>>::new();
    for (number, last) in part.last_repeats(Pixels::Shown)?.into_iter().enumerate() {
        if part.includes(&part.placements()[number]) {
            repeats.entry(last).or_default().push(number);
        }
    }
    let of_placement = |set: usize| {
        let number = repeats[set][0];
        let placement = &part.placements()[number];
        let grid = part.grid(placement);
        let mut all = Vec::new();
        for (slices, pixels) in part.shown(placement)?.slabs() {
            let [a, b] =
                [slices.start, slices.end].map(|z| grid.depth.apply(z as f64) / depth_per_length);
            let depths = if part.is_volume() { [a.min(b), a.max(b)] } else { [0.0, f64::MAX] };
            let hull = pixels.hull();
            let envelope = envelope(grid, &hull)?;
            let grid = Grid::new(grid.affine, grid.crs.clone());
            all.push(Shown {
                grid,
                pixels,
                hull,
                depths,
                placements: repeats[set].clone(),
                envelope,
            });
        }
        Ok(all)
    };
    let mut distinct = Vec::<Shown>::new();
    let mut places = HashMap::<_, usize>::new();
    let all = parallel_map("outlining parts", repeats.len(), of_placement)?;
    for shown in all.into_iter().flatten() {
        let key =
            (shown.grid.affine.0.map(f64::to_bits), shown.depths.map(f64::to_bits), shown.hull);
        let known = places.get(&key).map(|&place| &mut distinct[place]);
        match known.filter(|known| known.grid == shown.grid && known.pixels == shown.pixels) {
            Some(known) => known.placements.extend(shown.placements),
            None => {
                places.insert(key, distinct.len());
                distinct.push(shown);
            }
        }
    }
    Ok(distinct)
}
